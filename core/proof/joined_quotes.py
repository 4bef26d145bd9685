"""A quote in which a model has joined passages that stand apart in the document."""

import re

from ..documents.text import DocumentText
from .quotes import WORD, Location, places, without_end_marks
from .relevance import SENTENCE_END

REACH = 1000  # characters, on each side of its longest piece
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")


def pieces_of(quote: str) -> list[str]:
    pieces = (piece for part in _ELLIPSIS.split(quote) for piece in SENTENCE_END.split(part))
    return [without_end_marks(piece) for piece in pieces if WORD.search(piece)]


def span_of(document: DocumentText, pieces: list[str], start: int, end: int) -> Location | None:
    """The stretch that holds them all, if they stand near each other."""
    longest, *others = sorted(pieces, key=len, reverse=True)
    if (anchor := next(places(document, longest, start, end), None)) is None:
        return None
    found = [anchor]
    for piece in others:
        near = places(document, piece, max(anchor.start - REACH, start), min(anchor.end + REACH, end))
        if (nearest := min(near, key=lambda place: abs(place.start - anchor.start), default=None)) is None:
            return None
        found.append(nearest)
    first = min(place.start for place in found)
    return Location(first, max(place.end for place in found), document.page_at(first))
