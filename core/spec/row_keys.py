"""The keys of rows that a query or an expression gave. A row has the same one as an item, in SQL and in every table."""

from collections.abc import Sequence
from typing import Any

from .jsons import Row, show

MAX_KEY_CHARS = 1000


def key_in(row: object, column: str) -> str | None:
    """The column's value as text, if it can be a key."""
    value = row.get(column) if isinstance(row, dict) else None
    text = "" if value is None else show(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text if 0 < len(text) <= MAX_KEY_CHARS else None


def id_of(row: object) -> str | None:
    return show(row["id"]) if isinstance(row, dict) and row.get("id") is not None else None


def own_keys(rows: Sequence[Any], column: str = "key") -> list[str] | None:
    """None unless the column tells every row from the others."""
    keys = [key for row in rows if (key := key_in(row, column))]
    return keys if len(set(keys)) == len(rows) else None


def keys_of(rows: Sequence[Any]) -> list[str | None]:
    """Their column `key`, or else their `id`. None for a row that has only its position."""
    if keys := own_keys(rows):
        return list(keys)
    ids = list(map(id_of, rows))
    taken = {str(position) if each is None else each for position, each in enumerate(ids, 1)}
    are_usable = len(taken) == len(rows) and all(len(each) <= MAX_KEY_CHARS for each in taken)
    return ids if are_usable else [None] * len(rows)


def identity_if_numbered(key: str, identity: str | None, row: object) -> str | None:
    """The identity of an item whose key is only its position."""
    return identity if identity and identity != key and key_in(row, "key") != key else None


def is_numbered_query(profile: Row) -> bool:
    """Whether the input was read with `sql` and has no `key`."""
    return "key_column" in profile and not profile.get("source", {}).get("key")


def key_column(rows: Sequence[Row]) -> str | None:
    """The column to suggest as the key of rows such as these."""
    unique = [name for name in (rows[0] if rows else ()) if own_keys(rows, name)]
    return min(unique, key=lambda name: (name.lower() != "id", not name.lower().endswith("id")), default=None)
