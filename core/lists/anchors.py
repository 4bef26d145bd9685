"""Which line an entry came from: the one that has most of its values, the rare ones above all."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

from .blocks import blocks_in
from .lines import Lines, are_alike
from .terms import plain_values, terms_of_line, terms_of_value

VALUES_SOUGHT = 3  # of an entry, the rarest
LINES_TRIED = 24  # for each of them, around the last entry's line
BELOW, ABOVE = 8, 4  # how far the further lines of a record may be from its main one
UNFOUND_FIGURE = 2.0  # what a figure weighs against an entry, if the document does not have it

Terms = frozenset[str]


@dataclass(frozen=True, slots=True)
class Anchor:
    line: int
    further: tuple[int, ...]  # lines nearby with values that the main one lacks
    is_row: bool  # the entry is what the line is for, and not just something that it mentions

    @property
    def middle(self) -> int:
        return median_low([self.line, *self.further])


class LineIndex:
    def __init__(self, lines: Lines, *, dates: bool) -> None:
        self.lines, self.blocks = lines, blocks_in(lines)
        self.terms = [terms_of_line(line.text, dates=dates) for line in lines]
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, terms in enumerate(self.terms):
            for term in terms:
                self._places[term].append(at)

    def has(self, at: int, value: Terms) -> bool:
        """A longer text may run on in the next line."""
        terms = self.terms[at]
        return value <= terms or (len(value) >= 5 and 2 * len(value & terms) > len(value))

    def share(self, at: int, value: Terms) -> float:
        """Of the value's terms. It tells the line of a long text from those that have most of its words too."""
        return len(value & self.terms[at]) / len(value) if self.has(at, value) else 0

    def places(self, value: Terms) -> list[int]:
        """The lines with its rarest term."""
        found = [self._places.get(term, []) for term in sorted(value)]
        return min((places for places in found if places or len(value) < 5), key=len, default=[])

    def anchors(
        self, entries: Sequence[Any], shown: Collection[int], quoted: Sequence[range] | None = None
    ) -> list[Anchor | None]:
        """For the entries of one answer, among the lines that the model was `shown`. `quoted` are their quotes'."""
        values = [values_of(entry) for entry in entries]
        uses = Counter(value for each in values for value in each)
        places = {value: self.places(value) for value in uses}
        weights = {value: 1 + math.log(len(self.lines) / len(found)) / 3 for value, found in places.items() if found}
        # A value that more entries have than lines do comes from a heading, and tells no row from another.
        of_headings = {value for value in weights if 3 * len(places[value]) <= 2 * uses[value]}
        search = _Search(self, shown, places, weights, of_headings)
        return [search.next_anchor(each, quoted[at] if quoted else range(0)) for at, each in enumerate(values)]


def values_of(entry: object) -> list[Terms]:
    return list(dict.fromkeys(filter(None, map(terms_of_value, plain_values(entry)))))


class _Search:
    """Models mostly keep the document's order, so of equal lines an entry takes the next one that is free."""

    def __init__(
        self, index: LineIndex, shown: Collection[int], places: dict[Terms, list[int]], weights: dict[Terms, float],
        of_headings: set[Terms],
    ) -> None:  # fmt: skip
        self._index, self._shown, self._weights, self._of_headings = index, shown, weights, of_headings
        self._places = {value: self._among_shown(places[value], value) for value in weights}
        self._headings = sorted({at for value in of_headings for at in self._places[value]})
        self._taken: set[int] = set()
        self._last = -1

    def _among_shown(self, places: list[int], value: Terms) -> list[int]:
        if len(places) <= len(self._shown):
            return [at for at in places if at in self._shown]
        return sorted(at for at in self._shown if self._index.has(at, value))

    def next_anchor(self, values: list[Terms], quoted: range) -> Anchor | None:
        above = [value for value in values if value in self._of_headings]
        known = [value for value in values if value in self._weights and value not in above] or above

        def merit(at: int) -> tuple[float, bool, bool, bool, bool, int]:
            weight = sum(self._weights[value] * self._index.share(at, value) for value in known)
            is_free, is_under = at not in self._taken, self._is_under(at, above)
            return weight, is_free, at in quoted, is_under, at >= self._last, -abs(at - self._last)

        line = max(self._candidates(known) | set(quoted[:LINES_TRIED]), key=merit, default=None)
        if line is None:
            return None
        here = [value for value in known if self._index.has(line, value)]
        further = {value: self._nearby(line, value) for value in known if value not in here}
        found = sum(self._weights[value] for value in known if further.get(value, line) is not None)
        unfound = sum(self._weights[value] for value in further if further[value] is None)
        unfound += sum(
            UNFOUND_FIGURE for value in values if value not in self._weights and not "".join(value).isalpha()
        )
        if not here or found < unfound:
            if not quoted:
                return None
            line, further = quoted[0], {}
        self._taken.add(line)
        self._last = line
        others = {at for at in further.values() if at is not None}
        others.update(quoted if line in quoted else ())
        own = self._index.lines[line]
        is_row = own.is_structured or 3 * sum(map(len, here)) >= len(own.wording)
        return Anchor(line, tuple(sorted(others - {line})), is_row)

    def _is_under(self, at: int, values: list[Terms]) -> bool:
        nearest = bisect_right(self._headings, at) if values else 0
        return nearest > 0 and any(self._index.has(self._headings[nearest - 1], value) for value in values)

    def _candidates(self, known: list[Terms]) -> set[int]:
        found: set[int] = set()
        for value in sorted(known, key=lambda value: -self._weights[value])[:VALUES_SOUGHT]:
            places = self._places[value]
            first = max(min(bisect_left(places, self._last) - LINES_TRIED // 4, len(places) - LINES_TRIED), 0)
            found.update(places[first : first + LINES_TRIED])
        return found

    def _nearby(self, line: int, value: Terms) -> int | None:
        lines = self._index.lines
        for side in (
            range(line + 1, min(line + 1 + BELOW, len(lines))),
            range(line - 1, max(line - 1 - ABOVE, -1), -1),
        ):
            for at in side:
                if self._starts_a_record(at, like=line):
                    break
                if self._index.has(at, value):
                    return at
        others = (at for at in self._index.blocks.around(line) or () if lines[at].shape != lines[line].shape)
        return next((at for at in others if self._index.has(at, value)), None)

    def _starts_a_record(self, at: int, like: int) -> bool:
        line, main = self._index.lines[at], self._index.lines[like]
        if line.wording[:1] == main.wording[:1]:
            return are_alike(line.shape, main.shape)
        return line.shape == main.shape and min(line.cells, main.cells) >= 3
