"""Tools that write the run's own artifacts. Earlier versions are kept, so none needs a grant."""

import asyncio
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from ..compute.chart import draw_chart
from ..exports.linked_rows import with_linked_columns
from ..exports.result_table import Layout, lay_out
from ..exports.review_book import write_table_file
from ..exports.spooled_entries import SpooledEntries
from ..spec.errors import Failure
from ..spec.job import OutputField
from ..spec.jsons import Row
from ..spec.links import linked_columns, linked_source
from ..spec.shapes import choice, listing, text
from ..spec.tools import Entry, ToolCall, arguments, as_row, listed_rows, own_tool

WRITES = ("write_table", "write_file", "write_chart", "delete_file")
NAME = text("A file name")
REPLACES = {"replaces": {"type": "integer", "description": "The version of another writer that this one replaces"}}
SOURCE = {
    "type": ["string", "array"],
    "items": {},
    "description": "An input, a step, or a list such as steps.ID.field",
}


async def entries_of(call: ToolCall) -> Sequence[Entry]:
    source, include, entries = call.args["source"], call.args.get("include", []), SpooledEntries()
    if isinstance(source, list):
        return listed_rows(source)
    async for entry in call.data.table(source):
        included = {name: as_row(entry.input).get(name) for name in include} or None
        entries.append(replace(entry, input=included))
    step = call.data.step_named(source)
    if step and linked_columns(step, include):
        return await with_linked_columns(entries, step, include, call.data.entries(linked_source(step)))
    return entries


def planned_columns(call: ToolCall) -> tuple[list[str] | None, list[OutputField]]:
    source = call.args["source"]
    return (call.data.columns(source), call.data.fields(source)) if isinstance(source, str) else (None, [])


async def _write_table(call: ToolCall) -> Row:
    args, entries, (names, fields) = call.args, await entries_of(call), planned_columns(call)
    layout = Layout(**{option: args[option] for option in ("include", "quotes", "review", "key") if option in args})
    table = await asyncio.to_thread(lay_out, entries, names, fields, layout)
    with tempfile.TemporaryFile() as file:
        try:
            await asyncio.to_thread(write_table_file, args["name"], table, fields, layout, file)
        except ValueError as error:
            raise Failure("tool", "bad_table", str(error), final=True) from None
        return await call.data.save(args["name"], file, args.get("replaces")) | {"rows": len(entries)}


async def _write_chart(call: ToolCall) -> Row:
    args = call.args
    rows = [{"key": entry.key} | as_row(entry.value) for entry in await entries_of(call) if entry.error is None]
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
        {"source": SOURCE, "name": text("A file name ending in .csv, .xlsx, .md, .jsonl or .parquet")},
        {
            "include": listing(text()) | {"description": "Columns of the original input to add"},
            "quotes": {"type": "boolean", "description": "Add each value's evidence"},
            "review": {"type": "boolean", "description": "For people: cells marked by state, beside their quotes"},
            "key": {"type": "boolean", "description": "false leaves the key column out"},
        }
        | REPLACES,
    ),
    _write_table,
)
WRITE_CHART = own_tool(
    "write_chart",
    "Draw the rows of a source as a chart. Returns {name, version}.",
    arguments(
        {
            "source": SOURCE,
            "name": text("A file name ending in .svg or .png"),
            "x": text("The column of labels"),
            "y": {"type": ["string", "array"], "items": text(), "description": "The column or columns of numbers"},
        },
        {"kind": choice("bar", "line"), "title": text()} | REPLACES,
    ),
    _write_chart,
    extra="charts",
)
DELETE_FILE = own_tool(
    "delete_file",
    "Remove one of the run's own files. `write_file` with `restore` undoes it.",
    arguments({"name": NAME}, REPLACES),
    _delete_file,
)
