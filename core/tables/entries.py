"""An input's items as they are stored: numbered, each with a key and an identity that outlasts a change of position."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from ..spec.errors import Invalid
from ..spec.jsons import Row, clip, encode, show
from ..spec.row_keys import MAX_KEY_CHARS, id_of, own_keys


def hash_of(value: object) -> bytes:
    """Stored in the identities of rows, so its value for a given input must never change."""
    return sha256(encode([value], sort_keys=True)).digest()[:10]


class Entries:
    def __init__(self, name: str) -> None:
        self.name, self.count = name, 0
        self._repeats: dict[bytes, int] = {}  # by the hash of a content
        self._keys: set[bytes] = set()  # their hashes, since a key may be long

    def name_next(self, value: object, key: str | None) -> tuple[str, str | None]:
        """The key and the identity of the next item. Without a key, that is its content and which repeat of it."""
        self.count += 1
        if key is None:
            hashed = hash_of(value)
            repeat = self._repeats[hashed] = self._repeats.get(hashed, 0) + 1
            return str(self.count), f"{hashed.hex()}#{repeat}"
        if len(key) > MAX_KEY_CHARS:
            raise Invalid(f"In '{self.name}', the key of item {self.count} is over {MAX_KEY_CHARS} characters.")
        self.claim(key)
        return key, None

    def claim(self, key: str) -> None:
        hashed = hash_of(key)
        if hashed in self._keys:
            message = f"'{self.name}' has a duplicate key '{key}', in row {self.count}. Keys must be unique."
            raise Invalid(message, "duplicate_key")
        self._keys.add(hashed)

    def key_in(self, row: object, column: str) -> str:
        """The next item's value in the column that the input is keyed by."""
        key = row.get(column) if isinstance(row, dict) else None
        if key is not None and key != "":
            return show(int(key) if isinstance(key, float) and key.is_integer() else key)
        lacks = f"In '{self.name}', row {self.count + 1} has no value in the key column '{column}'."
        if isinstance(row, dict) and column not in row:
            lacks += f" Its columns are: {clip(', '.join(row), 500)}."
        raise Invalid(lacks, "missing_key")

    def entry(self, value: object, key: str | None) -> Row:
        key, identity = self.name_next(value, key)
        if identity:
            self.claim(key)  # another item may have this position as its id
        return {"position": self.count, "key": key, "identity": identity, "value": value, "size": len(encode(value))}


def list_entries(name: str, values: Iterable[Any], column: str | None = None) -> list[Row]:
    entries = Entries(name)
    if column is not None:
        return [entries.entry(value, entries.key_in(value, column)) for value in values]
    return [entries.entry(value, id_of(value)) for value in values]


def computed_entries(name: str, values: list[Any]) -> list[Row]:
    """With the keys of `keys_of`. Nobody chose a computed list's ids as keys, so where they repeat, positions serve."""
    try:
        listed = list_entries(name, values)
    except Invalid:
        entries = Entries(name)
        listed = [entries.entry(value, None) for value in values]
    for entry, own in zip(listed, own_keys(values) or (), strict=False):
        entry["key"], entry["identity"] = under_own_key(own, entry["key"], entry["identity"])
    return listed


def under_own_key(own: str, key: str, identity: str | None) -> tuple[str, str | None]:
    """A computed row's actions and corrections are filed under its `id` or its content, whatever its key."""
    identity = identity or key
    return own, None if identity == own else identity
