"""Rows of pieces as lines of text, and as tables where they stand in columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from .notation import table, table_rows
from .pieces import MAX_COLUMNS, PlacedText

_Rows = list[list[PlacedText]]
_IN_LINE = 2  # points
_TITLE_ROWS = 5
_REMEMBERED = 4  # a page's header and footer may be tables too


@dataclass
class _PageColumn:
    left: float
    right: float
    cells: dict[int, PlacedText] = field(default_factory=dict)  # by row

    def across(self, cell: PlacedText) -> float:
        return min(self.right, cell.right) - max(self.left, cell.left)

    def lines_up_with(self, cell: PlacedText) -> bool:
        return self.across(cell) > 0 and any(_line_up(own, cell) for own in self.cells.values())


@dataclass(frozen=True)
class _LaidOut:
    columns: list[_PageColumn]
    headings: list[str] | None
    page: int

    def holds(self, row: list[PlacedText]) -> bool:
        return all(any(column.lines_up_with(cell) for column in self.columns) for cell in row)


class PageTables:
    """Remembers the last tables, since one that goes on further down, or over the page, keeps its columns."""

    def __init__(self) -> None:
        self._earlier: list[_LaidOut] = []
        self._page = 0

    def turn_page(self) -> None:
        self._earlier = [each for each in self._earlier if each.page == self._page]
        self._page += 1

    def lines(self, rows: _Rows) -> Iterator[str]:
        start = 0
        while start < len(rows):
            end = _end_of_table(rows, start)
            yield from self._block(rows[start:end])
            start = end

    def _block(self, rows: _Rows) -> Iterator[str]:
        if all(len(row) == 1 or (len(row) == 2 and row[0].text.endswith(":")) for row in rows):
            yield from map(_line, rows)
            return
        earlier, titles = self._continued(rows) or (None, _titles(rows))
        yield from self.lines(rows[:titles])
        rows = rows[titles:]
        columns = _columns(rows, earlier.columns if earlier else []) if earlier or len(rows) > 1 else None
        if columns is None:
            yield from map(_line, rows)
            return
        grid = [[column.cells[at].text if at in column.cells else "" for column in columns] for at in range(len(rows))]
        headings = grid[0] if _are_headings(rows[0]) else None
        has_header = True
        if earlier and len(columns) == len(earlier.columns):
            headings = earlier.headings
            if headings and earlier.page < self._page and grid[0] != headings:
                grid.insert(0, headings)
            has_header = grid[0] == headings
            for column, before in zip(columns, earlier.columns, strict=True):
                column.cells = column.cells or before.cells
        self._earlier = [_LaidOut(columns, headings, self._page), *self._earlier][:_REMEMBERED]
        yield table(grid) if has_header else table_rows(grid)

    def _continued(self, rows: _Rows) -> tuple[_LaidOut, int] | None:
        """The table that these rows go on with, and how many of them, such as the page's header, come before that."""
        for earlier in self._earlier:
            held = [at for at, row in enumerate(rows) if len(row) > 1 and earlier.holds(row)]
            if not held or held[0] > _TITLE_ROWS:
                continue
            rest = rows[held[0] :]
            has_figures = any(cell.is_figure for row in rest for cell in row)
            is_full = len(rest[0]) >= len(earlier.columns)
            has_own_headings = _are_headings(rest[0]) and (has_figures or is_full or len(rest) == 1)
            above = rows[held[0] - 1] if held[0] else []
            if len(above) >= len(rest[0]):
                has_own_headings |= _are_headings(above) and _lines_between(above, rest[0]) < 1.5
            if not has_own_headings and 4 * len(held) >= 3 * sum(len(row) > 1 for row in rest):
                return earlier, held[0]
        return None


def _line_up(one: PlacedText, other: PlacedText) -> bool:
    """By their left edges, their right edges or their middles."""
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2) < _IN_LINE


def _lines_between(above: list[PlacedText], row: list[PlacedText]) -> float:
    gap = min(piece.top for piece in row) - max(piece.bottom for piece in above)
    return gap / (min(piece.height for piece in row + above) or 1)


def _line(row: list[PlacedText]) -> str:
    return "".join(piece.text + (" " if piece.text.endswith(":") else "   ") for piece in row).rstrip()


