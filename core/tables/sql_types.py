"""The SQL type of a column, for queries, files and users' tables: as declared, or else as its JSON values show."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ..spec.long_decimals import is_long_decimal
from .layout import unique_names

FIELD_TYPES = {
    "string": "VARCHAR", "integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE", "list": "JSON",
}  # fmt: skip

_MAX_STRUCT_FIELDS = 200
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?P<zone>Z|[-+]\d\d:\d\d)?)?")
_WIDENINGS = (("BOOLEAN",), ("BIGINT", "HUGEINT", "DOUBLE", "NUMERIC"), ("DATE", "TIMESTAMP", "TIMESTAMPTZ"))


class SqlType:
    """The narrowest SQL type that holds every value seen."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self.parts: dict[str, SqlType] = {}  # an object's fields, or under "" a list's elements

    def see(self, value: Any) -> None:
        if isinstance(value, str):
            self.kinds.add("VARCHAR" if "VARCHAR" in self.kinds else _text_kind(value))
        elif isinstance(value, bool):
            self.kinds.add("BOOLEAN")
        elif isinstance(value, float):
            self.kinds.add("DOUBLE")
        elif isinstance(value, int):
            self.kinds.add("BIGINT" if abs(value) < 2**63 else "HUGEINT" if abs(value) < 2**127 else "VARCHAR")
        elif value is not None:
            self.kinds.add("STRUCT" if isinstance(value, dict) else "LIST")
            for key, part in value.items() if isinstance(value, dict) else (("", element) for element in value):
                (self.parts.get(key) or self.parts.setdefault(key, SqlType())).see(part)

    def spelled(self, own_words: Mapping[str, str]) -> str:
        """In DuckDB's words, but for NUMERIC, which has any number of digits. `own_words` replaces some."""
        if self.kinds == {"LIST"}:
            return f"{self.parts.get('', SqlType()).spelled(own_words)}[]"
        if self.kinds == {"STRUCT"}:
            if not 0 < len(self.parts) <= _MAX_STRUCT_FIELDS or unique_names(self.parts) != list(self.parts):
                return "JSON"
            fields = (f"{quoted(key)} {part.spelled(own_words)}" for key, part in self.parts.items())
            return f"STRUCT({', '.join(fields)})"
        for widening in _WIDENINGS:
            if self.kinds and self.kinds.issubset(widening):
                widest = max(self.kinds, key=widening.index)
                return own_words.get(widest, widest)
        return "VARCHAR"

    def or_declared(self, declared: str | None) -> str:
        """The declared type, unless a value does not fit it, as SQLite allows."""
        kind = (declared or "").partition("(")[0]
        narrower = next((each[: each.index(kind) + 1] for each in _WIDENINGS if kind in each), ())
        if declared and (kind in ("VARCHAR", "JSON") or self.kinds.issubset(narrower)):
            return declared
        return self.spelled({})


def _text_kind(text: str) -> str:
    match = _ISO_MOMENT.fullmatch(text)
    if not match:
        return "NUMERIC" if is_long_decimal(text) else "VARCHAR"
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return "VARCHAR"
    return "TIMESTAMPTZ" if match["zone"] else "TIMESTAMP" if match["time"] else "DATE"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
