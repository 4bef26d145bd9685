"""The SQL type of JSON values, in DuckDB's words."""

import re
from datetime import datetime
from typing import Any

from .layout import unique_names

_MAX_STRUCT_FIELDS = 200
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?P<zone>Z|[-+]\d\d:\d\d)?)?")
_WIDENINGS = (("BIGINT", "DOUBLE"), ("DATE", "TIMESTAMP", "TIMESTAMPTZ"))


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
        elif isinstance(value, int | float):
            self.kinds.add("DOUBLE" if isinstance(value, float) else "BIGINT" if abs(value) < 2**63 else "VARCHAR")
        elif value is not None:
            self.kinds.add("STRUCT" if isinstance(value, dict) else "LIST")
            for key, part in value.items() if isinstance(value, dict) else (("", element) for element in value):
                (self.parts.get(key) or self.parts.setdefault(key, SqlType())).see(part)

    def __str__(self) -> str:
        if self.kinds == {"LIST"}:
            return f"{self.parts.get('', SqlType())}[]"
        if self.kinds == {"STRUCT"}:
            if not 0 < len(self.parts) <= _MAX_STRUCT_FIELDS or unique_names(self.parts) != list(self.parts):
                return "JSON"
            return f"STRUCT({', '.join(f'{quoted(key)} {part}' for key, part in self.parts.items())})"
        for widening in (("BOOLEAN",), *_WIDENINGS):
            if self.kinds and self.kinds.issubset(widening):
                return max(self.kinds, key=widening.index)
        return "VARCHAR"


def _text_kind(text: str) -> str:
    if not (match := _ISO_MOMENT.fullmatch(text)):
        return "VARCHAR"
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return "VARCHAR"
    return "TIMESTAMPTZ" if match["zone"] else "TIMESTAMP" if match["time"] else "DATE"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
