"""`write_rows`: a step's results as rows of a table in the user's database."""

import asyncio
import fnmatch
import hashlib
import tempfile
from collections.abc import AsyncIterator, Sequence
from datetime import date
from itertools import islice
from typing import IO, Any

from ..connections.databases import in_child
from ..connections.faults import COMMIT_LOST
from ..connections.write_orders import UNSEEN_CONCERN, OrderedRow, Surveyed, WriteOrder, batches_in, put_batch, rows_in
from ..exports.result_table import Layout, ResultColumn, ResultTable, lay_out
from ..exports.spooled_entries import SpooledEntries
from ..spec.connections import AWAY, ConnectionSettings, usable_in, writing_problem
from ..spec.errors import Failure
from ..spec.job import Grant
from ..spec.jsons import Row, clip, digest, encode, show
from ..spec.list_sources import ITEM_KEY, owner_of, with_own_key
from ..spec.row_keys import key_column
from ..spec.settings import Settings
from ..spec.shapes import listing, text
from ..spec.tools import Args, Entry, NotDone, Survey, Tool, ToolCall, Unreachable, arguments, as_row
from ..tables.entries import hash_of
from ..tables.sql_types import FIELD_TYPES
from .artifacts import SOURCE, entries_of, planned_columns
from .hash_set import HashSet

_BATCH_ROWS = 500
_SAMPLE_ROWS = 5


def _keyed_by_entry(rows: Sequence[Entry]) -> tuple[Sequence[Entry], set[str]]:
    keyed = SpooledEntries()
    for row in rows:
        if row.value:
            keyed.append(with_own_key(row))
    return keyed, {owner_of(row) for row in rows if row.error is not None}


