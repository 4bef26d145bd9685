"""Whether a passage plainly states a value. Code only ever confirms: where another reading is likely, it says no."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..documents.text import DocumentText
from ..spec.job import OutputField
from ..tables.spellings import CURRENCY, DATE_FORMS, DateOrder, matched_date, parse_number
from .quotes import Location, places, without_end_marks
from .sources import without_covers
from .table_headers import header_above

AROUND = 200
HEADING_REACH = 3000
_CLOSE_BEHIND = 15  # characters

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} seventeen eighteen nineteen".split())}
_NUMBER_WORDS |= dict(
    zip(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], range(20, 100, 10), strict=True)
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_A_WORD = "|".join([*_NUMBER_WORDS, "hundred", *_SCALES])
_IN_WORDS = rf"\b(?:{'|'.join(_NUMBER_WORDS)})\b(?:[\s-]+(?:{_A_WORD})\b|(?<=[dn])\s+and(?=\s+(?:{_A_WORD})\b))*"
_DIGITS = r"(?:(?<![\w.])\.)?\d+(?:[.,'’]\d+|[ \xa0\u202f]\d{3}(?!\d))*"
_FIGURE = re.compile(rf"(?P<words>{_IN_WORDS})(?:\s*\((?P<again>{_DIGITS})\))?|(?P<digits>{_DIGITS})", re.IGNORECASE)
_MONEY = rf"(?:(?:{CURRENCY.pattern}) ?)?"
_BEFORE = re.compile(rf"(?:^|[\s:=|\"“]){_MONEY}(?P<minus>[-−–])?{_MONEY}\Z")
_AFTER = re.compile(rf"\s?(?P<scale>{'|'.join(_SCALES)})?(?P<gap>\s*)(?P<next>[^\W\d]+|\S)?(?P<then>.?)", re.IGNORECASE)
# These make the figure before them another one, also from the next line.
_GOES_ON = re.compile(
    rf"\s*(?:(?:{'|'.join(_SCALES)})\b|[¼-¾⅐-⅞]|\d\d?/\d\d?(?![\d/])|and\s+(?:a|one)[\s-]+(?:half|third|quarter)\b)",
    re.IGNORECASE,
)
_PERIODS = ("hour", "day", "week", "month", "quarter", "year")
# After any other word a figure may mean more than it says, as in "2,5 Mio." or "3 lakh".
_HARMLESS = {"a", "an", "and", "as", "at", "by", "each", "for", "from", "in", "is", "of", "on", "or", "per", "plus"}
_HARMLESS |= {"shall", "to", "was", "will", "with", "payable", "due", "percent", "dollar", "euro", "pound", *_PERIODS}
_SCALED = re.compile(r"(?i)\bin (?:\S+ )?(?:thousands|millions|billions|cents|pence)\b|[$€£(]\s?['’]?000s?\b|[$€£]m\b")

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
_DAYS = list[str](f"{_ORDINALS} fifteenth sixteenth seventeenth eighteenth nineteenth twentieth".split())
_DAYS += [f"twenty {day}" for day in _DAYS[:9]] + ["thirtieth", "thirty first"]
_ORDINAL_ENDING = r"(?<=\d) ?(?:s ?t|n ?d|r ?d|t ?h)\b"  # a superscript often comes out as "15t h"
_DAY_IN_WORDS = re.compile(rf"\b(?:{'|'.join(_DAYS).replace(' ', '[- ]')})\b")
_ALL_FIGURES = re.compile(r"(?<![\d.])(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")


def confirms(document: DocumentText, place: Location, value: Any, field: OutputField) -> bool:
    """For a list, `value` is one entry. A choice or a truth value is a judgement, which no words spell out."""
    if field.fields:
        wanted = [inner for inner in field.fields if value[inner.name] is not None and inner.evidence is not False]
        return all(
            confirms(document, place, entry, inner)
            for inner in wanted
            for entry in (value[inner.name] if inner.type == "list" else [value[inner.name]])
        )
    if field.choices or field.type == "boolean":
        return False
    if field.type in ("integer", "number"):
        return _states_number(document.text, place, value, f"{field.name} {field.description or ''}".lower())
    if field.type == "date":
        return _states_date(document.text, place, value)
    found = places(document, without_end_marks(str(value)), place.start, place.end)
    return any(_stands_alone(document.text, each) for each in found)


def _stands_alone(text: str, place: Location) -> bool:
    """It is no piece of an id, a figure or a word such as "non-exclusive"."""
    before, after = text[max(place.start - 2, 0) : place.start + 1], text[place.end - 1 : place.end + 2]
    joined = r"\w[-‐/_@]\w|\d[.,:]\d"
    return not (re.fullmatch(joined, before) or re.fullmatch(joined, after))


def _figures(text: str, place: Location) -> Iterator[re.Match[str]]:
    """Whole, also where the quote has only a piece of one."""
    for match in _FIGURE.finditer(text, max(place.start - AROUND, 0), place.end + AROUND):
        if match.start() < place.end and match.end() > place.start:
            yield match


def _states_number(text: str, place: Location, value: float, asked: str) -> bool:
    figures = list(_figures(text, place))
    if not figures or abs(value) > sys.float_info.max or _SCALED.search(asked) or scale_heading(text, place):
        return False
    return all(any(math.isclose(value, n, rel_tol=1e-12) for n in _meanings(text, each, asked)) for each in figures)


def _meanings(text: str, figure: re.Match[str], asked: str) -> list[float]:
    """Nothing, unless all around the figure is plain."""
    number = _in_words(figure["words"]) if figure["words"] else _in_digits(text, figure["digits"])
    lead = text[max(figure.start() - 12, 0) : figure.start()]
    before, after = _BEFORE.search(lead), _AFTER.match(text, figure.end())
    if number is None or before is None or after is None or re.search(rf"[-−–] {_MONEY}\Z", lead):
        return []
    if figure["again"] and _in_digits(text, figure["again"]) != number:
        return []
    if not _ends_plainly(text, after):
        return []
    unit = (after["next"] or "").lower().removesuffix("s")
    if unit in _PERIODS and unit not in asked and any(period in asked for period in _PERIODS):
        return []
    number *= _SCALES.get((after["scale"] or "").lower(), 1) * (-1 if before["minus"] else 1)
    return [number, number / 100] if unit in ("%", "percent") else [number]


def _ends_plainly(text: str, after: re.Match[str]) -> bool:
    """Whether what follows a figure and its scale leaves it as it is."""
    if _GOES_ON.match(text, after.start("gap")):
        return False
    word = after["next"]
    if not word or "\n" in text[after.start() : after.end("gap")]:
        return True
    if word.isalpha():
        return bool({word.lower(), word.lower().removesuffix("s")} & _HARMLESS or CURRENCY.fullmatch(word))
    return word not in "-−–/)" and not (word == ":" and after["then"].isdigit())


def _in_digits(text: str, digits: str) -> float | None:
    """`1,234` is over a thousand unless the document has decimal commas, and `1.234` only if it has."""
    with_point, with_comma = parse_number(digits, "."), parse_number(digits, ",")
    if with_point is None or with_comma is None or with_point == with_comma:
        return with_comma if with_point is None else with_point
    if _has_decimal_commas(text):
        return with_comma if "." in digits else None
    return with_point if "," in digits else None


@lru_cache(maxsize=4)
def _has_decimal_commas(text: str) -> bool:
    return re.search(r"(?<![\d,])\d+,\d\d?(?![\d,.]\d|\d)", text) is not None


def _in_words(words: str) -> float | None:
    total = group = 0
    for word in re.findall(_A_WORD.replace("|", r"\b|") + r"\b", words.lower()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        elif group % (10 if _NUMBER_WORDS[word] < 10 else 100):
            return None  # "two three" is not five
        else:
            group += _NUMBER_WORDS[word]
    return total + group


def scale_heading(text: str, place: Location) -> str | None:
    """The line above a figure that says in which unit a table counts."""
    found = list(_SCALED.finditer(text, max(place.start - HEADING_REACH, 0), place.end))
    return text[max(found[-1].start() - 40, 0) : found[-1].end() + 40] if found else None


def _states_date(text: str, place: Location, value: str) -> bool:
    start = re.search(r"\S{0,12}\Z", text[max(place.start - 12, 0) : place.start])
    end = re.match(r"\S{0,12}", text[place.end : place.end + 12])
    rest = _plain_dates((start[0] if start else "") + text[place.start : place.end] + (end[0] if end else ""))
    stated: set[str | None] = set()
    for form in DATE_FORMS:
        for match in form.finditer(rest):
            order = date_order(text)
            orders: list[DateOrder] = [order] if order else ["dmy", "mdy"]
            moments = filter(None, (matched_date(match, each) for each in orders))
            stated |= {moment.date().isoformat() if len(match["year"]) == 4 else None for moment in moments}
        rest = form.sub("\0", rest)
    # A figure before a date or close behind it may move it, as in "30 days after", or "12 to 14 May".
    moving = [figure for figure in _FIGURE.finditer(rest) if figure.start() < rest.rfind("\0") + _CLOSE_BEHIND]
    return stated == {value} and not moving


def _plain_dates(passage: str) -> str:
    passage = " ".join(unicodedata.normalize("NFKC", passage).casefold().split())
    passage = _DAY_IN_WORDS.sub(lambda match: str(_DAYS.index(match[0].replace("-", " ")) + 1), passage)
    passage = re.sub(rf"(?:\b\d\d? )?\((\d\d?){_ORDINAL_ENDING}\)", r"\1", passage)  # "first (1st) day"
    passage = re.sub(_ORDINAL_ENDING, "", passage)
    passage = re.sub(r"\b(\d\d?) \(\1\)(?= day)", r"\1", passage)  # "1st (first) day"
    return re.sub(r"(?: ?(?:--+|_+))+ ?", " ", passage)  # the line of a blank that was filled in


@lru_cache(maxsize=4)
def date_order(text: str) -> DateOrder | None:
    """The order that the document's own dates show, if they all show the same."""
    pairs = [(int(first), int(second)) for first, _, second in _ALL_FIGURES.findall(text)]
    day_first, month_first = any(a > 12 >= b for a, b in pairs), any(b > 12 >= a for a, b in pairs)
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def where_stated(document: DocumentText, value: object, field: OutputField, start: int, end: int) -> Iterator[Location]:
    """For a value whose quote is false: the places that have the value itself."""
    text = document.text
    if field.type == "date":
        spans = (match.span() for form in DATE_FORMS for match in form.finditer(text, start, end))
    elif field.type in ("integer", "number"):
        spans = (match.span() for match in _FIGURE.finditer(text, start, end))
    elif isinstance(value, str):
        spans = ((found.start, found.end) for found in places(document, without_end_marks(value), start, end))
    else:
        return
    bare = field.model_copy(update={"choices": None})
    for first, last in spans:
        place = Location(first, last, document.page_at(first))
        if confirms(document, place, value, bare):
            yield place


def passage(document: DocumentText, place: Location) -> str:
    """The quote between « and » with the words around it, after what the rest of the document says on reading it."""
    text = document.text
    before, after = text[max(place.start - AROUND, 0) : place.start], text[place.end : place.end + AROUND]
    quote, heading, order = text[place.start : place.end], scale_heading(text, place), date_order(text)
    header = header_above(text, place.start)
    remarks = [
        header and header not in before and "|" not in quote and f"(Its column is headed: {header})",
        heading and heading not in before + quote + after and f"(Further up it says: {heading})",
        order
        and _ALL_FIGURES.search(quote)
        and f"(Its other dates have the {'day' if order == 'dmy' else 'month'} first.)",
    ]
    return "\n".join([*(remark for remark in remarks if remark), without_covers(f"{before}«{quote}»{after}")])
