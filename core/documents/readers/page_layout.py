"""The text of a page from pieces that know only their places: lines, columns of prose, and the cells of tables.

The order in which a page is drawn keeps its columns of prose apart. Within one, places decide.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from .notation import table

_MARKER = re.compile(
    r"[•◦▪■●○·*–\-\uf000-\uf0ff]|\(?(\d{1,3}(\.\d{1,3})*|[a-zA-Z]|[ivxIVX]{1,5})[.)]|\d{1,2}(\.\d{1,2})+"
)
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*")
_WIDE = re.compile("[\u2e80-\u9fff\uac00-\ud7af]")
_COLUMN_LINES = 6  # a jump up the page by more than this many lines may begin a new column
_MAX_CELL_LINES = 12
_MAX_COLUMNS = 100


@dataclass(slots=True)
class Piece:
    """Words on one line with no wide gap between them. Down the page is up in `top` and `bottom`."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    gaps: tuple[tuple[int, float, float], ...] = ()  # wider than a space: where in `text`, from where and to where

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def is_wordy(self) -> bool:
        return self.text.count(" ") >= 3 or len(_WIDE.findall(self.text)) >= 10

    def across(self, other: "Piece") -> float:
        """How far the two overlap from left to right."""
        return min(self.right, other.right) - max(self.left, other.left)

    def is_level_with(self, other: "Piece") -> bool:
        return min(self.bottom, other.bottom) - max(self.top, other.top) > min(self.height, other.height) / 2

    def cut_at(self, gaps: Sequence[tuple[int, float, float]]) -> list["Piece"]:
        edges = pairwise([(0, 0, self.left), *gaps, (len(self.text), self.right, 0)])
        return [
            Piece(self.text[a:b].strip(), left, self.top, right, self.bottom) for (a, _, left), (b, right, _) in edges
        ]

    def joined(self, other: "Piece", joint: str = " ") -> "Piece":
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Piece(
            self.text + joint + other.text, left, top, max(self.right, other.right), max(self.bottom, other.bottom)
        )


def page_text(drawn: Sequence[Piece], added: Sequence[Piece] = (), *, may_wrap: bool = True) -> str:
    """`drawn` is in the order of drawing. `added`, such as the values of a form, go wherever they stand."""
    columns = list(_columns(_with_markers_joined(drawn))) or [[]]
    columns = list(map(_with_cells_joined, columns)) if may_wrap else columns
    for piece in added:
        column = min(columns, key=lambda column: _distance(piece, column)) if columns[1:] else columns[0]
        column[:] = [*(part for other in column for part in _around(piece, other)), piece]
    return "\n".join(line for column in columns for line in _lines(_rows(column)))


def in_reading_order(pieces: Sequence[Piece]) -> list[Piece]:
    """For pieces that come in no order, as from OCR: columns of prose one after the other, all else row by row."""
    rows = _rows(pieces)
    ordered: list[Piece] = []
    gutters = _gutters(rows)

    def column_of(piece: Piece) -> int:
        return bisect_left(gutters, piece.left)

    for spans, run in groupby(rows, lambda row: any(column_of(p) != bisect_left(gutters, p.right) for p in row)):
        found = [piece for row in run for piece in row]
        ordered += found if spans else sorted(found, key=column_of)
    return ordered


def _gutters(rows: list[list[Piece]]) -> list[float]:
    """The places where many rows have prose on both sides of a gap."""
    pairs = (pair for row in rows if len(row) <= 4 and all(piece.is_wordy for piece in row) for pair in pairwise(row))
    gaps = [(one.right, other.left) for one, other in pairs]
    gutters = []
    while gaps:
        best = max(((left + right) / 2 for left, right in gaps), key=lambda x: sum(a <= x <= b for a, b in gaps))
        rest = [(left, right) for left, right in gaps if not left <= best <= right]
        if len(gaps) - len(rest) <= _COLUMN_LINES or len(rest) == len(gaps):
            break
        gutters.append(best)
        gaps = rest
    return sorted(gutters)


