"""What the planner is told of an input: its size, its columns with their values, and a few samples."""

import re
from itertools import chain
from typing import Any

from ..spec.jsons import Row, clip, show

_SAMPLES = 3
_DISTINCT = 12  # a column with no more values than this has them listed
_PROFILED_COLUMNS = 60
_NO_SCALARS = {type(None), dict, list}


class _Column:
    def __init__(self) -> None:
        self.blanks = 0
        self.seen: set[Any] = set()
        self.ends: list[Any] = []  # the least and the greatest, of text or of numbers, whichever came first

    def see(self, cells: list[Any]) -> None:
        types = set(map(type, cells))
        if types & _NO_SCALARS:
            self.blanks += cells.count(None)
            cells = [cell for cell in cells if type(cell) not in _NO_SCALARS]
        if not cells:
            return
        if len(self.seen) <= 5 * _DISTINCT:
            self.seen.update(cells)
        is_text = isinstance((self.ends or cells)[0], str)
        if types - _NO_SCALARS != {str} if is_text else str in types:
            cells = [cell for cell in cells if isinstance(cell, str) == is_text]
        self.ends = [min(self.ends + cells), max(self.ends + cells)]

    def describe(self, count: int) -> str:
        low, high = self.ends or (None, None)
        blanks = f"; {self.blanks} empty" if self.blanks else ""
        if isinstance(low, str) and re.match(r"\d{4}-\d\d-\d\d", low):
            return f"date from {low} to {high}{blanks}"
        if isinstance(low, int | float) and not isinstance(low, bool):
            return f"number from {low} to {high}{blanks}"
        if not self.seen:
            return f"list or object{blanks}" if self.blanks < count else "empty"
        if len(self.seen) > 5 * _DISTINCT or len(self.seen) == count:
            return f"text{blanks}"
        values = sorted(clip(show(cell), 70) for cell in self.seen)
        more = f" and {len(values) - 2 * _DISTINCT} more" if len(values) > 2 * _DISTINCT else ""
        return f"one of {show(values[: 2 * _DISTINCT])}{more}{blanks}"


class Profile:
    def __init__(self, kind: str) -> None:
        self._kind, self._count = kind, 0
        self._samples: list[str] = []
        self._names: dict[str, Any] = {}
        self._columns: dict[str, _Column] = {}

    def see(self, values: list[Any]) -> None:
        self._count += len(values)
        self._samples += (clip(show(value), 400) for value in values[: _SAMPLES - len(self._samples)])
        rows = [value for value in values if isinstance(value, dict)]
        self._names |= dict.fromkeys(chain.from_iterable(rows))
        for name in list(self._names)[:_PROFILED_COLUMNS]:
            self._columns.setdefault(name, _Column()).see([row[name] for row in rows if name in row])

    def summary(self) -> Row:
        counted = {"kind": self._kind, "count": self._count}
        if self._kind == "files":
            return counted | {"columns": ["name", "text"], "samples": self._samples}
        values = {name: column.describe(self._count) for name, column in self._columns.items()}
        return counted | {"columns": list(self._names) or None, "values": values, "samples": self._samples}
