"""The type of a column: every way of reading it is tried on every cell, and those that read them all remain.

Where two remain that give different values, the rest of the table decides, or else the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from ..spec.errors import Unreadable
from ..spec.jsons import clip
from .grids import NO_SEPARATOR, GridCell
from .options import TableOptions
from .spellings import CURRENCY, POSIX_YEAR, parse_date, parse_number

# These mean "no value" among numbers, dates and booleans. Among text they are text: NA is also Namibia.
_NO_VALUE = "- – — na n/a n.a. nan null none \\n #n/a #div/0! #value! #ref! #name? #num! #null!"
_MISSING = {""} | {  # in any letter case
    "".join(letters) for word in _NO_VALUE.split() for letters in product(*zip(word, word.upper(), strict=True))
}
_Parser = Callable[[GridCell], Any]
_PARSERS: dict[str, _Parser] = {
    "boolean": lambda cell: {"true": True, "false": False}.get(str(cell).lower()),
    ".": lambda cell: parse_number(cell, ".") if isinstance(cell, str) else cell,
    ",": lambda cell: parse_number(cell, ",") if isinstance(cell, str) else cell,
    "dmy": lambda cell: parse_date(str(cell), "dmy"),
    "mdy": lambda cell: parse_date(str(cell), "mdy"),
}
_remembered_date = lru_cache(maxsize=4096)(parse_date)  # dates are slow to read, and come again in later batches
_NEAR_YEARS = 10  # a year of two digits that would lie further ahead may as well be a century back
_NAMES_A_DATE = re.compile(r"(?<![a-z])(?<!to[ _-])(?:date|datum|fecha)(?![a-z])", re.IGNORECASE)
_SERIALS, _DAY_ZERO = range(10_000, 73_000), date(1899, 12, 30)  # as spreadsheets count the days of 1927 to 2099
_MORE_THAN_FIGURES = re.compile(r"[^-0-9., ]")
_MARKS = (".", ",")
_A_MARK = re.compile("[.,．，]")  # without one, a number is the same under both
_RIVAL = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


def is_missing(cell: GridCell) -> bool:
    return cell in _MISSING


def numbers_in(cell: GridCell) -> list[float]:
    numbers = (_PARSERS[mark](cell) for mark in ".,")
    return [number for number in numbers if number is not None]


def is_typed(cell: GridCell) -> bool:
    return any(read(cell) is not None for read in _PARSERS.values())


class Observed(NamedTuple):
    cells: Sequence[GridCell]
    values: dict[str, list[Any]]  # of the cells, under each reading that fits them all


class TypedColumn:
    def __init__(self, name: str, options: TableOptions) -> None:
        self.name = name
        self.is_blank = True
        self.notice: str | None = None  # on a cell that has left the column text. It follows the file's name.
        earliest = options.earliest_year or POSIX_YEAR
        self._parsers = _PARSERS | {
            "dmy": lambda cell: _remembered_date(str(cell), "dmy", earliest),
            "mdy": lambda cell: _remembered_date(str(cell), "mdy", earliest),
        }
        self.readings = [key for key in _PARSERS if _RIVAL.get(key, "") not in (options.date_order, options.decimal)]
        self._sums = {".": 0.0, ",": 0.0}
        self._doubt: tuple[int, GridCell] | None = None
        self._knows_century = options.earliest_year is not None or options.is_first_reader
        self._far_ahead: tuple[int, GridCell, int] | None = None  # with its year
        self._has_serials = _NAMES_A_DATE.search(name) is not None and not options.is_first_reader
        self._values = 0
        self._has_times = False
        self._with_fractions: set[str] = set()
        self._currencies: set[str] = set()

    def totals(self) -> dict[str, float]:
        """Of the cells so far, by each decimal mark with which they all are numbers."""
        return {mark: total for mark, total in self._sums.items() if self._values and mark in self.readings}

    def observe(self, cells: Sequence[GridCell], lines: Sequence[int]) -> Observed:
        self.is_blank = self.is_blank and not any(cells)
        distinct = [cell for cell in dict.fromkeys(cells) if cell not in _MISSING] if self.readings else []
        if not distinct:
            return Observed(cells, {})
        words = " ".join([f"{cell}" for cell in distinct])
        read = self._read(distinct, words)
        if not read:
            self.notice = self._misfit(cells, lines)
        observed = Observed(cells, {key: list(map(values.get, cells)) for key, values in read.items()})
        self._values += len(distinct)
        self.readings = list(read)
        if self._has_serials:
            self._has_serials = all(map(_is_serial, distinct))
        if marks := read.keys() & self._sums.keys():
            for mark in marks:
                self._sums[mark] += sum(filter(None, observed.values[mark]))
            self._note_currencies(words)
        if len(read) == 2 and not self._doubt:
            one, other = read.values()
            if one != other:
                differing = next(cell for cell in distinct if one[cell] != other[cell])
                self._doubt = lines[cells.index(differing)], differing
        for key, values in read.items():
            if float in map(type, values.values()):
                self._with_fractions.add(key)
            elif key in ("dmy", "mdy"):
                self._has_times |= any(value.tzinfo or value.time() != time() for value in values.values())
                self._note_far_years(values, cells, lines)
        return observed

    def _read(self, distinct: list[GridCell], words: str) -> dict[str, dict[Any, Any]]:
        """The values under each reading that fits them all."""
        read: dict[str, dict[GridCell, Any] | None] = {}
        for key in self.readings:
            is_same = key == "," and "." in read and not _A_MARK.search(words)
            read[key] = read["."] if is_same else _read_all(self._parsers[key], distinct)
        return {key: values for key, values in read.items() if values}

    def _note_currencies(self, words: str) -> None:
        if _MORE_THAN_FIGURES.search(words):
            self._currencies.update(CURRENCY.findall(words))
        if len(self._currencies) > 1:
            self.readings = []
            mixed = " and ".join(sorted(self._currencies))
            self.notice = f"mixes {mixed} in the column {self.name!r}, which is therefore text, and sorts as text."

    def _note_far_years(self, dates: dict[Any, datetime], cells: Sequence[GridCell], lines: Sequence[int]) -> None:
        """The clock decides only what is refused, and never a value."""
        if not (self._knows_century or self._far_ahead):
            latest = date.today().year + _NEAR_YEARS
            far = (cell for cell, value in dates.items() if value.year > latest and str(value.year) not in cell)
            if cell := next(far, None):
                self._far_ahead = lines[cells.index(cell)], cell, dates[cell].year

    def _misfit(self, cells: Sequence[GridCell], lines: Sequence[int]) -> str | None:
        """Names the first of a few cells that keep all others from being numbers or dates."""
        given = [(line, cell) for line, cell in zip(lines, cells, strict=True) if not is_missing(cell)]
        known = self._values + len(given)
        few = max(known // 3, 1) if known > 2 else 0
        for key in self.readings if few else ():
            misfits = list(islice(((line, cell) for line, cell in given if self._parsers[key](cell) is None), few + 1))
            # Digits that are no number, such as 02134, are a code, and so are the others in their column.
            if 0 < len(misfits) <= few and not all(str(cell).isdigit() for _, cell in misfits):
                line, cell = misfits[0]
                kind = "number" if key in _MARKS else "truth value" if key == "boolean" else "date"
                return (
                    f"has {clip(str(cell), 60)!r} on line {line}, which is no {kind}. So the whole column "
                    f"{self.name!r} is text, and sorts as text. Correct or empty such cells."
                )
        return None

    def settle(self, file: str, proven: set[str], separator: str | None) -> None:
        """Leaves one reading. `proven` are those that other columns of the table allow no rival to."""
        if self.readings and self._far_ahead:
            line, cell, year = self._far_ahead
            raise Unreadable(
                "ambiguous",
                f"{file}, line {line}, column {self.name!r}: {cell!r} could be in {year - 100} or {year}. Set "
                f"`earliest_year` to the first year that the file can mean, such as {date.today().year - 99} for "
                "dates of birth, or 2000.",
            )
        if len(self.readings) != 2 or not self._doubt:
            return
        line, cell = self._doubt
        first, second = self.readings
        agreed = proven & {first, second}
        if len(agreed) == 1:
            self.readings = list(agreed)
        elif not agreed and (separator in (",", NO_SEPARATOR) if first == "." else re.match(r"\d+\.", str(cell))):
            self.readings = [first]  # where commas separate cells, points mark decimals; dates with points are dmy
        else:
            one, other = (str(self._parsers[key](cell)).removesuffix(" 00:00:00") for key in self.readings)
            option = "decimal" if first == "." else "date_order"
            raise Unreadable(
                "ambiguous",
                f"{file}, line {line}, column {self.name!r}: {cell!r} could be {one} or {other}. "
                f'Set `{option}` to "{first}" for the first or "{second}" for the second.',
            )

    def convert(self, observed: Observed) -> list[Any]:
        cells = observed.cells
        if not (self.readings and self._values):
            return [str(cell) or None for cell in cells]
        if self._has_serials:
            return [None if is_missing(cell) else (_DAY_ZERO + timedelta(int(cell))).isoformat() for cell in cells]
        key = self.readings[0]
        values = observed.values.get(key) or [None] * len(cells)
        if key in ("dmy", "mdy"):
            return [value and (value if self._has_times else value.date()).isoformat() for value in values]
        if key in self._with_fractions:
            return [None if value is None else float(value) for value in values]
        return values


def _is_serial(cell: GridCell) -> bool:
    return isinstance(cell, str) and re.fullmatch("[1-9][0-9]{4}", cell) is not None and int(cell) in _SERIALS


def _read_all(read: _Parser, cells: Sequence[GridCell]) -> dict[GridCell, Any] | None:
    values = {}
    for cell in cells:
        value = read(cell)
        if value is None:
            return None
        values[cell] = value
    return values
