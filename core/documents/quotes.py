"""Evidence: whether a quote is really in its document, and whether it says the value."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

from .spellings import DATE_FORMS, matched_date, parse_number
from .text import Document

_BLOCK = 256
_MAX_NEAR_MISSES = 1000  # keeps the search linear in a text built to match almost everywhere
_DASHES = "-‐‑‒–—―−"
_TYPOGRAPHY = (
    dict.fromkeys('‘’‚‛′`´"“”„‟«»', "'") | dict.fromkeys(_DASHES + "\xad\u200b\u2060\ufeff", "") | {"…": "..."}
)
_JOINT = re.compile(rf"(?P<soft>(?<=[^\W\d])[-‐](?=[ \t]*\n))|(?P<dash>[{_DASHES}])|(?<=\d)\s+(?=\d)")
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"  # scripts where words run together
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_NUMBER_WORDS |= {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80}
_NUMBER_WORDS |= {"ninety": 90}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SUFFIXES = _SCALES | {
    "k": 1e3,
    "m": 1e6,
    "mm": 1e6,
    "bn": 1e9,
    "b": 1e9,
    "万": 1e4,
    "亿": 1e8,
    "%": 0.01,
    "percent": 0.01,
}
_FIGURE = re.compile(
    r"(?P<sign>(?<![\w%])[-−(][$€£]?)?(?P<digits>\d{1,3}(?:[ '’]\d{3}\b)+(?:[.,]\d+)?|(?:(?<![\w.])\.)?\d+(?:[.,]\d+)*)"
    r" ?(?P<suffix>[a-z]+|[%万亿])?"
)
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
_DAYS = list[str](f"{_ORDINALS} fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split())
_DAYS += [f"twenty {day}" for day in _DAYS[:9]] + ["thirtieth", "thirty first"]
_ORDINAL_ENDING = r"(?<=\d) ?(?:s ?t|n ?d|r ?d|t ?h)\b"  # a superscript often comes out as "15t h"
_DAY_IN_WORDS = re.compile(rf"\b(?:{'|'.join(_DAYS).replace(' ', '[- ]')})\b")


@dataclass(frozen=True)
class Location:
    start: int
    end: int
    page: int | None
    """From 1, where the document has pages."""


class _Folding(dict[int, str]):
    """A table for `str.translate` that leaves what a faithful quote cannot differ in. Case folding undoes ligatures."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        self[code] = "" if char.isspace() else _TYPOGRAPHY.get(char, unicodedata.normalize("NFD", char.casefold()))
        return self[code]


_FOLDING = _Folding()


def locate(document: Document, quote: str) -> Location | None:
    """The first place that says `quote` in whole words, whatever its spacing, case, typography and line breaks."""
    text, needle = document.text, quote.translate(_FOLDING)
    if not needle:
        return None
    folded, block_starts = _fold(text)
    needed, allowed = _joints(quote.strip().rstrip(_DASHES))
    at = -1
    for _ in range(_MAX_NEAR_MISSES):
        if (at := folded.find(needle, at + 1)) < 0:
            break
        start, end = _offset(text, block_starts, at), _offset(text, block_starts, at + len(needle) - 1) + 1
        if _splits_word(text, start) or _splits_word(text, end):
            continue
        if (0, "-") in needed:
            start = max(0, start - 1 - (text[start - 1] == " "))
        has, may_have = _joints(text[start:end])
        if needed <= may_have and has <= allowed:
            return Location(start, end, bisect_right(document.page_starts, start) or None)
    return None


@lru_cache(maxsize=4)  # a document is searched once for each of its values
def _fold(text: str) -> tuple[str, list[int]]:
    blocks = [text[at : at + _BLOCK].translate(_FOLDING) for at in range(0, len(text), _BLOCK)]
    return "".join(blocks), list(accumulate(map(len, blocks), initial=0))


def _offset(text: str, block_starts: list[int], folded_offset: int) -> int:
    block = bisect_right(block_starts, folded_offset) - 1
    lengths = (len(_FOLDING[ord(char)]) for char in text[block * _BLOCK : (block + 1) * _BLOCK])
    return block * _BLOCK + bisect_right(list(accumulate(lengths)), folded_offset - block_starts[block])


