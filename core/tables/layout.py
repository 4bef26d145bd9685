"""Where the table is in a grid: under titles and export details, and above totals and notes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from ..spec.errors import Unreadable
from ..spec.jsons import clip
from .columns import is_missing, is_typed, numbers_in
from .first_row import Verdict, judge_first_row
from .grids import Grid, GridCell, GridRow
from .options import TableOptions

_EDGE_ROWS = 30  # how far from either end a title or a footer is looked for
_TOTAL = re.compile(
    r"(?:grand )?totals?(?: général| general)?|sum|summe|gesamt|totale|totaal|合计|合計|总计|итого", re.I
)
_NOTE = re.compile(r"(?:sources?|notes?) ?:|(?:generated|exported|printed) |\(?\d+ rows|[*©#] ?\w", re.I)
_COMMENT = re.compile(r"#.*:|```")

Numbered = tuple[int, list[GridCell]]


@dataclass
class FoundTable:
    grid: Grid
    header: list[GridCell]
    """Empty where the first row is already data."""
    first_line: int
    total: GridRow | None = None
    """The row of totals below the data, known once the rows have been gone through."""

    def batches(self, size: int) -> Iterator[Sequence[Numbered]]:
        """The rows of data, each with its line. Only the last few are looked at one by one."""
        is_wide = len(_filled(self.header)) > 1
        repeated = self.header if is_wide else None  # joined exports repeat it
        numbered, kept, after_gaps, before = self.grid.numbered_cells(), list[Numbered](), set[int](), []
        while read := list(islice(numbered, size)):
            data = [row for row in read if any(row[1]) and row[1] != repeated and row[0] >= self.first_line]
            checked = read if len(data) < len(read) else read[:1]
            after_gaps.update(line for (_, above), (line, _) in pairwise(before + checked) if not any(above))
            kept, before = kept + data, read[-1:]
            if len(kept) > _EDGE_ROWS:
                yield kept[:-_EDGE_ROWS]
                kept = kept[-_EDGE_ROWS:]
            after_gaps &= {line for line, _ in kept}
        tail = [GridRow(line, cells, line in after_gaps) for line, cells in kept]
        last = [row for row in tail if row.cells != ["```"]]
        if is_wide:
            last = _without_notes(last)
            if len(last) > 1 and _is_total(last[-1]):
                self.total = last.pop()
        if last:
            yield [(row.line, row.cells) for row in last]


def find_table(name: str, grid: Grid, options: TableOptions, notices: list[str]) -> FoundTable | None:
    top = list(islice(grid, 2 * _EDGE_ROWS))
    if not top:
        return None
    at = 0
    for later in range(1, min(len(top), _EDGE_ROWS)):
        if _is_preamble(top[at], top[later], top[later + 1 :], any(row.after_gap for row in top[at + 1 : later + 1])):
            at = later
    header, *body = top[at:]
    verdict = _judge(header, body, options)
    if verdict == "data":
        return FoundTable(grid, [], header.line)
    shown = clip(", ".join(map(str, _filled(header.cells))), 100)
    if verdict == "unknown":
        raise Unreadable(
            "ambiguous",
            f"{name}, line {header.line}: {shown!r} could be the names of the columns, or a row like the others. "
            "Set `header` to true for the first or false for the second.",
        )
    if verdict == "probably names":
        notices.append(f"{name} has its columns named by {shown!r}. If that is a row of data, set `header` to false.")
    if body and _is_units(body[0], body[1:]):
        return FoundTable(grid, header.cells, body[0].line + 1)
    if body and _is_second_header(header, body[0], body[1:]):
        message = f"{name}, lines {header.line} and {body[0].line} both look like column names. Keep one such row."
        raise Unreadable("ambiguous", message)
    return FoundTable(grid, header.cells, header.line + 1)


def _judge(first: GridRow, body: Sequence[GridRow], options: TableOptions) -> Verdict:
    if options.header is not None:
        return "names" if options.header else "data"
    if _numeric_columns(body) or options.is_first_reader:
        return "data" if _is_data(first, body) else "names"
    return judge_first_row(first.cells, [row.cells for row in body])


def unique_names(names: Iterable[str]) -> list[str]:
    """Numbers the repeats: `name`, `name_2`. SQL ignores letter case, so that is no difference."""
    counts: dict[str, int] = {}
    unique = []
    for position, given in enumerate(names, 1):
        name = base = given or f"column_{position}"
        while name.lower() in counts:
            counts[base.lower()] += 1
            name = f"{base}_{counts[base.lower()]}"
        counts[name.lower()] = 1
        unique.append(name)
    return unique


def _filled(cells: Sequence[GridCell]) -> list[GridCell]:
    return [cell for cell in cells if cell]


def _is_preamble(row: GridRow, later: GridRow, rest: Sequence[GridRow], apart: bool) -> bool:
    """Whether `row` only introduces a table whose header is `later`."""
    above, below = _filled(row.cells), _filled(later.cells)
    are_names = not any(map(is_typed, below))
    if len(above) == len(below) == 1:  # above a list, a title is told from a header only by its looks
        is_title = later.after_gap and " " in str(above[0]) and " " not in str(below[0]) and are_names
        return is_title or _COMMENT.match(str(above[0])) is not None
    if len(above) >= len(below):  # export details can be as wide as a table of two columns
        is_detail = len(above) == 2 and (_is_labelled(above) or (apart and is_typed(above[1])))
        return is_detail and len(below) == 2 and are_names and later.after_gap and bool(rest)
    wider = sum(len(_filled(other.cells)) > len(above) for other in rest)
    if not wider and (rest or not are_names):
        return False
    if len(above) == 1 and (row.cells[0] or are_names or apart):
        return apart or wider * 2 >= len(rest)
    is_group_row = len(above) * 2 <= len(below) or (len(set(above)) < len(above) and len(set(below)) == len(below))
    return _is_labelled(above) or (later.after_gap and len(above) == 2) or (are_names and (apart or is_group_row))


def _is_labelled(cells: Sequence[GridCell]) -> bool:
    return str(cells[0]).endswith(":") and not str(cells[-1]).endswith(":")


def _numeric_columns(rows: Sequence[GridRow]) -> set[int]:
    verdicts: dict[int, bool] = {}
    for row in rows:
        for index, cell in enumerate(row.cells):
            if not is_missing(cell):
                verdicts[index] = verdicts.get(index, True) and bool(numbers_in(cell))
    return {index for index, numeric in verdicts.items() if numeric}


def _is_data(row: GridRow, body: Sequence[GridRow]) -> bool:
    """Whether the row has numbers above all columns of numbers, other than years or a count such as 1, 2, 3."""
    numeric = _numeric_columns(body)
    found = [numbers_in(cell) for index, cell in enumerate(row.cells) if index in numeric]
    if not found or not all(found):
        return False
    numbers = [readings[0] for readings in found]
    are_years = all(number in range(1900, 2101) for number in numbers)
    return not are_years and not (len(numbers) > 1 and all(b - a == 1 for a, b in pairwise(numbers)))


def _is_units(row: GridRow, body: Sequence[GridRow]) -> bool:
    """Whether the row holds only words such as `kg`, and only above numbers."""
    filled = {index: cell for index, cell in enumerate(row.cells) if cell}
    are_words = not any(re.match(r"\W*\d", str(cell)) for cell in filled.values())
    return are_words and len(row.cells) > 1 and len(body) > 1 and filled.keys() <= _numeric_columns(body)


def _is_second_header(header: GridRow, row: GridRow, body: Sequence[GridRow]) -> bool:
    """Whether the row has different words above several columns of numbers, or above one and in the header's gaps."""
    numeric = _numeric_columns(body)
    words = {cell for index, cell in enumerate(row.cells) if index in numeric and not is_missing(cell)}
    fills_gaps = len(_filled(row.cells)) > len(_filled(header.cells))
    return len(words) >= (1 if fills_gaps else 2) and len(body) > 2 and not any(map(is_typed, row.cells))


def _is_total(row: GridRow) -> bool:
    label, *others = _filled(row.cells)
    figures = [cell for cell in others if not is_missing(cell)]
    return bool(_TOTAL.fullmatch(str(label).rstrip(": ")) and figures and all(map(numbers_in, figures)))


def _without_notes(rows: list[GridRow]) -> list[GridRow]:
    """Notes are lone cells at the end that are set apart, follow a total or begin as notes do."""
    start = len(rows)
    while start > 1 and len(_filled(rows[start - 1].cells)) == 1:
        start -= 1
    for index in range(start, len(rows)):
        text = str(_filled(rows[index].cells)[0])
        is_sentence = len(text.split()) > 2 or ":" in text
        if _NOTE.match(text) or _is_total(rows[index - 1]) or (rows[index].after_gap and is_sentence):
            return rows[:index]
    return rows
