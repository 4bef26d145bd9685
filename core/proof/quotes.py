"""Where a document has a quote."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from ..documents.text import DocumentText

_BLOCK = 256
_MAX_NEAR_MISSES = 1000  # keeps the search linear in a text built to match almost everywhere
_DASHES = "-‐‑‒–—―−"
_TYPOGRAPHY = (
    dict.fromkeys('‘’‚‛′`´"“”„‟«»', "'") | dict.fromkeys(_DASHES + "\xad\u200b\u2060\ufeff", "") | {"…": "..."}
)
_JOINT = re.compile(rf"(?P<soft>(?<=[^\W\d])[-‐](?=[ \t]*\n))|(?P<dash>[{_DASHES}])|(?<=\d)\s+(?=\d)")
_DASH_BEFORE = re.compile(rf"[{_DASHES}][\s\xad\u200b\u2060\ufeff]*+\Z")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"  # scripts where words run together
WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")

_LINK = re.compile(r"\[([^\[\]\n]{1,300})\]\([^()\s]{1,2000}\)")


@dataclass(frozen=True)
class Location:
    start: int
    end: int
    page: int | None
    """From 1, where the document has pages."""


def _narrow(char: str) -> str:
    """Full-width letters, digits and punctuation as their plain forms. Raised digits stay what they are."""
    return unicodedata.normalize("NFKC", char) if "\uff01" <= char <= "\uffef" else char


class _Folding(dict[int, str]):
    """A table for `str.translate` that leaves what a faithful quote cannot differ in. Case folding undoes ligatures."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = (
            "" if char.isspace() else _TYPOGRAPHY.get(char, unicodedata.normalize("NFD", _narrow(char).casefold()))
        )
        return self[code]


_FOLDING = _Folding()


def without_end_marks(text: str) -> str:
    """Models add a full stop to "Pty Ltd", and close a quote with one where its sentence goes on."""
    return text.strip().removeprefix("...").removeprefix("…").rstrip(".,;:…。 ") or text


def locate(document: DocumentText, quote: str) -> Location | None:
    return next(places(document, quote), None)


def places(document: DocumentText, quote: str, start: int = 0, end: int | None = None) -> Iterator[Location]:
    """Each place that says `quote` in whole words, whatever its spacing, case, typography, line breaks and links."""
    quote = _LINK.sub(r"\1", quote) if _LINK.search(quote) and not _LINK.search(document.text) else quote
    text = _without_link_markup(document.text) if not _LINK.search(quote) else document.text
    needle = quote.translate(_FOLDING)
    if not needle:
        return
    folded, block_starts = _fold(text)
    hidden = "".join(char for char in set(quote) if not _FOLDING[ord(char)])
    needed, allowed = _joints(quote.rstrip(hidden))
    at, misses = _folded_offset(text, block_starts, start) - 1, 0
    stop = _folded_offset(text, block_starts, len(text) if end is None else end)
    while misses < _MAX_NEAR_MISSES and (at := folded.find(needle, at + 1, stop)) >= 0:
        first, last = _offset(text, block_starts, at), _offset(text, block_starts, at + len(needle) - 1) + 1
        misses += 1
        if _splits_word(text, first) or _splits_word(text, last):
            continue
        if (0, "-") in needed and (dash := _DASH_BEFORE.search(text, max(first - _BLOCK, 0), first)):
            first = dash.start()
        has, may_have = _joints(text[first:last])
        if needed <= may_have and has <= allowed:
            misses = 0
            yield Location(first, last, document.page_at(first))


@lru_cache(maxsize=4)
def _without_link_markup(text: str) -> str:
    """With spaces in its place, so that every position stays."""
    return _LINK.sub(lambda link: f" {link[1]}".ljust(len(link[0])), text)


@lru_cache(maxsize=4)  # a document is searched once for each of its values
def _fold(text: str) -> tuple[str, list[int]]:
    blocks = [text[at : at + _BLOCK].translate(_FOLDING) for at in range(0, len(text), _BLOCK)]
    return "".join(blocks), list(accumulate(map(len, blocks), initial=0))


def _offset(text: str, block_starts: list[int], folded_offset: int) -> int:
    block = bisect_right(block_starts, folded_offset) - 1
    starts = _folded_starts(text[block * _BLOCK : (block + 1) * _BLOCK])
    return block * _BLOCK + bisect_right(starts, folded_offset - block_starts[block]) - 1


def _folded_offset(text: str, block_starts: list[int], offset: int) -> int:
    block, within = divmod(min(offset, len(text)), _BLOCK)
    return block_starts[block] + _folded_starts(text[block * _BLOCK : (block + 1) * _BLOCK])[within]


@lru_cache(maxsize=256)
def _folded_starts(block: str) -> list[int]:
    """Where each of its characters begins once it is folded, and where the last one ends."""
    return list(accumulate((len(_FOLDING[ord(char)]) for char in block), initial=0))


def _splits_word(text: str, at: int) -> bool:
    return at > 0 and at < len(text) and WORD.fullmatch(text, at - 1, at + 1) is not None


def _joints(text: str) -> tuple[set[tuple[int, str]], set[tuple[int, str]]]:
    """Where folding hid a dash, or a space between digits: those that count, and also hyphens that end a line."""
    certain, possible = set(), set()
    position = done = 0
    for match in _JOINT.finditer(text):
        position += len(text[done : match.start()].translate(_FOLDING))
        done = match.start()
        (possible if match["soft"] else certain).add((position, "-" if match.lastgroup else " "))
    return certain, certain | possible
