"""`write_rows`: a step's results as rows of a table in the user's database."""

import asyncio
import fnmatch
import hashlib
import json
import tempfile
from collections.abc import AsyncIterator, Iterator
from datetime import date
from itertools import islice
from typing import IO, Any

from ..connections.databases import in_child
from ..connections.faults import COMMIT_LOST
from ..exports.result_table import Layout, Table, lay_out
from ..spec.connections import AWAY, ConnectionSettings, usable_in, writing_problem
from ..spec.errors import Failure
from ..spec.job import Grant
from ..spec.jsons import Row, clip, digest, encode, show
from ..spec.settings import Settings
from ..spec.shapes import listing, text
from ..spec.tools import Args, Entry, NotDone, Tool, ToolCall, Unreachable, arguments
from ..tables.entries import Repeats, hashes_of
from .artifacts import SOURCE, entries_of, planned_columns

_BATCH_ROWS = 500
_SAMPLE_ROWS = 5
_KINDS = {
    "string": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "list": "JSON",
}


class _Rows:
    """The source as `write_table` lays it out, without its failed items."""

    def __init__(self, call: ToolCall, table: Table) -> None:
        self._call, self._table = call, table
        declared = {field.name: _KINDS[field.type] for field in planned_columns(call)[1]}
        # A column's type is None where the plan gives it none.
        self.columns = {column.title: declared.get(column.field or "") for column in table.columns} | {"key": "KEY"}
        self.count = 0
        self._keys = Repeats()  # also of failed items, which are not gone
        self._sum_of_keys = self._sum_of_rows = 0  # of their hashes

    @classmethod
    async def of(cls, call: ToolCall) -> "_Rows":
        layout, entries = Layout(call.args.get("include", []), errors=False), await entries_of(call)
        return cls(call, await asyncio.to_thread(lay_out, entries, *planned_columns(call), layout))

    async def batches(self) -> AsyncIterator[list[list[Any]]]:
        entries = iter(self._table.entries)
        while some := list(islice(entries, _BATCH_ROWS)):
            if batch := [row for row in map(self._take, some) if row]:
                yield batch
            await asyncio.sleep(0)

    def _take(self, entry: Entry) -> list[Any] | None:
        key, *values = (column.read(entry) for column in self._table.columns)
        if key is None:
            raise NotDone("missing_key", f"The row '{clip(entry.key, 200)}' has no `key`.", final=True)
        key = show(key)
        hashes = hashes_of([key])
        self._sum_of_keys += int.from_bytes(hashes[0])
        if self._keys.count(hashes)[0] > 1:
            raise NotDone("duplicate_key", f"Two rows have the key '{clip(key, 200)}'.", final=True)
        if entry.error is not None:
            return None
        row = [key, *(value.isoformat() if isinstance(value, date) else value for value in values)]
        self.count += 1
        self._sum_of_rows += int.from_bytes(hashlib.sha256(encode(row)).digest())
        return row

    def contents(self) -> str:
        """After `batches`: a hash that ignores the order of rows, which a query need not keep from night to night."""
        keys = hex(self._sum_of_keys) if self._call.args.get("prune") else None
        return digest(list(self.columns), hex(self._sum_of_rows), keys)

    async def gone(self) -> AsyncIterator[list[str]]:
        """After `batches`: the keys that `prune` deletes."""
        args, batch = self._call.args, []
        if args.get("prune"):
            async for key in self._call.data.written(args["connection"], args["table"]):
                if key not in self._keys:
                    batch.append(key)
                if len(batch) == _BATCH_ROWS:
                    yield batch
                    batch = []
        if batch:
            yield batch


def _connection(call: ToolCall) -> ConnectionSettings:
    usable = usable_in(call.data.workspace, call.settings.connections)
    if problem := writing_problem(call.args["connection"], usable):
        raise NotDone("connection_not_allowed", f"write_rows: {problem}.", final=True)
    return usable[call.args["connection"]]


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
    rows, sample = await _Rows.of(call), []
    async for batch in rows.batches():
        sample += batch[: _SAMPLE_ROWS - len(sample)]
    shown = [[clip(show(value), 300) if len(show(value)) > 300 else value for value in row] for row in sample]
    return {
        "table": call.args["table"],
        "rows": rows.count,
        "deletes": sum([len(keys) async for keys in rows.gone()]),
        "sample": [dict(zip(rows.columns, row, strict=True)) for row in shown],
    }


def _put(spool: IO[bytes], batch: list[Any]) -> None:
    spool.write(encode(batch) + b"\n")
    spool.flush()


def _batches_in(spool: IO[bytes]) -> Iterator[list[Any]]:
    spool.seek(0)
    return map(json.loads, spool)


async def _write(call: ToolCall) -> Row:
    connection, table, rows = _connection(call), call.args["table"], await _Rows.of(call)
    with tempfile.TemporaryFile() as kept, tempfile.TemporaryFile() as gone:
        async for batch in rows.batches():
            _put(kept, batch)
        if call.contents not in (None, rows.contents()):
            raise NotDone("rows_changed", "The source changed after its rows were allowed. Nothing was written.")
        written = call.data.written(call.args["connection"], table)
        for batch in _batches_in(kept):
            await written.add([row[0] for row in batch])
        async for keys in rows.gone():
            _put(gone, keys)
        try:
            counts = await in_child(
                "table_writes:write_rows", connection, call.settings.limits, table, rows.columns, files=[kept, gone]
            )
        except Failure as failure:
            if failure.code == COMMIT_LOST:
                raise
            await written.take_back()
            if failure.code == AWAY:
                raise Unreachable(AWAY, f"The connection '{call.args['connection']}' is away: {failure}") from None
            raise NotDone(failure.code, f"Nothing was written. {failure}", final=True) from None
        for keys in _batches_in(gone):
            await written.remove(keys)
    return {"table": table, "rows": rows.count} | counts


WRITE_ROWS = Tool(
    "write_rows",
    "Insert or update one row for each item of a source, by `key`, in a table of a connection. The table is made if "
    "it is missing. Use it once, without for_each. Returns {table, rows, inserted, updated, deleted}.",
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
    yields_name=True,
    goes_through_inputs=True,
)
