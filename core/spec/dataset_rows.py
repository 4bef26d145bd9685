"""A row of a dataset on its way to the database."""

from .jsons import Row, clean, encode

DatasetRow = tuple[int, str, str | None, str, int, str | None, str | None]
"""Its position, key, identity, value as JSON, size in bytes, the hash under which the value is shared, and blob."""


def dataset_row(entry: Row) -> DatasetRow:
    key, identity, value = clean(entry["key"]), clean(entry.get("identity")), encode(entry["value"]).decode()
    return entry["position"], key, identity, value, entry["size"], None, entry.get("blob")