def _around(added: Piece, line: Piece) -> list[Piece]:
    """A line makes room for a box or a value that stands within it."""
    if not (line.gaps and line.left < added.left < line.right and line.is_level_with(added)):
        return [line]
    later = [gap for gap in line.gaps if gap[2] > added.left + 1]
    if not later:
        return [line]
    before, after = line.cut_at(later[:1])
    shift = len(line.text) - len(after.text)
    before.gaps = line.gaps[: -len(later)]
    after.gaps = tuple((at - shift, left, right) for at, left, right in later[1:])
    return [before, after]


def _distance(piece: Piece, column: list[Piece]) -> float:
    return min(max(-piece.across(other), 0) + 10 * abs(piece.middle - other.middle) for other in column)


def _with_markers_joined(pieces: Sequence[Piece]) -> list[Piece]:
    """A bullet, a clause's number or a currency sign is no cell of its own."""
    joined: list[Piece] = []
    for index, piece in enumerate(pieces):
        last = joined[-1] if joined else None
        if last and last.is_level_with(piece) and last.right <= piece.left:
            is_alone = not any(other.is_level_with(piece) for other in [*joined[-2:-1], *pieces[index + 1 : index + 2]])
            is_marker = is_alone and _MARKER.fullmatch(last.text) and not _FIGURE.fullmatch(piece.text)
            if is_marker or (last.text in "$€£¥" and _FIGURE.fullmatch(piece.text)):
                joined[-1] = last.joined(piece)
                continue
        joined.append(piece)
    return joined


def _columns(pieces: list[Piece]) -> Iterator[list[Piece]]:
    start = 0
    for index, (last, piece) in enumerate(pairwise(pieces), 1):
        if last.top - piece.top > _COLUMN_LINES * min(last.height, piece.height):
            ahead = pieces[index : index + 10]
            if 2 * sum(other.is_wordy for other in ahead) >= len(ahead) > 1:
                yield pieces[start:index]
                start = index
    if pieces:
        yield pieces[start:]


def _with_cells_joined(pieces: list[Piece]) -> list[Piece]:
    """The lines of a cell that wraps are drawn one after the other, and become one piece."""
    stacks: list[list[Piece]] = []
    for piece in pieces:
        last = stacks[-1][-1] if stacks else None
        if last and last.across(piece) > 0 and last.height / 2 < piece.top - last.top < 1.3 * last.height:
            stacks[-1].append(piece)
        else:
            stacks.append([piece])
    by_top = sorted(stacks, key=lambda stack: stack[0].middle)
    tops = [stack[0].middle for stack in by_top]
    result: list[Piece] = []
    for stack in stacks:
        reach = _MAX_CELL_LINES * stack[0].height
        near = by_top[bisect_left(tops, stack[0].top - reach) : bisect_right(tops, stack[-1].bottom)]
        if 1 < len(stack) <= _MAX_CELL_LINES and _is_one_cell(stack, near):
            cell = stack[0]
            for line in stack[1:]:
                cell = cell.joined(line, "" if re.search(r"[^\W\d]-$", cell.text) else " ")
            result.append(cell)
        else:
            result += stack
    return result


def _is_one_cell(stack: list[Piece], near: list[list[Piece]]) -> bool:
    """Otherwise it is a paragraph, or a table's column that was drawn from top to bottom."""
    beside = [other for other in near if other is not stack and other[-1].middle > stack[0].top]
    if not beside or any(line.across(other[0]) > 0 for other in beside for line in stack):
        return False
    if _is_list(stack) or all(other[0].middle > stack[-1].top for other in beside):
        return False
    if any(len(other) > 1 and _is_list(other) for other in beside):
        return False
    if any(one[0].across(other[0]) > 0 for one, other in pairwise(sorted(beside, key=lambda other: other[0].left))):
        return False
    return any(line.is_wordy for line in stack) or any(len(other) != len(stack) for other in beside)


def _is_list(stack: list[Piece]) -> bool:
    return 2 * sum(bool(_FIGURE.fullmatch(line.text)) or line.text.endswith(":") for line in stack) > len(stack)


