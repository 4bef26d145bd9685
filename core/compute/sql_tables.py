"""What the tables of a query have in common, whoever asks: the table of cells, and the types of empty columns."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ..spec.cells import WHOLE
from ..spec.errors import Failure
from ..spec.job import OutputField
from ..spec.jsons import Row, show
from ..spec.row_keys import key_in
from ..spec.tools import Entry, as_row

_JOIN_BY_KEY = re.compile(r"\busing\s*\([^)]*\bkey\b|\.\W?key\W?\s*=\s*\S+\.\W?key\b|\bnatural\b", re.IGNORECASE)
EXAMPLE_CELL: Row = {
    **dict.fromkeys(("step", "key", "field", "state", "value", "claimed", "by", "quote"), ""),
    "page": 0,
    "ocr": False,
}
EXAMPLE_ENTRY: Row = {"entry_id": "", "entry_state": "", "entry_quote": "", "entry_page": 0}


def example_row(fields: list[OutputField]) -> Row:
    values = {"string": "", "integer": 0, "number": 0.0, "boolean": False, "date": "2000-01-01", "list": [""]}
    return {field.name: [example_row(field.fields)] if field.fields else values[field.type] for field in fields}


def joined_by_key(sql: str, origins: Mapping[str, str]) -> set[str]:
    """Of the tables that the query names, those that it may pair by `key` with another of the same origin."""
    counts = Counter(origins.values())
    return {name for name, origin in origins.items() if counts[origin] > 1} if _JOIN_BY_KEY.search(sql) else set()


def table_row(name: str, entry: Entry, *, is_joined: bool = False) -> Row:
    """A column of its own that is named `key` outranks the entry's, unless rows would be paired by it."""
    row = as_row(entry.value)
    if is_joined and "key" in row and key_in(row, "key") != entry.key:
        message = (
            f"'{name}' has a column `key` that is not its rows' key, so a join by `key` would pair the wrong rows. "
            "Rename the column, or make it their key: unique, and for an input with `key: key`."
        )
        raise Failure("tool", "query_failed", message, final=True)
    return row | {"key": row.get("key", entry.key)}


def first_proof(entry: Entry, field: str) -> Row:
    """The evidence of a cell, or of the first entry of a list."""
    proof = (entry.evidence or {}).get(field)
    if isinstance(proof, list):
        proof = next(iter(proof), None)
    return proof or {}


def cell_rows(step: str, entry: Entry) -> Iterator[Row]:
    for field, cell in (entry.cells or {}).items():
        proof = first_proof(entry, field)
        value = entry.value if field == WHOLE else entry.value[field]
        texts = {"value": value, "claimed": cell.get("claimed"), "by": cell.get("by")}
        yield (
            {"step": step, "key": entry.key, "field": field, "state": cell["state"]}
            | {column: None if part is None else show(part) for column, part in texts.items()}
            | {"quote": proof.get("quote"), "page": proof.get("page"), "ocr": "ocr" in cell}
        )
