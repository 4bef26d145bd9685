"""A text as lines, each with a shape that it shares with the other rows of its table."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from ..documents.split import split_text

LONGEST_LINE = 2000  # a longer one counts as several
NEARBY = 15  # lines on each side, within which a kind of line is frequent or not
LONGEST_CELL = 10  # words, on average
FEWEST_ROWS = 8  # of a table

Shape = tuple[str, ...]

_RULE = re.compile(r"[\s|:+=_-]+")
_BETWEEN_CELLS = re.compile(
    r"[|\t]| {3,}|(?<![.!?:;]) {2}"  # two spaces may also end a sentence
    r"|[,;](?=[^\s\d\"”’'])|(?<=[^\s\d])[,;](?=\d)|(?<=\d);(?=\d)|(?<=\.\d\d),(?=\d)"  # as in a CSV file
)
_SPACE = re.compile(r"\s+")
_BULLET = re.compile(r"\s*(?:[-*•–·]|\d{1,4}[.)])\s+(?=\S)")
_FIGURE = re.compile(r"\d")
_WORD = re.compile(r"[^\W\d_]")
_AROUND_A_WORD = "\"'“”()[]{}<>,;:.!?*#"
_KINDS_OF_FIGURE = {
    "date": re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}|\d\d?/\d\d?"),
    "time": re.compile(r"\d\d?:\d\d(?::\d\d)?"),
    "count": re.compile(r"\d+"),
    "amount": re.compile(r"\W{0,3}\d[\d.,'’]*\W{0,2}"),
}
_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub-?|sous-)?tota(?:l|ls|le|al)|sum|vat|gst|\w*summe|gesamt\w*|mwst|ust|netto|brutto|übertrag|saldo"
    r"|solde|tva|iva|btw|(?:carried|brought) (?:forward|over))\b|[合小总總][计計]"
)
# These also name what is sold, as in "Wheel balance". So they mark a total only with no words but the next ones.
_OF_TOTALS = frozenset({"balance", "tax", "due", "forward"})
_BESIDE_THEM = _OF_TOTALS | {
    "#", "amount", "at", "b/f", "before", "beginning", "c/f", "closing", "current", "ending", "eur", "excl", "gbp",
    "incl", "net", "new", "now", "of", "on", "opening", "page", "paid", "payment", "previous", "sales", "state", "to",
    "usd",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Line:
    start: int
    end: int
    text: str
    shape: Shape  # such as ("date", "words", "amount"); a line without figures is known by its cells
    wording: tuple[str, ...]  # with "#" for each figure
    cells: int
    figures: int
    codes: tuple[str, ...]  # figures that may name something, such as an invoice's number
    is_listed: bool  # it starts with a bullet or the bar of a table

    @property
    def is_rule(self) -> bool:
        return not self.wording

    @property
    def is_structured(self) -> bool:
        """Unlike a line of prose."""
        has_short_cells = self.cells > 1 and len(self.wording) <= LONGEST_CELL * self.cells
        return (self.is_listed and len(self.wording) <= 4 * LONGEST_CELL) or has_short_cells or self._is_mostly_figures

    @property
    def _is_mostly_figures(self) -> bool:
        return 4 * self.figures >= len(self.wording) > 0

    @property
    def names_a_total(self) -> bool:
        is_just_that = _BESIDE_THEM.issuperset(self.wording) and not _OF_TOTALS.isdisjoint(self.wording)
        return self.figures > 0 and (is_just_that or _TOTAL.search(self.text) is not None)


@lru_cache(maxsize=4096)
def are_alike(shape: Shape, other: Shape) -> bool:
    """As the shapes of two rows of one table are, of which one has a cell more or less."""
    return SequenceMatcher(None, shape[:40], other[:40], autojunk=False).ratio() >= 0.66


def _kind_of(word: str) -> str:
    if not _FIGURE.search(word):
        return "words"
    return next((kind for kind, form in _KINDS_OF_FIGURE.items() if form.fullmatch(word)), "code")


def _line(text: str, start: int, end: int) -> Line:
    own = text[start:end]
    if _RULE.fullmatch(own):
        return Line(start, end, own, (), (), 0, 0, (), False)
    bullet = _BULLET.match(own)
    cells = [cell for cell in _BETWEEN_CELLS.split(own[bullet.end() :] if bullet else own) if cell.strip()]
    words = [word.strip(_AROUND_A_WORD) for cell in cells for word in cell.split()]
    words = [word for word in words if _WORD.search(word) or _FIGURE.search(word)]
    kinds = [_kind_of(word) for word in words]
    figures = len(kinds) - kinds.count("words")
    shape = tuple(kind for at, kind in enumerate(kinds) if kind != "words" or kinds[at - 1 : at] != ["words"])
    if not figures:
        shape = ("bullet",) if bullet else ("words",) * len(cells)
    pairs = list(zip(words, kinds, strict=True))
    wording = tuple(word.casefold() if kind == "words" else "#" for word, kind in pairs)
    codes = tuple(word for word, kind in pairs if kind in ("code", "count") and len(word) >= 5)
    return Line(start, end, own, shape, wording, len(cells), figures, codes, bool(bullet) or own.startswith("|"))


def cell_spans(line: Line) -> list[tuple[int, int]]:
    """Empty cells count too, so that a column keeps its number. A line without cells has its words."""
    borders = [found.span() for found in (_BETWEEN_CELLS if line.cells > 1 else _SPACE).finditer(line.text)]
    starts, ends = [0, *(end for _, end in borders)], [*(start for start, _ in borders), len(line.text)]
    return [(line.start + start, line.start + end) for start, end in zip(starts, ends, strict=True)]


def _spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for line in text.split("\n"):
        if line.strip():
            yield from ((start + first, start + last) for first, last in split_text(line.rstrip(), LONGEST_LINE))
        start += len(line) + 1


def _frequent(kinds: Sequence[Hashable]) -> list[bool]:
    """For each, whether two more of its kind are nearby."""
    places: dict[Hashable, list[int]] = defaultdict(list)
    for at, kind in enumerate(kinds):
        places[kind].append(at)
    return [
        bisect_right(places[kind], at + NEARBY) - bisect_left(places[kind], at - NEARBY) >= 3
        for at, kind in enumerate(kinds)
    ]


class Lines(Sequence[Line]):
    """Those that are not blank. Everywhere in this room, a line is named by its index here."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.all = [_line(text, start, end) for start, end in _spans(text)]
        self._ends = [line.end for line in self.all]

    def __len__(self) -> int:
        return len(self.all)

    def __iter__(self) -> Iterator[Line]:
        return iter(self.all)

    def __getitem__(self, at: int) -> Line:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.all[at]

    def within(self, start: int, end: int) -> range:
        """The lines that have some of the text between two positions."""
        first, last = bisect_right(self._ends, start), bisect_left(self._ends, end)
        return range(first, last + 1 if last < len(self) and self[last].start < end else last)

    def is_after_a_blank(self, at: int) -> bool:
        return at > 0 and self.text.count("\n", self[at - 1].end, self[at].start) > 1

    def joined(self, chosen: Sequence[int]) -> str:
        """The text of these lines. What stands between two that follow each other is kept."""
        pieces: list[str] = []
        for before, at in zip([None, *chosen], chosen, strict=False):
            if before is not None:
                pieces.append(self.text[self[before].end : self[at].start] if at == before + 1 else "\n")
            pieces.append(self[at].text)
        return "".join(pieces)

    @cached_property
    def repeats(self) -> list[bool]:
        """For each, whether lines like it stand nearby, as rows and the further lines of records do."""
        shapes = _frequent([line.shape for line in self])
        labels = _frequent([line.wording[:1] for line in self])
        return [
            (by_shape and line.is_structured) or (by_label and line.wording[:1] not in ((), ("#",)))
            for line, by_shape, by_label in zip(self, shapes, labels, strict=True)
        ]

    @cached_property
    def is_row(self) -> list[bool]:
        return [
            not line.is_rule and ((repeats and line.is_structured) or (line.figures >= 2 and line.cells >= 3))
            for line, repeats in zip(self, self.repeats, strict=True)
        ]

    @cached_property
    def is_mostly_table(self) -> bool:
        rows = [len(line.text) for line, is_row in zip(self, self.is_row, strict=True) if is_row]
        return len(rows) >= FEWEST_ROWS and 5 * sum(rows) >= len(self.text)