def _rows(pieces: Sequence[Piece]) -> list[list[Piece]]:
    rows: list[list[Piece]] = []
    tallest = None
    for piece in sorted(pieces, key=lambda piece: piece.top):
        fits = tallest is not None and tallest.is_level_with(piece)
        if fits and not any(
            other.across(piece) > 0 and not other.is_level_with(piece) for other in rows[-1][-_MAX_COLUMNS:]
        ):
            rows[-1].append(piece)
            tallest = piece if tallest is None or piece.height > tallest.height else tallest
        else:
            rows.append([piece])
            tallest = piece
    return [_with_boxes_joined(sorted(row, key=lambda piece: piece.left)) for row in rows]


def _with_boxes_joined(row: list[Piece]) -> list[Piece]:
    """What overlaps is one piece. Check boxes stand before their labels, unless the row ends with one."""
    joined = row[:1]
    for piece in row[1:]:
        last, gap = joined[-1], piece.left - joined[-1].right
        is_label = (piece if row[-1].text in "☒☐" else last).text in "☒☐"
        is_label = is_label and not (last.text[-1] in "☒☐" and piece.text in "☒☐")
        if (gap < 0 and piece.text not in "☒☐") or (is_label and gap < 2 * min(last.height, piece.height)):
            joined[-1] = last.joined(piece)
        else:
            joined.append(piece)
    return joined


def _lines(rows: list[list[Piece]]) -> Iterator[str]:
    start = 0
    while start < len(rows):
        end = _end_of_table(rows, start)
        found = rows[start:end]
        is_form = all(len(row) <= 2 and row[0].text.endswith(":") for row in found)
        if len(found) > 1 and not is_form and (grid := _grid(found)):
            yield table(grid)
        else:
            for row in found:
                yield "".join(piece.text + (" " if piece.text.endswith(":") else "   ") for piece in row).rstrip()
        start = end


def _end_of_table(rows: list[list[Piece]], start: int) -> int:
    """A table goes on over rows of a single cell, but not over a line that spans its columns, or a wide gap."""
    end, fullest = start + 1, rows[start]
    for index in range(start + 1, len(rows) if len(fullest) > 1 else 0):
        row, above = rows[index], rows[index - 1]
        line = min(piece.height for piece in row + above)
        if min(piece.top for piece in row) - max(piece.bottom for piece in above) > 3 * line or index - end > 3:
            break
        if len(row) > 1:
            end, fullest = index + 1, max(fullest, row, key=len)
        elif sum(row[0].across(cell) > 0 for cell in fullest) > 1:
            break
        elif index == end > start + 1 and row[0].left > fullest[0].right and _FIGURE.fullmatch(row[0].text):
            end += 1  # a sum under its column
    return end


def _grid(rows: list[list[Piece]]) -> list[list[str]] | None:
    """The fullest rows lay the columns down. A cell that spans several comes last, and goes to the first of them."""
    fullest = sorted(rows, key=len, reverse=True)[:20]

    def spans(cell: Piece) -> bool:
        return any(sum(cell.across(other) > 0 for other in row) > 1 for row in fullest)

    if len(fullest[0]) > _MAX_COLUMNS:
        return None
    rows = [
        [part for cell in row for part in (cell.cut_at(cell.gaps) if cell.gaps and spans(cell) else [cell])]
        for row in rows
    ]
    columns: list[Piece] = []
    places: dict[tuple[int, int], str] = {}
    cells = [(cell, index) for index, row in enumerate(rows) for cell in row]
    for cell, index in sorted(cells, key=lambda pair: (spans(pair[0]), -len(rows[pair[1]]))):
        met = [column for column in columns if column.across(cell) > 0]
        if not (free := [column for column in met if (index, id(column)) not in places]):
            columns.append(column := replace(cell))
            columns.sort(key=lambda column: column.left)
        elif len(met) == 1:
            column = met[0]
            column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
        else:
            column = max(free, key=cell.across) if _FIGURE.fullmatch(cell.text) else free[0]
        places[index, id(column)] = cell.text
        if len(columns) > _MAX_COLUMNS:
            return None
    filled = [[places.get((index, id(column)), "") for index in range(len(rows))] for column in columns]
    merged = filled[:1]
    for column in filled[1:]:
        last = merged[-1]
        # A heading on the left of its column may not reach the figures on the right.
        if last[0] and not any(last[1:]) and not column[0]:
            merged[-1] = [last[0], *column[1:]]
        else:
            merged.append(column)
    return [list(row) for row in zip(*merged, strict=True)]
