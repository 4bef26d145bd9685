"""The type of a column: every way of reading it is tried on every cell, and those that read them all remain.

Where two remain that give different values, the rest of the table decides, or else the user is asked.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import repeat
from typing import Any

from ..spec.errors import Unreadable
from .grids import NO_SEPARATOR, Cell
from .spellings import CURRENCY, DateOrder, DecimalMark, parse_date, parse_number

# These mean "no value" among numbers, dates and booleans. Among text they are text: NA is also Namibia.
_MISSING = re.compile(r"|[-–—]|n/?a|n\.a\.|nan|null|none|\\N|#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)", re.I)
_READINGS: dict[str, Callable[[Cell], Any]] = {
    "boolean": lambda cell: {"true": True, "false": False}.get(str(cell).lower()),
    ".": lambda cell: parse_number(cell, ".") if isinstance(cell, str) else cell,
    ",": lambda cell: parse_number(cell, ",") if isinstance(cell, str) else cell,
    "dmy": lambda cell: parse_date(str(cell), "dmy"),
    "mdy": lambda cell: parse_date(str(cell), "mdy"),
}
_RIVAL = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}
# Cells as programs write them, one on each line. A batch that has no others is read without a call for each.
_WHOLE = "-?(?:0|[1-9][0-9]{0,13})"
_INTEGERS = re.compile(rf"(?:{_WHOLE}\n)*+")
_DECIMALS = {mark: re.compile(rf"(?:{_WHOLE}(?:[{mark}][0-9]+)?\n)*+") for mark in ".,"}
_ISO_MOMENTS = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z|[-+]\d\d:\d\d)?)?\n)*+", re.ASCII)


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and _MISSING.fullmatch(cell) is not None


def numbers_in(cell: Cell) -> list[float]:
    return [number for mark in ".," if (number := _READINGS[mark](cell)) is not None]


def is_typed(cell: Cell) -> bool:
    return any(read(cell) is not None for read in _READINGS.values())


class Column:
    def __init__(self, name: str, date_order: DateOrder | None, decimal: DecimalMark | None) -> None:
        self.name = name
        self.is_blank = True
        self.readings = [key for key in _READINGS if _RIVAL.get(key, "") not in (date_order, decimal)]
        self.sums = {".": 0.0, ",": 0.0}
        self._doubt: tuple[int, Cell] | None = None
        self._has_values = self._has_times = False
        self._with_fractions: set[str] = set()
        self._currencies: set[str] = set()

    def observe(self, cells: Sequence[Cell], lines: Sequence[int]) -> None:
        self.is_blank = self.is_blank and not any(cells)
        if not self.readings or not (distinct := _distinct_values(cells)):
            return
        self._has_values = True
        whole = _are_all(_INTEGERS, distinct) and dict(zip(distinct, map(int, distinct), strict=True))
        read: dict[str, dict[Any, Any]] = {
            key: values for key in self.readings if (values := (key in _DECIMALS and whole) or _read_all(key, distinct))
        }
        for mark in (marks := read.keys() & self.sums.keys()):
            self.sums[mark] += sum(map(read[mark].get, cells, repeat(0)))
        if marks and (words := " ".join(map(str, distinct))).strip("0123456789.,- "):
            self._currencies.update(CURRENCY.findall(words))
        self.readings = list(read) if len(self._currencies) < 2 else []
        if len(read) == 2 and not self._doubt:
            one, other = read.values()
            if one is not other and one != other:
                differing = next(cell for cell in distinct if one[cell] != other[cell])
                self._doubt = lines[cells.index(differing)], differing
        for key, values in read.items():
            if float in map(type, values.values()):
                self._with_fractions.add(key)
            elif key in ("dmy", "mdy"):
                self._has_times |= any(value.tzinfo or value.time() != time() for value in values.values())

    def settle(self, file: str, proven: set[str], separator: str | None) -> None:
        """Leaves one reading. `proven` are those that other columns of the table allow no rival to."""
        if len(self.readings) != 2 or not self._doubt:
            return
        line, cell = self._doubt
        first, second = self.readings
        if len(agreed := proven & {first, second}) == 1:
            self.readings = list(agreed)
        elif not agreed and (separator in (",", NO_SEPARATOR) if first == "." else re.match(r"\d+\.", str(cell))):
            self.readings = [first]  # where commas separate cells, points mark decimals; dates with points are dmy
        else:
            one, other = (str(_READINGS[key](cell)).removesuffix(" 00:00:00") for key in self.readings)
            option = "decimal" if first == "." else "date_order"
            raise Unreadable(
                "ambiguous",
                f"{file}, line {line}, column {self.name!r}: {cell!r} could be {one} or {other}. "
                f'Set `{option}` to "{first}" for the first or "{second}" for the second.',
            )

    def convert(self, cells: Sequence[Cell]) -> Iterable[Any]:
        if not (self.readings and self._has_values):
            return [str(cell) or None for cell in cells]
        key = self.readings[0]
        if key in self._with_fractions and _are_all(_DECIMALS[key], cells):
            return _floats(cells)
        if key in _DECIMALS and _are_all(_INTEGERS, cells):
            return map(int, cells)
        read = _read_all(key, _distinct_values(cells)) or {}
        if key in ("dmy", "mdy"):
            read = {cell: (value if self._has_times else value.date()).isoformat() for cell, value in read.items()}
        elif key in self._with_fractions:
            read = dict(zip(read, map(float, read.values()), strict=True))
        return map(read.get, cells)


def _distinct_values(cells: Sequence[Cell]) -> list[Cell]:
    with suppress(TypeError, ValueError):  # a workbook's fraction
        if min(cells) >= "0" and max(cells) < ":":  # pyright: ignore[reportOperatorIssue] # all begin with a digit
            return list(dict.fromkeys(cells))
    return [
        cell for cell in dict.fromkeys(cells) if not isinstance(cell, str) or cell[:1].isdigit() or not is_missing(cell)
    ]


def _read_all(key: str, cells: Sequence[Cell]) -> dict[Cell, Any] | None:
    if plain := _read_plain(key, cells):
        return dict(zip(cells, plain, strict=True))
    values, read = {}, _READINGS[key]
    for cell in cells:
        if (value := read(cell)) is None:
            return None
        values[cell] = value
    return values


def _are_all(pattern: re.Pattern[str], cells: Sequence[Any]) -> bool:
    with suppress(TypeError):  # a workbook's fraction
        lines = "\n".join(cells) + "\n"
        return pattern.fullmatch(lines) is not None and lines.count("\n") == len(cells)
    return False


def _read_plain(key: str, cells: Sequence[Any]) -> list[Any] | None:
    """The values that `_READINGS` would give, or None if a cell needs it."""
    if key in _DECIMALS and _are_all(_INTEGERS, cells):
        return list(map(int, cells))
    if key in _DECIMALS and _are_all(_DECIMALS[key], cells):
        return [int(n) if n.is_integer() else n for n in _floats(cells)]
    with suppress(ValueError):  # a day that no calendar has
        if key in ("dmy", "mdy") and _are_all(_ISO_MOMENTS, cells):
            return list(map(datetime.fromisoformat, cells))
    return None


def _floats(cells: Sequence[Any]) -> Iterable[float]:
    """Adding zero takes the sign from `-0`."""
    return map((0.0).__add__, map(float, "\n".join(cells).replace(",", ".").split()))
