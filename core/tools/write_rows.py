"""`write_rows`: a step's results as rows of a table in the user's database."""

import fnmatch
import hashlib
import json
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Any

from ..connections.databases import in_child
from ..connections.faults import COMMIT_LOST
from ..documents.entries import Repeats
from ..spec.connections import AWAY, ConnectionSettings, usable_in, writing_problem
from ..spec.errors import Failure
from ..spec.job import Grant
from ..spec.jsons import Row, clip, digest, encode, show
from ..spec.settings import Settings
from ..spec.shapes import listing, text
from ..spec.tools import Args, Entry, NotDone, Tool, ToolCall, Unreachable, arguments, as_row
from .artifacts import SOURCE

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
    """One pass over the source, in bounded memory."""

    def __init__(self, call: ToolCall) -> None:
        self._call = call
        self.columns: dict[str, str | None] = {}  # each with the type that the plan gives it
        self.count = self.present = 0  # the rows; and the sum of all keys' hashes
        self._keys = Repeats()  # also of failed items, which are not gone

    async def _entries(self) -> AsyncIterator[Entry]:
        if isinstance(source := self._call.args["source"], list):
            for position, value in enumerate(source, 1):
                yield Entry(str(position), value)
        else:
            async for entry in self._call.data.table(source):
                yield entry

    async def batches(self) -> AsyncIterator[list[list[Any]]]:
        data, source, include = self._call.data, self._call.args["source"], self._call.args.get("include", [])
        named = isinstance(source, str)
        fields = (data.columns(source) if named else None) or list(
            {name: None async for entry in self._entries() if entry.error is None for name in as_row(entry.value)}
        )
        declared = {field.name: _KINDS[field.type] for field in data.fields(source)} if named else {}
        self.columns = {"key": "KEY"} | dict.fromkeys(include) | {name: declared.get(name) for name in fields}
        batch = []
        async for entry in self._entries():
            self._take(key := entry.key)
            if entry.error is None:
                self.count += 1
                batch.append([key, *map(as_row(entry.input).get, include), *map(as_row(entry.value).get, fields)])
            if len(batch) == _BATCH_ROWS:
                yield batch
                batch = []
        if batch:
            yield batch

    def _take(self, key: str) -> None:
        self.present += int(hashed := digest(key)[:20], 16)
        if self._keys.count(hashed) > 1:
            raise NotDone("duplicate_key", f"Two rows have the key '{clip(key, 200)}'.", final=True)

    async def gone(self) -> AsyncIterator[list[str]]:
        """After `batches`: the keys that `prune` deletes."""
        args, batch = self._call.args, []
        if args.get("prune"):
            async for key in self._call.data.written(args["connection"], args["table"]):
                if digest(key)[:20] not in self._keys:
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
    """Whatever the order of the rows, which a query need not keep from one night to the next."""
    _connection(call)
    rows, total = _Rows(call), 0
    async for batch in rows.batches():
        total += sum(int.from_bytes(hashlib.sha256(encode(row)).digest()) for row in batch)
    return digest(list(rows.columns), hex(total), hex(rows.present) if call.args.get("prune") else None)


async def _preview(call: ToolCall) -> Row:
    rows, sample = _Rows(call), []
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


async def _write(call: ToolCall) -> Row:
    connection, table, rows = _connection(call), call.args["table"], _Rows(call)
    written = call.data.written(call.args["connection"], table)
    with tempfile.TemporaryFile() as kept, tempfile.TemporaryFile() as gone:
        async for batch in rows.batches():
            await written.add([row[0] for row in batch])
            _put(kept, batch)
        async for keys in rows.gone():
            _put(gone, keys)
        try:
            counts = await in_child(
                "writing:write_rows", connection, call.settings.limits, table, rows.columns, files=[kept, gone]
            )
        except Failure as failure:
            if failure.code == COMMIT_LOST:
                raise
            await written.take_back()
            if failure.code == AWAY:
                raise Unreachable(AWAY, f"The connection '{call.args['connection']}' is away: {failure}") from None
            raise NotDone(failure.code, f"Nothing was written. {failure}", final=True) from None
        gone.seek(0)
        for line in gone:
            await written.remove(json.loads(line))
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
