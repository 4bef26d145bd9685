"""Columns of prose, found by their places alone, and told from a table whose cells are wordy."""

import statistics
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from .pieces import PlacedText, rows_of

_FEWEST_LINES = 4
_MOST_COLUMNS = 4


def prose_columns(pieces: list[PlacedText]) -> list[list[PlacedText]]:
    """In reading order: what stands above the columns, each of them, and what stands below."""
    rows = rows_of(pieces)
    gutters = _gutters(rows)
    if not gutters:
        return [pieces] if pieces else []
    blocks: list[list[PlacedText]] = [[]]
    for band in _bands(rows, gutters):
        columns = _split(band, gutters)
        if len(columns) > 1 and all(map(_is_prose, columns)):
            blocks += [*columns, []]
        else:
            blocks[-1] += [piece for row in band for piece in row]
    return [block for block in blocks if block]


def _gutters(rows: list[list[PlacedText]]) -> list[float]:
    """The places where several rows have words on both sides of a gap."""
    gaps = []
    for row in rows:
        if len(row) <= _MOST_COLUMNS:
            pairs = [*pairwise(row), *(piece.cut_at([gap]) for piece in row for gap in piece.gaps)]
            gaps += [(one.right, other.left) for one, other in pairs if one.is_wordy and other.is_wordy]
    gutters: list[float] = []
    while gaps and len(gutters) < _MOST_COLUMNS:
        lefts, rights = sorted(left for left, _ in gaps), sorted(right for _, right in gaps)
        # Lines are ragged where they end, so the surest place is just before those of the next column begin.
        best = max((right - 1 for right in rights), key=lambda x: bisect_left(lefts, x) - bisect_left(rights, x))
        rest = [(left, right) for left, right in gaps if not left < best <= right]
        if len(gaps) - len(rest) < _FEWEST_LINES:
            break
        gutters.append(best)
        gaps = rest
    # Wide spaces of justified text can line up by chance, but then most lines at that height cross them.
    return sorted(gutter for gutter in gutters if _is_clear(rows, gutter))


def _is_clear(rows: list[list[PlacedText]], gutter: float) -> bool:
    run = 0
    for row in rows:
        parts = _cut(row, [gutter])
        if any(part.left < gutter < part.right for part in parts):
            run = 0
        elif parts[0].right <= gutter <= parts[-1].left:
            run += 1
        if run >= _FEWEST_LINES:
            return True
    return False


def _cut(row: list[PlacedText], gutters: list[float]) -> list[PlacedText]:
    """A narrow gutter passes for a wide space, and leaves the lines on both sides of it in one piece."""
    parts = []
    for piece in row:
        at_gutters = [gap for gap in piece.gaps if any(gap[1] <= gutter <= gap[2] for gutter in gutters)]
        parts += piece.cut_at(at_gutters) if at_gutters else [piece]
    return parts


def _bands(rows: list[list[PlacedText]], gutters: list[float]) -> Iterator[list[list[PlacedText]]]:
    """Runs of rows that may be lines of columns. Any other row is a band of its own."""
    band: list[list[PlacedText]] = []
    for row in rows:
        parts = _cut(row, gutters)
        places = [bisect_left(gutters, part.left) for part in parts]
        crosses = places != [bisect_left(gutters, part.right) for part in parts]
        has_cells = len(set(places)) < len(places)
        is_far = bool(band) and row[0].top - band[-1][0].bottom > 2 * row[0].height
        if band and (crosses or has_cells or is_far):
            yield band
            band = []
        if crosses or has_cells:
            yield [row]
        else:
            band.append(row)
    if band:
        yield band


def _split(band: list[list[PlacedText]], gutters: list[float]) -> list[list[PlacedText]]:
    columns: dict[int, list[PlacedText]] = {}
    for row in band:
        for part in _cut(row, gutters):
            columns.setdefault(bisect_left(gutters, part.left), []).append(part)
    return [columns[place] for place in sorted(columns)]


def _is_prose(lines: list[PlacedText]) -> bool:
    """Its lines are close, fill their column, and go on with the sentence of the line above. A table's cells do not."""
    if len(lines) < _FEWEST_LINES:
        return False
    widest = max(line.right - line.left for line in lines)
    full = [line for line in lines if line.is_wordy and line.right - line.left > 0.75 * widest]
    going_on = [line for line in lines if line.text[0].isalpha() and not line.text[0].isupper()]
    spacing = statistics.median((below.top - above.top) / (above.height or 1) for above, below in pairwise(lines))
    return 2 * len(full) > len(lines) and 3 * len(going_on) > len(lines) and spacing < 2
