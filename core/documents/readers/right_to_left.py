"""Arabic and Hebrew in a PDF, which keeps letters as they are seen and not as they are read.

PDFium turns some runs of a line round and leaves others. So such a line is first put in order from left to right, by
the places of its letters, and is turned once its cells are known.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from .pieces import Bounds, PlacedText

if TYPE_CHECKING:
    from pypdfium2 import PdfTextPage

_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3\u0710-\u07b1\ufb1d-\ufdfb\ufe70-\ufefc]")
_WORD_GAP = 0.19  # of a line's height
_ALEFS = "\u0622\u0623\u0625\u0627"
_BRACKETS = {each: pair for pair in ("()", "[]", "{}", "«»") for each in pair}
# A line is matched as a string of kinds: Right-to-left letter, Left-to-right letter, Number, Separator, currency.
_KINDS = {"R": "R", "AL": "R", "L": "L", "EN": "N", "AN": "N", "ES": "S", "CS": "S", "ET": "$"}
_NUMBER = r"(?:(?<![^ R])-)?\$?N+(?:[-S]N+)*[$%]?"
_LEFT_TO_RIGHT = re.compile(rf"(?=[^R]*L)\$?[LN](?:[^R]*[LN][$%]?)?|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")


class Glyph(NamedTuple):
    place: int  # its index among PDFium's characters
    code: int
    bounds: Bounds


_SPACE = Glyph(-1, 0x20, (0, 0, 0, 0))


def in_seen_order(text: "PdfTextPage", glyphs: Iterable[Glyph]) -> Iterable[Glyph]:
    """As PDFium has them, but from left to right in a line with such letters."""
    if not _LETTER.search(text.get_text_range()):
        return glyphs
    return (glyph for line in _lines(glyphs) for glyph in _from_the_left(text, line))


def _lines(glyphs: Iterable[Glyph]) -> Iterator[list[Glyph]]:
    line: list[Glyph] = []
    low, high = -math.inf, math.inf
    for glyph in glyphs:
        _, bottom, _, top = glyph.bounds
        if not chr(glyph.code).isspace() and not unicodedata.combining(chr(glyph.code)):
            if min(high, top) - max(low, bottom) < min(high - low, top - bottom) / 3:
                yield line
                line, low, high = [], bottom, top
            elif high - low == math.inf or top - bottom > high - low:
                low, high = bottom, top
        line.append(glyph)
    yield line


def _from_the_left(text: "PdfTextPage", line: list[Glyph]) -> Iterator[Glyph]:
    from pypdfium2 import raw

    if not any(_LETTER.match(chr(glyph.code)) for glyph in line):
        yield from line
        return
    # The spaces that PDFium adds stand anywhere.
    drawn = [glyph for glyph in line if raw.FPDFText_IsGenerated(text.raw, glyph.place) != 1]
    drawn = [glyph for glyph in drawn if not chr(glyph.code).isspace() or glyph.bounds[2] > glyph.bounds[0]]
    low, high = min(glyph.bounds[1] for glyph in drawn), max(glyph.bounds[3] for glyph in drawn)
    reach = math.inf
    # Both letters of a ligature may have one box, and then its alef is on the left.
    for glyph in sorted(drawn, key=lambda glyph: (glyph.bounds[0] + glyph.bounds[2], chr(glyph.code) not in _ALEFS)):
        left, _, right, _ = glyph.bounds
        if left - reach > _WORD_GAP * (high - low):
            yield _SPACE
        reach = right if reach == math.inf else max(reach, right)
        # The box of a shaped letter is only as high as its ink. A digit keeps its own, since it may be a raised mark.
        yield glyph if chr(glyph.code).isdigit() else glyph._replace(bounds=(left, low, right, high))
    yield _SPACE


def as_read(drawn: list[PlacedText], added: list[PlacedText]) -> tuple[list[PlacedText], list[PlacedText]]:
    """With letters in the order of reading. A page that is read from the right is mirrored, to be laid out as any."""
    if not any(_LETTER.search(piece.text) for piece in drawn):
        return drawn, added
    kinds = "".join(_kinds(piece.text) for piece in drawn)
    if kinds.count("R") < kinds.count("L"):
        return [_turned(piece, is_mirrored=False) for piece in drawn], added
    lines: list[list[PlacedText]] = []
    for piece in drawn:
        if lines and lines[-1][-1].is_level_with(piece):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    from_the_right = (piece for line in lines for piece in sorted(line, key=lambda piece: -piece.right))
    return [_mirrored(_turned(piece, is_mirrored=True)) for piece in from_the_right], list(map(_mirrored, added))


def _mirrored(piece: PlacedText) -> PlacedText:
    gaps = tuple(sorted((at, -right, -left) for at, left, right in piece.gaps))
    return replace(piece, left=-piece.right, right=-piece.left, gaps=gaps)


def _kinds(text: str) -> str:
    return "".join(char if char in " -%" else _KINDS.get(unicodedata.bidirectional(char), "?") for char in text)


def _turned(piece: PlacedText, *, is_mirrored: bool) -> PlacedText:
    kinds = _kinds(piece.text)
    letters = re.sub("[^RL]", "", kinds)
    if not letters:
        is_from_right = is_mirrored
    elif letters[0] == letters[-1]:
        is_from_right = letters[0] == "R" or letters.count("R") > letters.count("L")
    else:
        is_from_right = is_mirrored or letters.count("R") > letters.count("L")
    order = list(range(len(kinds)))
    if is_from_right:
        for at, _, _ in piece.gaps:  # what stands on both sides of a wide gap may be two cells
            if kinds[at - 1 : at + 2] != "L L":
                kinds = f"{kinds[:at]}R{kinds[at + 1 :]}"
        order = _from_the_right(kinds, 0, len(kinds))
    else:
        for run in _RIGHT_TO_LEFT.finditer(kinds):
            order[run.start() : run.end()] = _from_the_right(kinds, *run.span())
    text = "".join(piece.text[at] for at in order)
    # A gap can still cut the text if one side of it is read whole before the other.
    moved = ((order.index(at), at, left, right) for at, left, right in piece.gaps)
    gaps = tuple(
        (now, left, right)
        for now, at, left, right in moved
        if sorted(order[:now]) == list(range(at + 1, len(order)) if is_mirrored else range(at))
    )
    return replace(piece, text=_with_brackets_paired(text) if "R" in letters else text, gaps=gaps)


def _from_the_right(kinds: str, start: int, end: int) -> list[int]:
    """Numbers and Latin words within it still run from the left."""
    order = list(range(start, end))
    for run in _LEFT_TO_RIGHT.finditer(kinds[start:end]):
        order[run.start() : run.end()] = reversed(order[run.start() : run.end()])
    return order[::-1]


def _with_brackets_paired(text: str) -> str:
    """Some programs save a bracket as it looks, and some as it is meant. The spaces around it tell which it is."""
    chars, open_pairs = list(text), set[str]()
    for at, char in enumerate(text):
        if pair := _BRACKETS.get(char):
            is_free_before = not text[at - 1 : at].strip()
            is_free_after = not text[at + 1 : at + 2].strip(" .,:;،؛")
            opens = is_free_before if is_free_before != is_free_after else pair not in open_pairs
            chars[at] = pair[0] if opens else pair[1]
            open_pairs = open_pairs | {pair} if opens else open_pairs - {pair}
    return "".join(chars)