def _are_headings(row: list[PlacedText]) -> bool:
    """Figures among them are years."""
    return all(len(cell.text) == 4 and cell.text.startswith(("19", "20")) for cell in row if cell.is_figure)


def _titles(rows: _Rows) -> int:
    """How many rows, such as a page's header, stand apart above a fuller row of headings."""
    for at, (above, row) in enumerate(pairwise(rows[: _TITLE_ROWS + 1]), 1):
        is_fuller = len(row) > max(map(len, rows[:at]))
        is_apart = _lines_between(above, row) > 1 or not _are_headings(above)
        if is_fuller and is_apart and _are_headings(row) and len(row) >= max(map(len, rows)):
            return at
    return 0


def _end_of_table(rows: _Rows, start: int) -> int:
    """A table goes on over rows of a single cell, but not over a line that spans its columns, or a wide gap."""
    end, fullest = start + 1, rows[start]
    for index in range(start + 1, len(rows) if len(fullest) > 1 else 0):
        row, above = rows[index], rows[index - 1]
        if _lines_between(above, row) > 3 or index - end > 3:
            break
        last = rows[end - 1]
        may_begin_another = len(row) > (1 if index > end else 2) and _are_headings(row) and not _are_headings(last)
        if may_begin_another:
            known = rows[start] + fullest + last
            if 2 * sum(any(_line_up(cell, other) for other in known) for cell in row[1:]) < len(row) - 1:
                break
        if len(row) > 1:
            end, fullest = index + 1, max(fullest, row, key=len)
        elif sum(row[0].across(cell) > 0 for cell in fullest) > 1:
            break
        elif index == end > start + 1 and row[0].left > fullest[0].right and row[0].is_figure:
            end += 1  # a sum under its column
    return end


def _columns(rows: _Rows, earlier: list[_PageColumn]) -> list[_PageColumn] | None:
    """The fullest rows lay the columns down. A cell that spans several comes last, and goes to the first of them."""
    fullest = sorted(rows, key=len, reverse=True)[:20]

    def spans(cell: PlacedText) -> bool:
        return any(sum(other.across(cell) > 0 for other in row) > 1 for row in [*fullest, earlier])

    if len(fullest[0]) > MAX_COLUMNS:
        return None
    rows = [
        [part for cell in row for part in (cell.cut_at(cell.gaps) if cell.gaps and spans(cell) else [cell])]
        for row in rows
    ]
    columns = [_PageColumn(column.left, column.right) for column in earlier]
    cells = [(cell, index) for index, row in enumerate(rows) for cell in row]
    for cell, index in sorted(cells, key=lambda pair: (spans(pair[0]), -len(rows[pair[1]]))):
        met = [column for column in columns if column.across(cell) > 0]
        free = [column for column in met if index not in column.cells]
        if not free:
            column = _PageColumn(cell.left, cell.right)
            columns = sorted([*columns, column], key=lambda column: column.left)
        elif len(met) == 1:
            column = met[0]
            column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
        else:
            column = max(free, key=lambda column: column.across(cell)) if cell.is_figure else free[0]
        column.cells[index] = cell
        if len(columns) > MAX_COLUMNS:
            return None
    return columns if earlier else _under_their_headings(columns, rows)


def _under_their_headings(columns: list[_PageColumn], rows: _Rows) -> list[_PageColumn]:
    """A heading that is set left may not reach the figures that are set right below it, or the other way round."""
    heading_rows = {at for at, row in enumerate(rows) if _are_headings(row)}
    if len(heading_rows) == len(rows):  # a table of words
        heading_rows = {0}

    def heads(upper: _PageColumn, lower: _PageColumn) -> bool:
        has_figures = any(cell.is_figure for at, cell in upper.cells.items() if at not in heading_rows)
        top, body = min(upper.cells), lower.cells.keys() - heading_rows
        share_a_row = bool(upper.cells.keys() & lower.cells.keys())
        return top in heading_rows and bool(body) and top < min(body) and not has_figures and not share_a_row

    for joins in (heads, lambda left, right: heads(right, left)):
        merged = columns[:1]
        for column in columns[1:]:
            last = merged[-1]
            if joins(last, column):
                merged[-1] = _PageColumn(last.left, max(last.right, column.right), last.cells | column.cells)
            else:
                merged.append(column)
        columns = merged
    return columns
