"""Turning an input into stored items with unique keys, and the profile of it that the planner sees."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from typing import Any

from ..documents.rows import read_rows
from ..spec.errors import Invalid, TooLarge, Unreadable
from ..spec.job import Input
from ..spec.jsons import Row, clip, digest, encode, show
from ..spec.limits import FileLimits
from ..store import files, inputs
from ..store.database import Connection, allow_idling
from ..store.records import RunRecord

_BATCH = 2000
_SAMPLES = 3
_DISTINCT = 12  # a column with no more values than this has them listed
_PROFILED_COLUMNS = 60
MAX_KEY_CHARS = 1000


class _Entries:
    """Numbers the items, and gives each a key and an identity that outlasts a change of position."""

    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0
        self._keys: set[str] = set()
        self._repeats: Counter[int] = Counter()

    def entry(self, value: Any, key: str | None, *, by_id: bool = True) -> Row:
        self.count += 1
        identity = None
        if key is None:
            content = digest(value)[:20]
            self._repeats[number := int(content, 16)] += 1
            key, identity = str(self.count), f"{content}#{self._repeats[number]}"
        if len(key) > MAX_KEY_CHARS:
            raise Invalid(f"In '{self.name}', the key of item {self.count} is over {MAX_KEY_CHARS} characters.")
        if by_id:
            if key in self._keys:
                raise Invalid(f"'{self.name}' has a duplicate key '{key}'. Keys must be unique.", "duplicate_key")
            self._keys.add(key)
        return {"position": self.count, "key": key, "identity": identity, "value": value, "size": len(encode(value))}


def list_entries(name: str, values: Iterable[Any]) -> list[Row]:
    entries = _Entries(name)
    keys = ((value, value.get("id") if isinstance(value, dict) else None) for value in values)
    return [entries.entry(value, None if key is None else show(key)) for value, key in keys]


def computed_entries(name: str, values: list[Any]) -> list[Row]:
    """Nobody chose a computed list's ids as keys, so where they repeat, positions serve."""
    try:
        return list_entries(name, values)
    except Invalid:
        entries = _Entries(name)
        return [entries.entry(value, None) for value in values]


class _Profile:
    def __init__(self, kind: str) -> None:
        self.kind, self.count = kind, 0
        self.samples: list[str] = []
        self.columns: dict[str, set[Any]] = {}
        self.ranges: dict[str, tuple[Any, Any]] = {}
        self.blanks: Counter[str] = Counter()

    def see(self, value: Any) -> None:
        self.count += 1
        if len(self.samples) < _SAMPLES:
            self.samples.append(clip(show(value), 400))
        for column, cell in value.items() if isinstance(value, dict) else ():
            seen = self.columns.setdefault(column, set())
            if cell is None:
                self.blanks[column] += 1
            elif not isinstance(cell, dict | list):
                if len(seen) <= 5 * _DISTINCT:
                    seen.add(cell)
                low, high = self.ranges.get(column, (cell, cell))
                if isinstance(cell, str) == isinstance(low, str):
                    self.ranges[column] = (min(low, cell), max(high, cell))

    def _describe(self, column: str) -> str:
        seen, (low, high) = self.columns[column], self.ranges.get(column, (None, None))
        blanks = f"; {self.blanks[column]} empty" if self.blanks[column] else ""
        if isinstance(low, str) and re.match(r"\d{4}-\d\d-\d\d", low):
            return f"date from {low} to {high}{blanks}"
        if isinstance(low, int | float) and not isinstance(low, bool):
            return f"number from {low} to {high}{blanks}"
        values = sorted(clip(show(cell), 70) for cell in seen)
        if len(values) > 5 * _DISTINCT or len(values) == self.count:
            return f"text{blanks}" if values else "list or object"
        more = f" and {len(values) - 2 * _DISTINCT} more" if len(values) > 2 * _DISTINCT else ""
        return f"one of {show(values[: 2 * _DISTINCT])}{more}{blanks}"

    def summary(self) -> Row:
        if self.kind == "files":
            return {"kind": self.kind, "count": self.count, "columns": ["name", "text"], "samples": self.samples}
        values = {column: self._describe(column) for column in list(self.columns)[:_PROFILED_COLUMNS]}
        columns = list(self.columns) or None
        return {"kind": self.kind, "count": self.count, "columns": columns, "values": values, "samples": self.samples}


async def _uploads(conn: Connection, run: RunRecord, name: str, ids: list[str]) -> list[Row]:
    found = await files.uploads(conn, run.workspace, ids)
    if missing := [file_id for file_id in ids if file_id not in found]:
        message = f"The input '{name}' names '{clip(missing[0], 200)}', which is no uploaded file."
        raise Invalid(f"{message} Upload it to /v1/files and give its id.", "unknown_file")
    return [found[file_id] for file_id in ids]


async def _entries(
    conn: Connection, run: RunRecord, name: str, source: Input, limits: FileLimits
) -> AsyncIterator[Row]:
    entries = _Entries(name)
    if source.rows is not None:
        (file,) = await _uploads(conn, run, name, [source.rows])
        content = await files.content(conn, file["blob"]) or b""
        await allow_idling(conn)
        options = source.model_dump(include={"sheet", "date_order", "decimal"})
        try:
            async for row in read_rows(file["name"], content, limits, **options):
                yield entries.entry(row, None, by_id=False)
        except Unreadable as error:
            raise Invalid(f"The input '{name}' cannot be read: {error}", error.code) from None
    elif len(source.files or source.items or ()) > limits.max_rows:
        raise TooLarge(f"The input '{name}' has more than {limits.max_rows:,} items.")
    elif source.files is not None:
        for file in await _uploads(conn, run, name, source.files):
            yield entries.entry({"name": file["name"]}, file["name"]) | {"blob": file["blob"], "size": file["size"]}
    else:
        for entry in list_entries(name, source.items or ()):
            yield entry


async def freeze(conn: Connection, run: RunRecord, name: str, source: Input, limits: FileLimits) -> Row:
    """Store the input's items, and return its profile."""
    profile = _Profile("rows" if source.rows is not None else "items" if source.files is None else "files")
    batch: list[Row] = []
    async for entry in _entries(conn, run, name, source, limits):
        profile.see(entry["value"])
        batch.append(entry)
        if len(batch) == _BATCH:
            await inputs.add(conn, run.id, name, batch)
            batch = []
    await inputs.add(conn, run.id, name, batch)
    return profile.summary()
