"""The type of a column: every way of reading it is tried on every cell, and those that read them all remain.

Where two remain that give different values, the rest of the table decides, or else the user is asked.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, time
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
        if not self.readings or not (distinct := [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]):
            return
        self._has_values = True
        read = {key: values for key in self.readings if (values := _read_all(_READINGS[key], distinct))}
        for mark in read.keys() & self.sums.keys():
            self.sums[mark] += sum(read[mark].get(cell, 0) for cell in cells)
            self._currencies.update(CURRENCY.findall(" ".join(map(str, distinct))))
        self.readings = list(read) if len(self._currencies) < 2 else []
        if len(read) == 2 and not self._doubt:
            one, other = read.values()
            if differing := next((cell for cell in distinct if one[cell] != other[cell]), None):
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
            return (str(cell) or None for cell in cells)
        read = _READINGS[self.readings[0]]
        return map({cell: self._shaped(read(cell)) for cell in set(cells)}.__getitem__, cells)

    def _shaped(self, value: Any) -> Any:
        if isinstance(value, datetime):
            return (value if self._has_times else value.date()).isoformat()
        return float(value) if value is not None and self.readings[0] in self._with_fractions else value


def _read_all(read: Callable[[Cell], Any], cells: Sequence[Cell]) -> dict[Cell, Any] | None:
    values = {}
    for cell in cells:
        if (value := read(cell)) is None:
            return None
        values[cell] = value
    return values
