"""The words and figures of a line or a value, in a form in which their spellings no longer differ."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from ..tables.spellings import DATE_FORMS, matched_date

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_FIGURE = re.compile(r"\d+(?:[.,'’]\d+)*")
_SPACED_FIGURE = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_MARK = re.compile(r"[.,'’ ]")


def _readings(figure: str) -> list[str]:
    """With its last mark as the decimal point and, where it can be one, as a mark of thousands."""
    *groups, last = _MARK.split(figure)
    if not groups:
        return [last.lstrip("0") or "0"]
    whole = "".join(groups).lstrip("0") or "0"
    decimal = f"{whole}.{last}".rstrip("0").removesuffix(".")
    return [decimal, whole + last] if len(last) == 3 else [decimal]


def terms_of_line(text: str, *, dates: bool) -> set[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    figures = _FIGURE.findall(text) + _SPACED_FIGURE.findall(text)
    figures += [piece for figure in figures if "," in figure for piece in figure.split(",")]  # as in a CSV file
    found = {*_WORD.findall(text), *(reading for figure in figures for reading in _readings(figure))}
    for match in (match for form in DATE_FORMS for match in form.finditer(text)) if dates and figures else ():
        moments = (matched_date(match, "dmy"), matched_date(match, "mdy"))
        found.update(moment.date().isoformat() for moment in moments if moment)
    return found


def plain_values(entry: Any) -> list[str | int | float]:
    """Those that a document can spell out."""
    if isinstance(entry, dict | list):
        return [
            value for part in (entry.values() if isinstance(entry, dict) else entry) for value in plain_values(part)
        ]
    return [] if entry is None or entry == "" or isinstance(entry, bool) else [entry]


def terms_of_value(value: str | float) -> frozenset[str]:
    text = value if isinstance(value, str) else format(Decimal(str(value)), "f")
    if ISO_DATE.fullmatch(text):
        return frozenset([text])
    text = unicodedata.normalize("NFKC", text).casefold()
    return frozenset([*_WORD.findall(text), *(_readings(figure)[0] for figure in _FIGURE.findall(text))])
