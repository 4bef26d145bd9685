"""Rows that only add up the rows above them. Kept, they would count every amount twice."""

import re
from collections.abc import Iterator, Sequence

from .columns import TypedColumn, is_missing, numbers_in
from .grids import GridCell

_SUBTOTAL = (
    r"sub[- ]?totals?|subtotale|sous[- ]totale?|zwischensumme|teilergebnis|subtotaal|小计|小計|подытог|suma parcial"
)
_TOTAL = r"totals?|totale|totaal|sum|summe|gesamt|gesamtsumme|gesamtergebnis|ergebnis|合计|合計|总计|集計|汇总|итого"
_LABEL = re.compile(
    rf"(?:grand )?(?:{_SUBTOTAL}|{_TOTAL})(?![a-z])(?P<after>.{{0,60}})"
    rf"|(?P<before>.{{1,60}}?)(?<![a-z])(?:{_SUBTOTAL}|{_TOTAL})\W*",
    re.IGNORECASE,
)
_IS_SUBTOTAL = re.compile(_SUBTOTAL, re.IGNORECASE)
_STEMS = ("tota", "sum", "gesamt", "ergebnis", "计", "計", "汇总", "итог")
_MAX_GROUPS = 1000  # that one total is looked for over, besides all rows

_Sums = dict[tuple[int, str], float]  # by column and decimal mark


def labelled_rows(columns: Sequence[Sequence[GridCell]]) -> list[int]:
    """The places in a batch of the rows that are named like a total."""
    places: set[int] = set()
    for cells in columns:
        labels = {line for line in _lines_with_a_stem(cells) if _LABEL.fullmatch(line)}
        if labels:
            places.update(at for at, cell in enumerate(cells) if str(cell).lower() in labels)
    return sorted(places)


def _lines_with_a_stem(cells: Sequence[GridCell]) -> Iterator[str]:
    """In lower case. One search of the whole column costs far less than a pattern tried on each cell."""
    try:
        text = "\n".join(cells)  # pyright: ignore[reportArgumentType, reportCallIssue]
    except TypeError:  # a workbook's fraction
        text = "\n".join(map(str, cells))
    text = f"{text.lower()}\n"
    for stem in _STEMS:
        at = text.find(stem)
        while at >= 0:
            end = text.index("\n", at)
            yield text[text.rfind("\n", 0, at) + 1 : end]
            at = text.find(stem, end)


def may_be_total(row: Sequence[GridCell], above: Sequence[GridCell]) -> bool:
    """A row of data has dates and words of its own. A total has its label, and at most the name of its group."""
    label = _label(row)
    if label is None or not any(map(numbers_in, row)):
        return False
    words = [cell for cell in row if cell != label[0] and not is_missing(cell) and not numbers_in(cell)]
    return all(word in above for word in words) or _IS_SUBTOTAL.search(label[0]) is not None


def _label(row: Sequence[GridCell]) -> re.Match[str] | None:
    return next(filter(None, (_LABEL.fullmatch(str(cell)) for cell in row)), None)


class Subtotals:
    def __init__(self, columns: list[TypedColumn]) -> None:
        self._columns = columns
        self._starts: list[tuple[int, _Sums]] = [(0, {})]  # where a group began: the rows and the sums until there
        self._left_out: list[int] = []
        self._kept: int | None = None

    def take(self, line: int, row: Sequence[GridCell], above: Sequence[GridCell], count: int) -> bool:
        """Whether the row is the sum of the last groups of the `count` rows that the columns have seen."""
        label = _label(row)
        if label is None:
            return False
        group = (label["after"] or label["before"] or "").strip(" :-()").casefold()
        names_its_group = not group or any(group in str(cell).casefold() for cell in above)
        fewest = 1 if names_its_group or _IS_SUBTOTAL.search(label[0]) else 2
        sums = {(at, mark): total for at, column in enumerate(self._columns) for mark, total in column.totals().items()}
        starts = list(enumerate(self._starts[-_MAX_GROUPS:], max(len(self._starts) - _MAX_GROUPS, 0)))
        for index, (before, sums_before) in [*reversed(starts), (0, self._starts[0])]:
            since = {place: total - sums_before.get(place, 0) for place, total in sums.items()}
            if count - before >= fewest and _is_sum(row, since, count - before):
                self._starts[index + 1 :] = [(count, sums)]
                self._left_out.append(line)
                return True
        if self._kept is None and count and any(at < len(row) and numbers_in(row[at]) for at, _ in sums):
            self._kept = line
        return False

    def notices(self) -> list[str]:
        """Each follows the file's name."""
        found = []
        if self._left_out:
            first = self._left_out[0]
            found.append(f"has subtotals ({len(self._left_out):,}, the first on line {first}), which are left out.")
        if self._kept is not None:
            found.append(
                f"has a row on line {self._kept} that is named like a total, but is no sum of the rows above it. "
                "It is kept as data. If it is a total, delete it, or filter such rows out before adding up."
            )
        return found


def _is_sum(row: Sequence[GridCell], sums: _Sums, rows: int) -> bool:
    """Other figures of the row may be averages or shares."""
    pairs = [(figure, total) for (at, _), total in sums.items() if at < len(row) for figure in numbers_in(row[at])]
    pairs = [(figure, total) for figure, total in pairs if figure] or pairs  # zero is the sum of too much
    return any(abs(figure - total) <= _rounding(figure, rows) for figure, total in pairs)


def _rounding(figure: float, rows: int) -> float:
    """How far a sum may be from that of the rounded amounts that the file has."""
    last_place = 1 if figure == int(figure) else 0.01
    return max(min(rows * last_place / 2, abs(figure) * 0.002), 0.011 if last_place < 1 else 1e-6)