class _Rows:
    """The source as `write_table` lays it out, without its failed items."""

    def __init__(self, call: ToolCall, table: ResultTable, failed: set[str]) -> None:
        self._call, self._table = call, table
        self._failed = failed  # where the source is a list, the items whose entries are not known
        self.columns = {column.title: self._declared(column) for column in table.columns}
        source = call.args["source"]
        self._is_from_input = isinstance(source, str) and call.data.is_from_input(source)
        self.count = self.staying = 0
        self._keys = HashSet()  # also of failed items, which are not gone
        self._sum_of_keys = self._sum_of_rows = 0  # of their hashes

    @classmethod
    async def of(cls, call: ToolCall) -> "_Rows":
        layout, entries = Layout(call.args.get("include", []), errors=False), await entries_of(call)
        names, fields = planned_columns(call)
        failed: set[str] = set()
        if call.args["source"] in call.data.list_names():
            entries, failed = await asyncio.to_thread(_keyed_by_entry, entries)
            names = [ITEM_KEY, *(names or [])]
        rows = cls(call, await asyncio.to_thread(lay_out, entries, names, fields, layout), failed)
        await rows._refuse_positions()
        return rows

    def _declared(self, column: ResultColumn) -> str | None:
        """By the plan, or by the database that the value came from."""
        source, data = self._call.args["source"], self._call.data
        if not isinstance(source, str):
            return None
        if column.of_input or (data.is_from_input(source) and data.origin(source) == source):
            return data.declared_types(source).get(column.field or column.of_input or "")
        return next((FIELD_TYPES[field.type] for field in data.fields(source) if field.name == column.field), None)

    async def _first_rows(self) -> list[Row]:
        """Those that the source's items came from."""
        source, rows = self._call.args["source"], list[Row]()
        if isinstance(source, list):
            return list(map(as_row, source[:_BATCH_ROWS]))
        async for entry in self._call.data.table(source):
            rows.append(as_row(entry.value if entry.input is None else entry.input))
            if len(rows) == _BATCH_ROWS:
                break
        return rows

    async def _refuse_positions(self) -> None:
        """Computed rows are numbered anew each time, so one that is gone would shift all after it."""
        source, data, entries = self._call.args["source"], self._call.data, self._table.entries
        if self._is_from_input:
            return
        is_named = isinstance(source, str)
        behind = data.numbered_query_behind(source) if is_named else None
        if behind and any("key" in row for row in await self._first_rows()):
            cause = f"The `key` of these rows is only their position in '{behind}'. Give that input a `key`"
            raise NotDone("missing_key", f"{cause}, or select one of its unique columns `AS key`.", final=True)
        is_one_result = is_named and len(entries) == 1 and data.origin(source) == source
        if self._table.has_own_keys or is_one_result:
            return
        if await asyncio.to_thread(any, (entry.identity for entry in entries)):
            column = key_column(await self._first_rows())
            advice = f"as in `SELECT {column} AS key, ...`" if column else "from the columns that tell them apart"
            message = f"These rows have no key, and would be written by position. Give them a column `key`, {advice}."
            raise NotDone("missing_key", message, final=True)

    async def batches(self) -> AsyncIterator[list[OrderedRow]]:
        entries = iter(self._table.entries)
        while some := list(islice(entries, _BATCH_ROWS)):
            if batch := [row for row in map(self._take, some) if row]:
                yield batch
            await asyncio.sleep(0)

    def _take(self, entry: Entry) -> OrderedRow | None:
        key, *values = self._table.row(entry)
        if key is None:
            raise NotDone("missing_key", f"The row '{clip(entry.key, 200)}' has no `key`.", final=True)
        key = show(key)
        hashed = hash_of(key)
        self._sum_of_keys += int.from_bytes(hashed)
        if hashed in self._keys:
            raise NotDone("duplicate_key", f"Two rows have the key '{clip(key, 200)}'.", final=True)
        self._keys.add(hashed)
        if entry.error is not None:
            return None
        row = [key, *(value.isoformat() if isinstance(value, date) else value for value in values)]
        self.count += 1
        self._sum_of_rows += int.from_bytes(hashlib.sha256(encode(row)).digest())
        is_numbered_input = self._is_from_input and not self._table.has_own_keys
        return OrderedRow(row, {}, entry.identity if is_numbered_input else None)

    def contents(self) -> str:
        """After `batches`: a hash that ignores the order of rows, which a query need not keep from night to night."""
        keys = hex(self._sum_of_keys) if self._call.args.get("prune") else None
        return digest(list(self.columns), hex(self._sum_of_rows), keys)

    async def gone(self) -> AsyncIterator[list[OrderedRow]]:
        """After `batches`: the rows that `prune` deletes."""
        args, batch = self._call.args, []
        if args.get("prune"):
            async for key in self._call.data.written(args["connection"], args["table"]):
                if hash_of(key) in self._keys or key.rpartition("#")[0] in self._failed:
                    self.staying += 1
                else:
                    batch.append(OrderedRow([key], {}))
                if len(batch) == _BATCH_ROWS:
                    yield batch
                    batch = []
        if batch:
            yield batch

    async def spool(self, kept: IO[bytes], gone: IO[bytes]) -> WriteOrder:
        """Each row goes with the marks of its last writing."""
        args = self._call.args
        written = self._call.data.written(args["connection"], args["table"])
        for batches, spool in ((self.batches(), kept), (self.gone(), gone)):
            async for batch in batches:
                marks = await written.marks([row.key for row in batch])
                put_batch(spool, [[row.values, marks.get(row.key, {}), row.identity] for row in batch])
        return WriteOrder(args["table"], self.columns, self.staying, self._call.accepted)


def _connection(call: ToolCall) -> ConnectionSettings:
    usable = usable_in(call.data.workspace, call.settings.connections)
    if problem := writing_problem(call.args["connection"], usable):
        raise NotDone("connection_not_allowed", f"write_rows: {problem}.", final=True)
    return usable[call.args["connection"]]


def _away(call: ToolCall, failure: Failure) -> Unreachable:
    return Unreachable(AWAY, f"The connection '{call.args['connection']}' is away: {failure}")


