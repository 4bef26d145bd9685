"""The text of a page from pieces that know only their places: lines, columns of prose, and the cells of tables.

The order in which a page is drawn keeps most columns of prose and wrapped cells apart. Beyond that, places decide.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from .page_tables import PageTables
from .pieces import PlacedText, rows_of
from .prose_columns import prose_columns

_MARKER = re.compile(
    r"[•◦▪■●○·*–\-\uf000-\uf0ff]|\(?(\d{1,3}(\.\d{1,3})*|[a-zA-Z]|[ivxIVX]{1,5})[.)]|\d{1,2}(\.\d{1,2})+"
)
_COLUMN_LINES = 6  # a jump up the page by more than this many lines may begin a new column
_MAX_CELL_LINES = 12


def page_text(drawn: Sequence[PlacedText], added: Sequence[PlacedText], tables: PageTables) -> str:
    """`drawn` is in the order of drawing. `added`, such as the values of a form, go wherever they stand."""
    as_drawn = map(_with_cells_joined, _drawn_columns(_with_markers_joined(drawn)))
    columns = [column for pieces in as_drawn for column in prose_columns(pieces)] or [[]]
    for piece in added:
        column = min(columns, key=lambda column: _distance(piece, column)) if columns[1:] else columns[0]
        column[:] = [*(part for other in column for part in _around(piece, other)), piece]
    return _text(columns, tables)


def scanned_text(found: Sequence[PlacedText]) -> str:
    """For pieces that come in no order, as from OCR."""
    in_rows = [piece for row in rows_of(found) for piece in row]
    return _text(prose_columns(_with_markers_joined(in_rows)), PageTables())


def _text(columns: list[list[PlacedText]], tables: PageTables) -> str:
    return "\n".join(line for column in columns for line in tables.lines(rows_of(column)))


def _around(added: PlacedText, line: PlacedText) -> list[PlacedText]:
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


def _distance(piece: PlacedText, column: list[PlacedText]) -> float:
    return min(max(-piece.across(other), 0) + 10 * abs(piece.middle - other.middle) for other in column)


def _with_markers_joined(pieces: Sequence[PlacedText]) -> list[PlacedText]:
    """A bullet, a clause's number or a currency sign is no cell of its own."""
    joined: list[PlacedText] = []
    for index, piece in enumerate(pieces):
        last = joined[-1] if joined else None
        if last and last.is_level_with(piece) and last.right <= piece.left:
            is_alone = not any(other.is_level_with(piece) for other in [*joined[-2:-1], *pieces[index + 1 : index + 2]])
            is_marker = is_alone and _MARKER.fullmatch(last.text) and not piece.is_figure
            if is_marker or (last.text in "$€£¥" and piece.is_figure):
                joined[-1] = last.joined(piece)
                continue
        joined.append(piece)
    return joined


def _drawn_columns(pieces: list[PlacedText]) -> Iterator[list[PlacedText]]:
    start = 0
    for index, (last, piece) in enumerate(pairwise(pieces), 1):
        if last.top - piece.top > _COLUMN_LINES * min(last.height, piece.height):
            ahead = pieces[index : index + 10]
            if 2 * sum(other.is_wordy for other in ahead) >= len(ahead) > 1:
                yield pieces[start:index]
                start = index
    if pieces:
        yield pieces[start:]


def _with_cells_joined(pieces: list[PlacedText]) -> list[PlacedText]:
    """The lines of a cell that wraps are drawn one after the other, and become one piece."""
    stacks: list[list[PlacedText]] = []
    for piece in pieces:
        last = stacks[-1][-1] if stacks else None
        if last and last.across(piece) > 0 and last.height / 2 < piece.top - last.top < 1.3 * last.height:
            stacks[-1].append(piece)
        else:
            stacks.append([piece])
    by_top = sorted(stacks, key=lambda stack: stack[0].middle)
    tops = [stack[0].middle for stack in by_top]
    result: list[PlacedText] = []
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


def _is_one_cell(stack: list[PlacedText], near: list[list[PlacedText]]) -> bool:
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


def _is_list(stack: list[PlacedText]) -> bool:
    return 2 * sum(line.is_figure or line.text.endswith(":") for line in stack) > len(stack)
