"""What the tables of a query have in common, whoever asks: the table of cells, and the types of empty columns."""

from collections.abc import Iterator

from ..spec.cells import WHOLE
from ..spec.job import OutputField
from ..spec.jsons import Row, show
from ..spec.tools import Entry, as_row

EXAMPLE_CELL: Row = {
    **dict.fromkeys(("step", "key", "field", "state", "value", "claimed", "by", "quote"), ""),
    "page": 0,
    "ocr": False,
}


def example_row(fields: list[OutputField]) -> Row:
    values = {"string": "", "integer": 0, "number": 0.0, "boolean": False, "date": "2000-01-01", "list": [""]}
    return {field.name: [example_row(field.fields)] if field.fields else values[field.type] for field in fields}


def table_row(entry: Entry) -> Row:
    """A column of its own that is named `key` outranks the entry's."""
    row = as_row(entry.value)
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
