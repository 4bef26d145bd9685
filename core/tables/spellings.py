"""How people write numbers and dates. Each function gives None for text that is not one."""

import math
import re
from datetime import datetime
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]

POSIX_YEAR = 1969  # the first of the hundred years that two digits stand for
CURRENCY = re.compile(r"(?:US|R|A|C)?[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD")
_EXACT_DIGITS = 15  # what a float, and so a spreadsheet, can hold
_SIGNS = str.maketrans("−–０１２３４５６７８９．，\u202f\u2009\xa0’", "--0123456789.,   '")


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{group} '])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}" if group == "," else "(?!)"
    whole = rf"(?P<whole>0|[1-9]\d*|{thousands}|{lakhs})?"
    return re.compile(rf"{whole}(?:[{decimal}](?P<fraction>\d+))?(?:[eE](?P<power>[-+]?\d{{1,3}}))?", re.ASCII)


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {mark: re.compile(rf"-?(?:0|[1-9][0-9]{{0,14}})[{mark}][0-9]+") for mark in _NUMBERS}
_CODE = re.compile(r"\+[\d ]{7,}|\d+[eE]\d+")  # telephone and part numbers

_MONTH_NAMES = (
    "january jan januar janvier enero",
    "february feb februar février febrero",
    "march mar märz mär mars marzo",
    "april apr avril abril",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet julio",
    "august aug août agosto",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre diciembre",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(sorted(MONTHS, key=len, reverse=True))})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NO_VERSION = r"(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)"  # such as 3.11.12
_TIME = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"\s?(?P<half>[ap]m)? ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
DATE_FORMS = tuple(
    re.compile(rf"(?<!\d){form}{_TIME}(?!\d)", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"{_NO_VERSION}(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}(?: day)?(?: of| de)?[-/ ]?{_MONTH}(?: de|,? in the year| ?,)?[-/ ]?{_YEAR}",
        rf"\b{_MONTH}(?: the)?[-/ ]?{_DAY}(?: ?, ?|[-/ ]){_YEAR}",
        r"(?P<year>\d{4}) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일]",
    )
)


def parse_number(text: str, decimal: DecimalMark) -> int | float | None:
    """Reads signs, thousands, currency and percent. `00123` and more than 15 digits are identifiers, not numbers."""
    if text.isascii() and text.isdigit():
        return int(text) if len(text) <= _EXACT_DIGITS and (text[0] != "0" or text == "0") else None
    if _PLAIN[decimal].fullmatch(text):  # a short cut for most cells
        return _whole_if_exact(float(text.replace(",", ".")))
    if _CODE.fullmatch(text):
        return None
    text, sign = CURRENCY.sub("", text.translate(_SIGNS), count=1).strip(), 1
    if text.startswith("(") and text.endswith(")"):
        text, sign = text[1:-1], -1
    elif text.startswith(("-", "+")):
        text, sign = text[1:], -1 if text[0] == "-" else 1
    elif text.endswith("-"):
        text, sign = text[:-1], -1
    match = _NUMBERS[decimal].fullmatch(text.removesuffix("%").strip())
    if not match or not (match["whole"] or match["fraction"]):
        return None
    whole = re.sub(r"\D", "", match["whole"] or "0")
    power = int(match["power"] or 0) - 2 * text.endswith("%")
    value = sign * float(f"{whole}.{match['fraction'] or 0}e{power}")
    if len(whole) > _EXACT_DIGITS or not math.isfinite(value):
        return None
    return _whole_if_exact(value)


def _whole_if_exact(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < 10**_EXACT_DIGITS else value


def parse_date(text: str, order: DateOrder, earliest_year: int = POSIX_YEAR) -> datetime | None:
    for form in DATE_FORMS:
        if match := form.fullmatch(text):
            return matched_date(match, order, earliest_year)
    return None


def matched_date(match: re.Match[str], order: DateOrder, earliest_year: int = POSIX_YEAR) -> datetime | None:
    """The moment in a match of one of `DATE_FORMS`."""
    part = match.groupdict("")
    if "a" in part:
        part["day"], part["month"] = (part["a"], part["b"]) if order == "dmy" else (part["b"], part["a"])
    year, hour = int(part["year"]), int(part["hour"] or 0)
    if len(part["year"]) == 2:
        year = earliest_year + (year - earliest_year) % 100
    if part["half"]:
        hour = hour % 12 + (12 if part["half"].lower() == "pm" else 0)
    try:
        month = MONTHS.get(part["month"].lower()) or int(part["month"])
        clock = f"{hour:02}:{part['minute'] or '00'}:{part['second'] or '00'}.{part['fraction'] or 0}"
        zone = part["zone"].upper().replace("UTC", "Z")
        return datetime.fromisoformat(f"{year:04}-{month:02}-{int(part['day']):02}T{clock}{zone}")
    except ValueError:
        return None
