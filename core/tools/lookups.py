"""Tools that read and compute over the run's own data."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator

from ..compute.python import run_python
from ..compute.sql import MAX_ROWS, spool_query, spooled_rows
from ..compute.sql_tables import EXAMPLE_CELL, EXAMPLE_ENTRY, example_row, joined_by_key
from ..documents.text import read_document
from ..spec.errors import Failure
from ..spec.jsons import Row, show
from ..spec.long_decimals import with_numbers
from ..spec.references import CELLS, tables_named
from ..spec.shapes import listing, text
from ..spec.tools import Entry, ToolCall, arguments, own_tool

READ_CHARS = 4000
MATCHES = 20
PYTHON_ROWS = 100_000


def _text(entry: Entry) -> str:
    if entry.error is not None:
        return f"[failed: {entry.error}]"
    value = entry.value
    is_document = isinstance(value, dict) and isinstance(value.get("text"), str) and value.keys() <= {"name", "text"}
    return value["text"] if is_document else show(value)


async def _texts(call: ToolCall, source: str, key: str | None = None) -> AsyncIterator[tuple[str, str]]:
    if source not in call.data.names() and source in await call.data.artifact_names():
        yield source, (await read_document(source, await call.data.artifact(source), call.settings.limits)).text
    else:
        async for entry in call.data.entries(source, key=key, texts=True):
            yield entry.key, _text(entry)


async def _read(call: ToolCall) -> Row:
    source, key = call.args["source"], call.args.get("key")
    start = call.args.get("offset", 0)
    end = start + call.args.get("length", READ_CHARS)
    parts: list[str] = []
    size = 0
    async for found, content in _texts(call, source, key):
        part = content if key or found == source else f"[{found}] {content}\n"
        parts.append(part[max(start - size, 0) : end - size])
        size += len(part)
        if size > end:
            break
    if key and not parts:
        raise Failure(
            "tool", "unknown_key", f"'{source}' has no item '{key}'. Read it without a key to see them.", final=True
        )
    return {"text": "".join(parts), "next_offset": end if size > end else None}


async def _find(call: ToolCall) -> Row:
    pattern = re.compile(r"\s+".join(map(re.escape, call.args["text"].split())), re.IGNORECASE)
    sources = (
        [call.args["source"]] if "source" in call.args else [*call.data.names(), *await call.data.artifact_names()]
    )
    matches: list[Row] = []
    total = 0
    for source in sources:
        try:
            async for key, content in _texts(call, source):
                for match in pattern.finditer(content):
                    total += 1
                    if total <= MATCHES:
                        around = content[max(match.start() - 100, 0) : match.end() + 150]
                        matches.append({"source": source, "key": key, "offset": match.start(), "text": around})
        except Failure:
            if "source" in call.args:
                raise  # otherwise it is an artifact without text, such as a chart
    return {"total": total, "matches": matches}


async def _query(call: ToolCall) -> Row:
    sql, names = call.args["sql"], call.data.names()
    origins = {name: call.data.origin(name) for name in tables_named(sql, names)}
    joined = joined_by_key(sql, origins)
    tables = {name: call.data.rows(name, is_joined=name in joined) for name in origins}
    examples = {name: example_row(call.data.fields(name)) for name in tables}
    for name in tables_named(sql, call.data.list_names()):
        tables[name], examples[name] = call.data.rows(name), example_row(call.data.fields(name)) | EXAMPLE_ENTRY
    if CELLS not in names and tables_named(sql, [CELLS]):
        tables[CELLS], examples[CELLS] = call.data.cells(), EXAMPLE_CELL
    limits, may_keep = call.settings.limits, call.data.may_keep_rows
    most = max(MAX_ROWS, limits.max_rows) if may_keep else MAX_ROWS
    with tempfile.TemporaryFile() as result:
        try:
            count = await spool_query(sql, tables, limits, most, examples, result)
        except Failure as error:
            raise Failure("tool", error.code, f"{error}\nAll tables: {', '.join(names)}.", final=True) from None
        size = os.fstat(result.fileno()).st_size + len('{"rows":[]}')
        if may_keep and (count > MAX_ROWS or size > call.settings.max_tool_result_bytes):
            return await call.data.keep_rows(result)
        return {"rows": await asyncio.to_thread(lambda: list(spooled_rows(result)))}


async def _python(call: ToolCall) -> Row:
    tables: dict[str, list[Row]] = {name: [] for name in call.args.get("tables", [])}
    for name, rows in tables.items():
        async for row in call.data.rows(name):
            rows.append(with_numbers(row))
            if len(rows) > PYTHON_ROWS:
                raise Failure("tool", "too_large", f"'{name}' has over {PYTHON_ROWS:,} rows. Use `query`.", final=True)
    return await run_python(call.args["code"], tables | call.args.get("variables", {}))


READ = own_tool(
    "read",
    "Read part of an input, an earlier step's results or a saved file. Returns {text, next_offset}.",
    arguments(
        {"source": text("Its name")},
        {
            "key": text("One item of it; without this, all, each after its [key]"),
            "offset": {"type": "integer", "minimum": 0},
            "length": {
                "type": "integer",
                "minimum": 1,
                "maximum": 1_000_000,
                "description": f"In characters; default {READ_CHARS}",
            },
        },
    ),
    _read,
)
FIND = own_tool(
    "find",
    "Find exact words, in any letter case, in the inputs, earlier results and saved files. "
    "Returns {total, matches: [{source, key, offset, text}]}; `text` is only the words around a match.",
    arguments({"text": {"type": "string", "pattern": r"\S"}}, {"source": text("Search only this one")}),
    _find,
)
QUERY = own_tool(
    "query",
    "Run one DuckDB SELECT. Each input and earlier step is a table under its name, with a column for each field and "
    "a `key` that joins a step to the input it ran over. A step whose output is one list of objects is the table of "
    "those, keyed by their unique column `key` or `id`. Numbers and dates are typed. Returns {rows}.",
    arguments({"sql": text()}),
    _query,
)
PYTHON = own_tool(
    "python",
    "Run a subset of Python with no network, files or third-party packages. "
    "Returns {result: the last expression's value, printed}.",
    arguments(
        {"code": text()},
        {
            "tables": listing(text())
            | {"description": "Inputs or steps to bind, each as a list of dicts under its name"},
            "variables": {"type": "object"},
        },
    ),
    _python,
)