def _guard(args: Args, grant: Grant, _: Settings) -> None:
    place = f"{args['connection']}.{args['table']}"
    if grant.allow is not None and not any(
        p == args["connection"] or fnmatch.fnmatchcase(place, p) for p in grant.allow
    ):
        raise NotDone("table_not_allowed", f"This job's grant allows only {grant.allow}, not {place}.", final=True)


async def _contents(call: ToolCall) -> str:
    _connection(call)
    rows = await _Rows.of(call)
    async for _ in rows.batches():
        pass
    return rows.contents()


async def _preview(call: ToolCall) -> Row:
    rows, sample = await _Rows.of(call), list[list[Any]]()
    async for batch in rows.batches():
        sample += [row.values for row in batch[: _SAMPLE_ROWS - len(sample)]]
    shown = [[clip(show(value), 300) if len(show(value)) > 300 else value for value in row] for row in sample]
    return {
        "table": call.args["table"],
        "rows": rows.count,
        "deletes": sum([len(batch) async for batch in rows.gone()]),
        "sample": [dict(zip(rows.columns, row, strict=True)) for row in shown],
    }


async def _survey(call: ToolCall) -> Survey:
    connection, rows = _connection(call), await _Rows.of(call)
    with tempfile.TemporaryFile() as kept, tempfile.TemporaryFile() as gone:
        order = await rows.spool(kept, gone)
        try:
            found: Surveyed = await in_child(
                "table_writes:survey", connection, call.settings.limits, order, files=[kept, gone]
            )
        except Failure as failure:
            if failure.code == AWAY:
                raise _away(call, failure) from None
            return Survey(has_drifted=True)  # the write meets the same refusal, and puts it on record
    return Survey(**found)


async def _write(call: ToolCall) -> Row:
    connection, rows = _connection(call), await _Rows.of(call)
    written = call.data.written(call.args["connection"], call.args["table"])
    with tempfile.TemporaryFile() as kept, tempfile.TemporaryFile() as gone, tempfile.TemporaryFile() as marks:
        order = await rows.spool(kept, gone)
        if call.contents not in (None, rows.contents()):
            raise NotDone("rows_changed", "The source changed after its rows were allowed. Nothing was written.")
        for batch in rows_in(kept):
            await written.add([row.key for row in batch])
        try:
            counts = await in_child(
                "table_writes:write_rows", connection, call.settings.limits, order, files=[kept, gone, marks]
            )
        except Failure as failure:
            if failure.code == COMMIT_LOST:
                raise
            await written.take_back()
            if failure.code == AWAY:
                raise _away(call, failure) from None
            is_final = failure.code != UNSEEN_CONCERN  # the next attempt shows it to a person
            raise NotDone(failure.code, f"Nothing was written. {failure}", final=is_final) from None
        for changed in filter(None, batches_in(marks)):
            await written.set_marks(changed)
        for batch in rows_in(gone):
            await written.remove([row.key for row in batch])
    return {"table": order.table, "rows": rows.count} | counts


WRITE_ROWS = Tool(
    "write_rows",
    "Insert or update one row for each item of a source, by `key`, in a table of a connection. The table is made if "
    "it is missing. Rows from `query` need a unique column `key` or `id`. Use it once, without for_each. "
    "Returns {table, rows, inserted, updated, deleted}.",
    arguments(
        {"connection": text(), "table": text(), "source": SOURCE},
        {
            "include": listing(text()) | {"description": "Columns of the original input to add"},
            "prune": {"type": "boolean", "description": "Also delete rows written earlier whose items are gone"},
        },
    ),
    _write,
    idempotent=True,
    guard=_guard,
    destination=lambda args: f"connection {args['connection']}",
    contents=_contents,
    preview=_preview,
    overwrites=True,
    survey=_survey,
    goes_through_inputs=True,
)
