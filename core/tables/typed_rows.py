"""The rows of a grid, without its totals, and with one type for each column."""

import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from ..child_process import BUFFER_BYTES
from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..system.parser_process import past_limit
from .columns import Observed, TypedColumn, numbers_in
from .grids import Grid, GridCell, GridRow
from .layout import Numbered, find_table, unique_names
from .options import TableOptions
from .subtotals import Subtotals, labelled_rows, may_be_total

_BATCH_ROWS = 200  # few enough to stay in the processor's cache, which saves a fifth of the time
_SAMPLE_ROWS = 1000  # that tell how wide a table is
_NAMED_COLUMNS = 20  # that have a notice
_T = TypeVar("_T")
_ByColumn = list[tuple[GridCell, ...]]


def in_batches(name: str, rows: Iterable[_T], limits: FileLimits) -> Iterator[list[_T]]:
    remaining, count = iter(rows), 0
    while batch := list(islice(remaining, _BATCH_ROWS)):
        count += len(batch)
        if count > limits.max_rows:
            raise past_limit(name, limits, "max_rows", "has more than {} rows")
        yield batch


def typed_rows(
    name: str, grid: Grid, limits: FileLimits, options: TableOptions, notices: list[str]
) -> Iterator[dict[str, Any]]:
    if max((len(row.cells) for row in islice(grid, _SAMPLE_ROWS)), default=0) > limits.max_columns:
        raise past_limit(name, limits, "max_columns", "has more than {} columns")
    table = find_table(name, grid, options, notices)
    if table is None:
        return
    titles = [" ".join(str(cell).split()) for cell in table.header]
    if not titles:
        first_rows = islice(chain.from_iterable(table.batches(_BATCH_ROWS)), _SAMPLE_ROWS)
        titles = [""] * max(len(cells) for _, cells in first_rows)
    survey = _Survey(name, [TypedColumn(title, options) for title in unique_names(titles)], options)
    # Types are known only at the end, and parsing twice is slower.
    with tempfile.TemporaryFile(buffering=BUFFER_BYTES) as parsed:
        sizes = [
            parsed.write(pickle.dumps(stretch))
            for batch in in_batches(name, chain.from_iterable(table.batches(_BATCH_ROWS)), limits)
            for stretch in survey.observe(batch)
        ]
        notices += (f"{name} {notice}" for notice in survey.settle(grid.separator, table.total))
        del grid, table  # they hold the whole file
        kept = [(at, column) for at, column in enumerate(survey.columns) if titles[at] or not column.is_blank]
        parsed.seek(0)
        for size in sizes:
            stretch = pickle.loads(parsed.read(size))
            rows: list[dict[str, Any]] = [{} for _ in stretch[0].cells]
            for at, column in kept:
                for row, value in zip(rows, column.convert(stretch[at]), strict=True):
                    row[column.name] = value
            yield from rows


class _Survey:
    """The first pass over the rows."""

    def __init__(self, name: str, columns: list[TypedColumn], options: TableOptions) -> None:
        self._name, self.columns = name, columns
        self._subtotals = None if options.is_first_reader else Subtotals(columns)
        self._count = 0
        self._above: Sequence[GridCell] = ()

    def observe(self, batch: list[Numbered]) -> Iterator[list[Observed]]:
        """Gives the rows back without their subtotals, in one or more stretches."""
        cells = self._by_column(batch)
        lines = [line for line, _ in batch]
        start = 0
        for at in labelled_rows(cells) if self._subtotals else ():
            line, row = batch[at]
            above = batch[at - 1][1] if at > start else self._above
            if self._subtotals and may_be_total(row, above):
                yield from self._stretch(cells, lines, start, at)
                start = at + 1 if self._subtotals.take(line, row, above, self._count) else at
        yield from self._stretch(cells, lines, start, len(batch))

    def _stretch(self, cells: _ByColumn, lines: list[int], start: int, end: int) -> Iterator[list[Observed]]:
        if start < end:
            pairs = zip(self.columns, cells, strict=True)
            stretch = [column.observe(its_cells[start:end], lines[start:end]) for column, its_cells in pairs]
            self._count += end - start
            self._above = [its_cells[end - 1] for its_cells in cells]
            yield stretch

    def _by_column(self, batch: list[Numbered]) -> _ByColumn:
        width = len(self.columns)
        columns = list(zip_longest(*(cells for _, cells in batch), fillvalue=""))
        if any(map(any, columns[width:])):
            line, cells = next((line, cells) for line, cells in batch if any(cells[width:]))
            message = f"{self._name}, line {line}: {len(cells)} cells under {width} column names."
            raise Unreadable("corrupt", f"{message} Name every column, and quote cells that hold the separator.")
        return columns[:width] + [("",) * len(batch)] * (width - len(columns))

    def settle(self, separator: str | None, total: GridRow | None) -> list[str]:
        """Returns the notices, each of which follows the file's name."""
        proven = {column.readings[0] for column in self.columns if len(column.readings) == 1}
        for column in self.columns:
            column.settle(self._name, proven, separator)
        if total and not self._is_sum(total):
            message = f"{self._name}, line {total.line} is named as a total, but is not the sum of the rows above it."
            raise Unreadable("ambiguous", f"{message} Delete it and any subtotals, or rename it if it is data.")
        misfits = [column.notice for column in self.columns if column.notice]
        return misfits[:_NAMED_COLUMNS] + (self._subtotals.notices() if self._subtotals else [])

    def _is_sum(self, total: GridRow) -> bool:
        """A last row named Total is left out only if it is one: kept, it doubles sums; dropped wrongly, it is lost."""
        is_of_all = any(
            math.isclose(number, sum_of_all, rel_tol=0.005, abs_tol=0.01)
            for column, cell in zip(self.columns, total.cells, strict=False)
            for sum_of_all in list(column.totals().values())[:1]
            for number in numbers_in(cell)
        )
        if is_of_all or self._subtotals is None:
            return is_of_all
        return self._subtotals.take(total.line, total.cells, self._above, self._count)
