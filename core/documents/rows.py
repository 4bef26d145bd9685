"""The rows of a table, typed by column.

A child process reads the whole file into a nameless temporary file first. So every refusal comes before the first row,
a slow consumer holds no child, and the parent holds one batch at a time.
"""

import asyncio
import io
import json
import math
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import islice, zip_longest
from typing import IO, Any, TypeVar

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from .columns import Column, numbers_in
from .grids import Grid, Row, delimited_grid, sheet_grid
from .layout import Table, find_table, unique_names
from .parsing import WORKBOOK_SUFFIXES, check_size, decode, parse_in_child, past_limit, suffix_of
from .spellings import DateOrder, DecimalMark

_JSON_LINES = frozenset({".jsonl", ".ndjson"})
ROWS_SUFFIXES = frozenset({".csv", ".tsv", ".txt"}) | _JSON_LINES | WORKBOOK_SUFFIXES
_BATCH_ROWS = 1000
_T = TypeVar("_T")


async def read_rows(
    name: str,
    content: bytes,
    limits: FileLimits,
    *,
    sheet: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
) -> AsyncIterator[dict[str, Any]]:
    """JSON-shaped rows, with their columns in the file's order. `Unreadable` is raised before the first or never."""
    if suffix_of(name) not in ROWS_SUFFIXES:
        message = f"{name} is not a table. Rows are read from {', '.join(sorted(ROWS_SUFFIXES))} files."
        raise Unreadable("unsupported", message)
    check_size(name, content, limits)
    with tempfile.TemporaryFile() as spool:
        await parse_in_child(_spool_rows, name, content, limits, sheet, date_order, decimal, files=[spool])
        spool.seek(0)
        while batch := await asyncio.to_thread(spool.readline):
            for row in json.loads(batch):
                yield row


def _spool_rows(
    name: str,
    content: bytes,
    limits: FileLimits,
    sheet: str | None,
    date_order: DateOrder | None,
    decimal: DecimalMark | None,
    spool: IO[bytes],
) -> None:
    suffix = suffix_of(name)
    if suffix == ".txt":
        rows = ({"text": line} for _, line in _lines(name, content))
    elif suffix in _JSON_LINES:
        rows = (_json_row(name, number, line, limits) for number, line in _lines(name, content))
    else:
        is_workbook = suffix in WORKBOOK_SUFFIXES or content.startswith(b"PK\3\4")
        grid = sheet_grid(name, content, limits, sheet) if is_workbook else delimited_grid(name, content)
        rows = _typed_rows(name, grid, limits, date_order, decimal)
    for batch in _batches(name, rows, limits):
        spool.write(json.dumps(batch).encode() + b"\n")
    if not spool.tell():
        raise Unreadable("empty", f"{name} has no rows of data. Export it again.")


def _batches(name: str, rows: Iterable[_T], limits: FileLimits) -> Iterator[list[_T]]:
    remaining, count = iter(rows), 0
    while batch := list(islice(remaining, _BATCH_ROWS)):
        if (count := count + len(batch)) > limits.max_rows:
            raise past_limit(name, limits, "max_rows", "has more than {} rows")
        yield batch


def _lines(name: str, content: bytes) -> Iterator[tuple[int, str]]:
    numbered = enumerate(io.BytesIO(decode(name, content).encode()), 1)
    return ((number, text) for number, line in numbered if (text := line.decode().strip()))


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def _json_row(name: str, number: int, line: str, limits: FileLimits) -> dict[str, Any]:
    try:
        row = _JSON.decode(line)
        too_deep = line.count("[") + line.count("{") > limits.max_nesting and _depth(row) > limits.max_nesting
    except RecursionError:
        row, too_deep = None, True
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
        raise Unreadable(
            "corrupt", f"{name}, line {number}: not JSON ({cause}). Put one object on each line."
        ) from None
    if too_deep:
        raise past_limit(f"{name}, line {number},", limits, "max_nesting", "is nested more than {} deep")
    if not isinstance(row, dict):
        raise Unreadable("corrupt", f"{name}, line {number}: not a JSON object. Put one object on each line.")
    return row


def _depth(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _typed_rows(
    name: str, grid: Grid, limits: FileLimits, date_order: DateOrder | None, decimal: DecimalMark | None
) -> Iterator[dict[str, Any]]:
    if max((len(row.cells) for row in islice(grid, _BATCH_ROWS)), default=0) > limits.max_columns:
        raise past_limit(name, limits, "max_columns", "has more than {} columns")
    if not (table := find_table(name, grid)):
        return
    titles = [" ".join(str(cell).split()) for cell in table.header]
    titles = titles or [""] * max(len(row.cells) for row in islice(table, _BATCH_ROWS))
    columns = [Column(title, date_order, decimal) for title in unique_names(titles)]
    for batch in _batches(name, table, limits):
        lines = [row.line for row in batch]
        for column, cells in zip(columns, _by_column(name, batch, len(columns)), strict=True):
            column.observe(cells, lines)
    proven = {column.readings[0] for column in columns if len(column.readings) == 1}
    for column in columns:
        column.settle(name, proven, grid.separator)
    _check_total(name, table, columns)
    kept = [index for index, column in enumerate(columns) if titles[index] or not column.is_blank]
    names = [columns[index].name for index in kept]
    for batch in _batches(name, table, limits):
        cells = _by_column(name, batch, len(columns))
        for values in zip(*(columns[index].convert(cells[index]) for index in kept), strict=True):
            yield dict(zip(names, values, strict=True))


def _by_column(name: str, rows: list[Row], width: int) -> list[tuple[Any, ...]]:
    for row in rows:
        if any(row.cells[width:]):
            message = f"{name}, line {row.line}: {len(row.cells)} cells under {width} column names."
            raise Unreadable("corrupt", f"{message} Name every column, and quote cells that hold the separator.")
    columns = list(islice(zip_longest(*(row.cells for row in rows), fillvalue=""), width))
    return columns + [("",) * len(rows)] * (width - len(columns))


def _check_total(name: str, table: Table, columns: list[Column]) -> None:
    """A last row named Total is left out only if it is one: kept, it doubles sums; dropped wrongly, it is lost."""
    if table.total and not any(
        math.isclose(number, column.sums[column.readings[0]], rel_tol=0.005, abs_tol=0.01)
        for column, cell in zip(columns, table.total.cells, strict=False)
        if column.readings and column.readings[0] in column.sums
        for number in numbers_in(cell)
    ):
        message = f"{name}, line {table.total.line} is named as a total, but is not the sum of the rows above it."
        raise Unreadable("ambiguous", f"{message} Delete it and any subtotals, or rename it if it is data.")
