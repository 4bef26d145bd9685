"""Tools that write the run's own artifacts. Earlier versions are kept, so none needs a grant."""

import asyncio
from dataclasses import replace
from typing import Any

from ..compute.chart import draw_chart
from ..documents.tables import write_table
from ..spec.errors import Failure
from ..spec.jsons import Row
from ..spec.shapes import choice, listing, text
from ..spec.tools import Entry, ToolCall, arguments, as_row, own_tool

WRITES = ("write_table", "write_file", "write_chart", "delete_file")
_NAME = text("A file name")
_REPLACES = {"replaces": {"type": "integer", "description": "The version of another writer that this one replaces"}}
_SOURCE = {
    "type": ["string", "array"],
    "items": {},
    "description": "An input, a step, or a list such as steps.ID.field",
}


async def _entries(call: ToolCall) -> list[Entry]:
    source = call.args["source"]
    if isinstance(source, list):
        return [Entry(str(position), value) for position, value in enumerate(source, 1)]
    include = call.args.get("include", [])  # the rest of each input is let go, or memory would hold them all
    return [
        replace(entry, input={name: as_row(entry.input).get(name) for name in include} or None)
        async for entry in call.data.table(source)
    ]


def _quotes(evidence: Any, part: str) -> Any:
    if isinstance(evidence, list):
        return [_quotes(each, part) for each in evidence if _quotes(each, part) is not None] or None
    if evidence and part == "quote" and "flag" in evidence:
        return f"[{evidence['flag']}]"
    return evidence and evidence.get(part)


def _lay_out(entries: list[Entry], known: list[str] | None, args: Row) -> bytes:
    fields = known or list({name: None for entry in entries if entry.error is None for name in as_row(entry.value)})
    if "key" in fields and all(entry.key == str(position) for position, entry in enumerate(entries, 1)):
        # Rows that bring their own key, as a query's do, need no numbering.
        entries = [replace(entry, key=as_row(entry.value).get("key", entry.key)) for entry in entries]
        fields = [name for name in fields if name != "key"]
    include: list[str] = args.get("include", [])
    quoted = [(name, part) for name in fields for part in ("quote", "page")] if args.get("quotes") else []
    quoted = [
        (name, part) for name, part in quoted if any(_quotes((e.evidence or {}).get(name), part) for e in entries)
    ]
    errors = ["error"] if any(entry.error is not None for entry in entries) else []
    header = ["key", *include, *fields, *(f"{name}_{part}" for name, part in quoted), *errors]
    header = [name if name not in header[:index] else f"{name}_{index + 1}" for index, name in enumerate(header)]
    rows = (
        [
            entry.key,
            *(as_row(entry.input).get(name) for name in include),
            *(as_row(entry.value).get(name) for name in fields),
            *(_quotes((entry.evidence or {}).get(name), part) for name, part in quoted),
            *(entry.error for _ in errors),
        ]
        for entry in entries
    )
    try:
        return write_table(args["name"], header, rows)
    except ValueError as error:
        raise Failure("tool", "bad_table", str(error), final=True) from None


async def _write_table(call: ToolCall) -> Row:
    args, entries = call.args, await _entries(call)
    known = call.data.columns(args["source"]) if isinstance(args["source"], str) else None
    content = await asyncio.to_thread(_lay_out, entries, known, args)
    return await call.data.save(args["name"], content, args.get("replaces")) | {"rows": len(entries)}


async def _write_chart(call: ToolCall) -> Row:
    args = call.args
    rows = [{"key": entry.key} | as_row(entry.value) for entry in await _entries(call) if entry.error is None]
    series = [args["y"]] if isinstance(args["y"], str) else args["y"]
    kind, title = args.get("kind", "bar"), args.get("title", "")
    content = await asyncio.to_thread(draw_chart, args["name"], kind, title, rows, args["x"], series)
    return await call.data.save(args["name"], content, args.get("replaces"))


async def _delete_file(call: ToolCall) -> Row:
    await call.data.artifact(call.args["name"])
    return await call.data.save(call.args["name"], None, call.args.get("replaces"))


WRITE_TABLE = own_tool(
    "write_table",
    "Save a source as a table: a key column, then one column for each field. Returns {name, version, rows}.",
    arguments(
        {"source": _SOURCE, "name": text("A file name ending in .csv, .xlsx, .md or .jsonl")},
        {
            "include": listing(text()) | {"description": "Columns of the original input to add"},
            "quotes": {"type": "boolean", "description": "Add each value's evidence"},
        }
        | _REPLACES,
    ),
    _write_table,
)
WRITE_CHART = own_tool(
    "write_chart",
    "Draw the rows of a source as a chart. Returns {name, version}.",
    arguments(
        {
            "source": _SOURCE,
            "name": text("A file name ending in .svg or .png"),
            "x": text("The column of labels"),
            "y": {"type": ["string", "array"], "items": text(), "description": "The column or columns of numbers"},
        },
        {"kind": choice("bar", "line"), "title": text()} | _REPLACES,
    ),
    _write_chart,
)
DELETE_FILE = own_tool(
    "delete_file",
    "Remove one of the run's own files. `write_file` with `restore` undoes it.",
    arguments({"name": _NAME}, _REPLACES),
    _delete_file,
)
