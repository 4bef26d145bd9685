"""One list, put together from the answers for a document's parts and for its missed lines."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..spec.jsons import show
from .anchors import Anchor, LineIndex, values_of
from .blocks import naming_line
from .suspects import Suspects, suspects_among
from .terms import plain_values

T = TypeVar("T")


@dataclass
class Found(Generic[T]):
    value: Any
    claim: T  # whatever the caller keeps with it
    quoted: range = range(0)  # the lines of its quote
    anchor: Anchor | None = None


def _fullness(entry: Found[Any]) -> int:
    return sum(len(str(value)) for value in plain_values(entry.value))


def _is_piece(piece: object, whole: object) -> bool:
    """Whether it says nothing that the other does not."""
    if isinstance(piece, dict) and isinstance(whole, dict):
        return all(_is_piece(value, whole.get(name)) for name, value in piece.items())
    if isinstance(piece, str) and isinstance(whole, str):
        return piece.casefold() in whole.casefold()
    if isinstance(piece, list) and isinstance(whole, list):
        return all(each in whole for each in piece)
    return piece is None or piece == "" or piece == whole


class AssembledList(Generic[T]):
    def __init__(self, index: LineIndex) -> None:
        self.index = index
        self.entries: list[Found[T]] = []
        self._on_line: dict[int, list[Found[T]]] = defaultdict(list)  # by each line of their records
        self._unanchored: list[Found[T]] = []  # of the last part

    def add(self, found: list[Found[T]], shown: Collection[int], *, may_overlap: bool) -> None:
        """The answer for the next part. A record that the last part saw too is kept once, in its fuller form."""
        self._anchor(found, shown)
        new, matched = [], set[int]()
        on_line = Counter(entry.anchor.line for entry in found if entry.anchor)
        for entry in found:
            is_alone = entry.anchor is not None and on_line[entry.anchor.line] == 1
            earlier = self._earlier(entry, matched, is_alone=is_alone) if may_overlap else None
            if earlier is None:
                new.append(entry)
                continue
            matched.add(id(earlier))
            if _fullness(entry) > _fullness(earlier):
                earlier.value, earlier.claim, earlier.anchor = entry.value, entry.claim, entry.anchor
                self._note(earlier)
        for entry in new:
            self._note(entry)
        self.entries += new
        self._unanchored = [entry for entry in new if entry.anchor is None]

    def _anchor(self, found: list[Found[T]], shown: Collection[int]) -> None:
        anchors = self.index.anchors([entry.value for entry in found], shown, [entry.quoted for entry in found])
        for entry, anchor in zip(found, anchors, strict=True):
            entry.anchor = anchor

    def _note(self, entry: Found[T]) -> None:
        for at in (entry.anchor.line, *entry.anchor.further) if entry.anchor else ():
            self._on_line[at].append(entry)

    def _earlier(self, entry: Found[T], matched: set[int], *, is_alone: bool) -> Found[T] | None:
        if entry.anchor is None:
            return next(
                (each for each in self._unanchored if id(each) not in matched and each.value == entry.value), None
            )
        line = entry.anchor.line
        others = [each for each in self._on_line.get(line, ()) if id(each) not in matched]
        for other in others:
            if _is_piece(entry.value, other.value) or _is_piece(other.value, entry.value):
                return other
        # Two readings of one row may differ, as when one of them saw only its beginning.
        on_it = [each for each in others if each.anchor and each.anchor.line == line]
        return on_it[0] if is_alone and len(on_it) == 1 and self.index.lines.is_row[line] else None

    def suspects(self, *, takes_all: bool = False) -> Suspects:
        values, anchors = [each.value for each in self.entries], [each.anchor for each in self.entries]
        return suspects_among(self.index, values, anchors, takes_all=takes_all)

    @property
    def given(self) -> set[int]:
        return {entry.anchor.line for entry in self.entries if entry.anchor}

    def recover(self, answers: Sequence[tuple[list[Found[T]], Collection[int]]]) -> set[int]:
        """Take in the answers for missed lines, each with what it was shown. Returns the lines that gave entries."""
        given, answered, new = self.given, set[int](), list[Found[T]]()
        unanchored = {show(entry.value): entry for entry in self.entries if entry.anchor is None}
        lines_of = {show(entry.value): entry.anchor.line for entry in self.entries if entry.anchor}
        for found, shown in answers:
            self._anchor(found, shown)
            for entry in found:
                if entry.anchor is None or entry.anchor.line in given:
                    continue
                if self._says_less(entry.value, entry.anchor.line, lines_of.get(show(entry.value))):
                    continue  # an entry that there is already, and not an equal one of another line
                others = self._on_line.get(entry.anchor.line, ())
                if known := unanchored.pop(show(entry.value), None):
                    known.anchor = entry.anchor
                elif not any(_is_piece(entry.value, other.value) for other in others):
                    new.append(entry)
                answered.update((entry.anchor.line, *entry.anchor.further))
                block = self.index.blocks.around(entry.anchor.middle)
                if block:
                    answered.add(naming_line(self.index.lines, block))
            given |= {entry.anchor.line for entry in found if entry.anchor}
        self._insert(new)
        return answered

    def _says_less(self, entry: object, line: int, than: int | None) -> bool:
        has = self.index.has
        return than is not None and any(has(than, value) and not has(line, value) for value in values_of(entry))

    def _insert(self, new: list[Found[T]]) -> None:
        """Each after the entry of the nearest line above it. The others keep the order that the model gave them."""
        last_on = {entry.anchor.line: at for at, entry in enumerate(self.entries) if entry.anchor}
        lines = sorted(last_on)
        placed = [((at, -1), entry) for at, entry in enumerate(self.entries)]
        for entry in new:
            assert entry.anchor
            above = bisect_right(lines, entry.anchor.line)
            placed.append(((last_on[lines[above - 1]] if above else -1, entry.anchor.line), entry))
            self._note(entry)
        self.entries = [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