def _splits_word(text: str, at: int) -> bool:
    return at > 0 and at < len(text) and _WORD.fullmatch(text, at - 1, at + 1) is not None


def _joints(text: str) -> tuple[set[tuple[int, str]], set[tuple[int, str]]]:
    """Where folding hid a dash, or a space between digits: those that count, and also hyphens that end a line."""
    certain, possible = set(), set()
    position = done = 0
    for match in _JOINT.finditer(text):
        position += len(text[done : match.start()].translate(_FOLDING))
        done = match.start()
        (possible if match["soft"] else certain).add((position, "-" if match.lastgroup else " "))
    return certain, certain | possible


def supports(quote: str, value: Any, kind: str) -> bool:
    """Whether the quote states the value. A kind that no words spell out, such as a boolean, cannot be contradicted."""
    quote = _plain(quote)
    match kind:
        case "string":
            wanted = set(_words(str(value)))
            return (
                wanted <= {*_words(quote), *_words(re.sub(r"[-‐] |\.", "", quote))} if wanted else str(value) in quote
            )
        case "integer" | "number":
            return isinstance(value, int | float) and any(
                math.isclose(value, n, rel_tol=1e-15) for n in _numbers(quote)
            )
        case "date":
            return str(value)[:10] in dates_in(quote)
        case "list" | "object":
            elements = value.values() if isinstance(value, dict) else value
            return all(_supports_element(quote, element) for element in elements)
    return True


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _supports_element(quote: str, element: Any) -> bool:
    if isinstance(element, str):
        return supports(quote, element, "string") or supports(quote, element, "date")
    return supports(
        quote, element, {int: "number", float: "number", list: "list", dict: "object"}.get(type(element), "")
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("\xad", ""))


def _numbers(quote: str) -> Iterator[float]:
    for match in _FIGURE.finditer(quote):
        sign = match["sign"] or "+"
        signs = (1, -1) if sign[0] == "(" else (1,) if sign == "+" else (-1,)  # "thirty (30) days", or a loss
        for digits in {match["digits"], *match["digits"].split()}:  # "5 100" may be two cells of a table
            for mark in (".", ","):
                if (number := parse_number(re.sub(r"^0+(?=\d)", "", digits), mark)) is not None:
                    yield from (s * number * scale for s in signs for scale in (1, _SUFFIXES.get(match["suffix"], 1)))
    total, group = 0, None
    for word in [*re.findall(r"\w+|[.;:]", quote), "."]:
        if word in _NUMBER_WORDS:
            if group is not None and group % (10 if _NUMBER_WORDS[word] < 10 else 100):  # "two and three" is not five
                yield total + group
                total, group = 0, 0
            group = (group or 0) + _NUMBER_WORDS[word]
        elif word == "hundred":
            group = (group or 1) % 100 * 100
        elif word in _SCALES and group:
            total, group = total + group * _SCALES[word], 0
        elif group is not None and not (word == "and" and group % 100 == 0):
            yield total + group
            total, group = 0, None


def dates_in(quote: str) -> set[str]:
    """Every date that the text can be read to state, as ISO. 01/02/2024 gives two."""
    quote = _plain(quote)
    quote = _DAY_IN_WORDS.sub(lambda match: str(_DAYS.index(match[0].replace("-", " ")) + 1), quote)
    quote = re.sub(rf"(?:\b\d\d? )?\((\d\d?){_ORDINAL_ENDING}\)", r"\1", quote)  # "first (1st) day"
    quote = re.sub(_ORDINAL_ENDING, "", quote)
    quote = re.sub(r"\b(\d\d?) \(\1\)(?= day)", r"\1", quote)  # "1st (first) day"
    quote = re.sub(r"(?: ?(?:--+|_+))+ ?", " ", quote)  # the line of a blank that was filled in
    matches = (match for form in DATE_FORMS for match in form.finditer(quote))
    moments = (matched_date(match, order) for match in matches for order in ("dmy", "mdy"))
    return {moment.date().isoformat() for moment in moments if moment}
