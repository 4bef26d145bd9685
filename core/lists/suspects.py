"""The lines that look like entries of a list and gave none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from .anchors import Anchor, LineIndex, values_of
from .blocks import naming_line
from .like_rows import lines_like
from .lines import Line, Lines
from .terms import plain_values

SHORTEST_STRETCH = 5
TWINS_SOUGHT = 200  # lines for each entry


@dataclass(frozen=True)
class Suspects:
    lines: list[int]
    may_be_unwanted: bool = False  # the entries fill a stretch and stop: a cut-off, unless just that stretch is wanted


def suspects_among(
    index: LineIndex, entries: Sequence[Any], anchors: Sequence[Anchor | None], *, takes_all: bool = False
) -> Suspects:
    """With `takes_all` the step says that it wants every row, so few entries are no sign of a selection."""
    lines = index.lines
    if not entries:
        rows = [at for at, line in enumerate(lines) if lines.is_row[at] and line.figures and not line.names_a_total]
        return Suspects(rows if takes_all and lines.is_mostly_table else [], may_be_unwanted=True)
    given, found = _of_blocks(index, anchors) or _of_rows(index, entries, anchors, fewest=1 if takes_all else 2)
    if len(found) <= len(given):
        return Suspects(found)
    if takes_all or _is_cut_off(sorted([*given, *found]), given):
        return Suspects(found, may_be_unwanted=True)
    # A selection, but perhaps of all the lines of some shape.
    gave, gave_not = Counter(lines[at].shape for at in given), Counter(lines[at].shape for at in found)
    return Suspects([at for at in found if gave[lines[at].shape] >= 9 * gave_not[lines[at].shape]])


def _of_blocks(index: LineIndex, anchors: Sequence[Anchor | None]) -> tuple[set[int], list[int]] | None:
    """Where an entry is a block: one line for each that gave an entry, and for each that gave none."""
    lines, blocks = index.lines, index.blocks
    gave = {blocks.around(anchor.middle) for anchor in anchors if anchor} - {None}
    if len(gave) < 2 or 10 * len(gave) < 9 * len(anchors):
        return None
    others = [naming_line(lines, span) for span in blocks.spans if span not in gave]
    return {naming_line(lines, span) for span in gave if span}, others


def _of_rows(
    index: LineIndex, entries: Sequence[Any], anchors: Sequence[Anchor | None], fewest: int
) -> tuple[set[int], list[int]]:
    """The lines that gave entries, and those like them."""
    lines = index.lines
    anchored = [(entry, anchor) for entry, anchor in zip(entries, anchors, strict=True) if anchor and anchor.is_row]
    given = {anchor.line for _, anchor in anchored}
    if len(given) < fewest or 2 * len(anchored) < len(entries):
        return given, []
    further = {at for _, anchor in anchored for at in anchor.further} - given
    alike = lines_like(lines, given, further) | _with_like_codes(lines, anchored, given | further)
    alike -= {anchor.line for anchor in anchors if anchor}
    alike -= {at for at in alike if _names_the_columns(lines[at], entries[0])}
    return given, sorted(alike - _mentions_again(index, anchored, alike))


def _names_the_columns(line: Line, entry: object) -> bool:
    names = {word for name in entry for word in name.casefold().split("_")} if isinstance(entry, dict) else set()
    return not line.figures and 2 * len(names.intersection(line.wording)) >= max(line.cells, 3)


def _form(code: str) -> str:
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]", "A", code))


def _with_like_codes(lines: Lines, anchored: list[tuple[Any, Anchor]], given: set[int]) -> set[int]:
    """Where each entry has a code of its own, a line with another such code is one too, however it is laid out."""
    held = [{str(value) for value in plain_values(entry)} for entry, _ in anchored]
    uses = Counter(value for values in held for value in values)
    forms = Counter(
        form
        for values, (_, anchor) in zip(held, anchored, strict=True)
        for form in {_form(code) for code in lines[anchor.line].codes if code in values and uses[code] == 1}
    )
    keys = {form for form, count in forms.items() if 5 * count >= 4 * len(anchored) and len(form) >= 6}
    known = {code for at in given for code in lines[at].codes}
    firsts: dict[str, list[int]] = {}
    for at, line in enumerate(lines) if keys else ():
        for code in line.codes:
            if code not in known and _form(code) in keys:
                firsts.setdefault(code, []).append(at)
    return {places[0] for places in firsts.values() if len(places) < 3}


def _mentions_again(index: LineIndex, anchored: list[tuple[Any, Anchor]], alike: set[int]) -> set[int]:
    """A list that names each thing once, as of the vendors in a statement, has no entry for its later lines."""
    values = [values_of(entry) for entry, _ in anchored]
    if not alike or len(set(map(tuple, values))) < len(values):
        return set()
    twins: set[int] = set()
    for each, (_, anchor) in zip(values, anchored, strict=True):
        places = min(map(index.places, each), key=len, default=[])
        places = places if len(values) <= TWINS_SOUGHT else places[:TWINS_SOUGHT]
        own = index.lines[anchor.line].text
        twins.update(
            at
            for at in places
            if at in alike and index.lines[at].text != own and all(value <= index.terms[at] for value in each)
        )
    return twins if 2 * len(twins) > len(alike) and 5 * len(twins) >= len(anchored) else set()


def _is_cut_off(rows: list[int], given: set[int]) -> bool:
    """Whether the entries come in long stretches, and not in a single one that starts somewhere in the middle."""
    stretches = sum(before not in given and at in given for before, at in pairwise([-1, *rows]))
    starts_at_the_top = any(at in given for at in rows[: len(rows) // 10 + 1])
    return len(given) >= SHORTEST_STRETCH * stretches and (starts_at_the_top or stretches > 1)
