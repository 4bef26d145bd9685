"""The rows of a table, typed by column.

A child process reads the whole file into a nameless temporary file first. So every refusal comes before the first row,
a slow consumer holds no child, and the parent holds one batch at a time.
"""

import asyncio
import gzip
import io
import json
import marshal
import math
import tempfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import IO, Any, TypeVar

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..system.parser_process import WORKBOOK_SUFFIXES, check_size, decode, parse_in_child, past_limit, suffix_of
from .columns import Column, numbers_in
from .grids import UNSAVED_FORMULAS, Cell, Grid, delimited_grid, sheet_grid, unsaved_formulas
from .json_rows import array_rows, line_rows
from .layout import Table, find_table, unique_names
from .parquet import parquet_rows
from .spellings import DateOrder, DecimalMark

_JSON_LINES = frozenset({".jsonl", ".ndjson"})
ROWS_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".json", ".parquet"}) | _JSON_LINES | WORKBOOK_SUFFIXES
_BATCH_ROWS = 1000
_T = TypeVar("_T")


def check_table(name: str, size: int, limits: FileLimits) -> None:
    """What can be refused without a child process."""
    if suffix_of(name.lower().removesuffix(".gz")) not in ROWS_SUFFIXES:
        known = ", ".join(sorted(ROWS_SUFFIXES))
        raise Unreadable("unsupported", f"{name} is not a table. Rows are read from {known} files, also as .gz.")
    check_size(name, size, limits)


async def read_rows(
    name: str,
    content: bytes,
    limits: FileLimits,
    *,
    sheet: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    notify: Callable[[str], None] = lambda _: None,
) -> AsyncIterator[dict[str, Any]]:
    """JSON-shaped rows, with their columns in the file's order. `Unreadable` is raised before the first or never."""
    check_table(name, len(content), limits)
    with tempfile.TemporaryFile() as spool:
        options = {"sheet": sheet, "date_order": date_order, "decimal": decimal, "encoding": encoding}
        for notice in await parse_in_child(_spool_rows, name, content, limits, options, files=[spool]):
            notify(notice)
        spool.seek(0)
        while batch := await asyncio.to_thread(spool.readline):
            for row in json.loads(batch):
                yield row


def _spool_rows(name: str, content: bytes, limits: FileLimits, options: dict[str, Any], spool: IO[bytes]) -> list[str]:
    notices: list[str] = []
    for batch in row_batches(name, content, limits, notices, **options):
        spool.write(json.dumps(batch).encode() + b"\n")
    return notices


def row_batches(
    name: str,
    content: bytes,
    limits: FileLimits,
    notices: list[str],
    sheet: str | None = None,
    date_order: DateOrder | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
) -> Iterator[list[dict[str, Any]]]:
    """For a child process. What a person should know of the file is added to `notices`."""

    def text_of(content: bytes) -> str:
        text, guessed = decode(name, content, encoding)
        notices.extend(f"{name} {notice}" for notice in guessed)
        return text

    suffix = suffix_of(name.lower().removesuffix(".gz"))
    if content.startswith(b"\x1f\x8b"):  # by its content: browsers unpack a download, and leave its name
        content = _gunzipped(name, content, limits)
    if suffix == ".txt":
        rows = ({"text": line} for _, line in _lines(text_of(content)))
    elif suffix in _JSON_LINES:
        rows = line_rows(name, _lines(text_of(content)), limits)
    elif suffix == ".json":
        rows = array_rows(name, text_of(content), limits)
    elif suffix == ".parquet":
        rows = parquet_rows(name, content, limits)
    elif suffix in WORKBOOK_SUFFIXES or content.startswith(b"PK\3\4"):
        rows = _typed_rows(name, sheet_grid(name, content, limits, sheet), limits, date_order, decimal)
        if unsaved := unsaved_formulas(content):
            notices.append(f"{name} {UNSAVED_FORMULAS.format(unsaved)}")
    else:
        rows = _typed_rows(name, delimited_grid(name, text_of(content)), limits, date_order, decimal)
    del content
    batch = None
    for batch in _batches(name, rows, limits):
        yield batch
    if batch is None:
        raise Unreadable("empty", f"{name} has no rows of data. Export it again.")


def _gunzipped(name: str, content: bytes, limits: FileLimits) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while unpacked.write(file.read(1 << 20)):
                if unpacked.tell() > limits.max_unpacked_bytes:
                    raise past_limit(name, limits, "max_unpacked_bytes", "unpacks to more than {} bytes")
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable("corrupt", f"{name} cannot be unpacked ({error}). Export it again.") from None
    return unpacked.getvalue()


def _batches(name: str, rows: Iterable[_T], limits: FileLimits) -> Iterator[list[_T]]:
    remaining, count = iter(rows), 0
    while batch := list(islice(remaining, _BATCH_ROWS)):
        if (count := count + len(batch)) > limits.max_rows:
            raise past_limit(name, limits, "max_rows", "has more than {} rows")
        yield batch


def _lines(whole: str) -> Iterator[tuple[int, str]]:
    numbered = enumerate(io.BytesIO(whole.encode()), 1)
    return ((number, text) for number, line in numbered if (text := line.decode().strip()))


def _typed_rows(
    name: str, grid: Grid, limits: FileLimits, date_order: DateOrder | None, decimal: DecimalMark | None
) -> Iterator[dict[str, Any]]:
    if max((len(row.cells) for row in islice(grid, _BATCH_ROWS)), default=0) > limits.max_columns:
        raise past_limit(name, limits, "max_columns", "has more than {} columns")
    if not (table := find_table(name, grid)):
        return
    titles = [" ".join(str(cell).split()) for cell in table.header]
    titles = titles or [""] * max(
        len(cells) for _, cells in islice(chain.from_iterable(table.batches(_BATCH_ROWS)), _BATCH_ROWS)
    )
    columns = [Column(title, date_order, decimal) for title in unique_names(titles)]
    with tempfile.TemporaryFile() as parsed:  # types are known only at the end, and parsing twice is slower
        sizes = []
        for batch in _batches(name, chain.from_iterable(table.batches(_BATCH_ROWS)), limits):
            lines, rows = zip(*batch, strict=True)
            cells = _by_column(name, lines, rows, len(columns))
            for column, its_cells in zip(columns, cells, strict=True):
                column.observe(its_cells, lines)
            sizes.append(parsed.write(marshal.dumps(cells)))
        proven = {column.readings[0] for column in columns if len(column.readings) == 1}
        for column in columns:
            column.settle(name, proven, grid.separator)
        _check_total(name, table, columns)
        kept = [index for index, column in enumerate(columns) if titles[index] or not column.is_blank]
        names = [columns[index].name for index in kept]
        parsed.seek(0)
        for size in sizes:
            cells = marshal.loads(parsed.read(size))
            values = zip(*(columns[index].convert(cells[index]) for index in kept), strict=True)
            yield from map(dict, map(zip, repeat(names), values))


def _by_column(name: str, lines: Sequence[int], rows: Sequence[list[Cell]], width: int) -> list[tuple[Any, ...]]:
    columns = list(zip_longest(*rows, fillvalue=""))
    if any(map(any, columns[width:])):
        at = next(at for at, cells in enumerate(rows) if any(cells[width:]))
        message = f"{name}, line {lines[at]}: {len(rows[at])} cells under {width} column names."
        raise Unreadable("corrupt", f"{message} Name every column, and quote cells that hold the separator.")
    return columns[:width] + [("",) * len(rows)] * (width - len(columns))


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
