"""Quotes that were taken from one reading of a file, found again in another."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any

from ..documents.text import DocumentText
from ..spec.jsons import Row
from .quotes import Location, places

_ANCHOR = 16  # letters at each end of a quote whose middle reads differently now
_PLACES_TRIED = 200
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]{1,2000}\)")


def quote_at(document: DocumentText, place: Location) -> Row:
    """As it is stored in an item's evidence."""
    found = {"quote": document.text[place.start : place.end]} | vars(place)
    return found | {"ocr": True} if document.rests_on_ocr(place.start, place.end) else found


def in_place(document: DocumentText, proofs: Any) -> Any:
    """A cell's evidence. A quote that this text lacks keeps its words and page, and loses its position."""
    if isinstance(proofs, list):
        return [in_place(document, proof) for proof in proofs]
    if not proofs or "quote" not in proofs:
        return proofs | {"passage": in_place(document, proofs["passage"])} if proofs and "passage" in proofs else proofs
    if "start" in proofs and document.text[proofs["start"] : proofs["end"]] == proofs["quote"]:
        return proofs
    rest = {name: value for name, value in proofs.items() if name not in ("start", "end", "ocr")}
    found = list(islice(places(document, proofs["quote"]), _PLACES_TRIED)) or _by_letters(document, proofs["quote"])
    if not found:
        return rest
    page, start = proofs.get("page"), proofs.get("start", 0)
    return rest | quote_at(document, min(found, key=lambda place: (place.page != page, abs(place.start - start))))


def _by_letters(document: DocumentText, quote: str) -> list[Location]:
    """Readers differ in what they put between words, as in tables, and in the numbers and marks that they add."""
    letters, offsets = _letters(document.text)
    needle, _ = _letters.__wrapped__(quote)
    spans = [(at, at + len(needle)) for at in _occurrences(letters, needle)]
    if not spans and len(needle) >= 2 * _ANCHOR:
        ends = [at + _ANCHOR for at in _occurrences(letters, needle[-_ANCHOR:])]
        for at in _occurrences(letters, needle[:_ANCHOR]):
            near = ends[bisect_left(ends, at + len(needle) // 2) : bisect_left(ends, at + 2 * len(needle))]
            spans += [(at, min(near, key=lambda end: abs(end - at - len(needle))))] if near else []
    return [Location(offsets[first], offsets[last - 1] + 1, document.page_at(offsets[first])) for first, last in spans]


def _occurrences(text: str, needle: str) -> Iterable[int]:
    return [match.start() for match in islice(re.finditer(re.escape(needle), text), _PLACES_TRIED)] if needle else []


@lru_cache(maxsize=1)
def _letters(text: str) -> tuple[str, list[int]]:
    """Its letters and digits in their plainest form, and where each stands."""
    letters, offsets = [], []
    for match in re.finditer(r"[^\W_]", _LINK_TARGET.sub(lambda target: " " * len(target[0]), text)):
        plain = unicodedata.normalize("NFKC", match[0]).casefold()
        letters.append(plain)
        offsets += [match.start()] * len(plain)
    return "".join(letters), offsets
