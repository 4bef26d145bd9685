"""`STEP.FIELD` as a source: a step's list as one table, with a row for each entry. `STEP.gaps` has the gaps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from .cells import GAP, Cell
from .job import OutputField, Step
from .jsons import Row, digest
from .list_cells import ListEntry, entries_in, gaps_in, ids_of
from .tools import Entry, as_row

GAPS = "gaps"
ITEM_KEY = "item_key"

_GAP_FIELDS = [
    *(OutputField(name=name) for name in ("id", "field", "kind", "text")),
    *(OutputField(name=name, type="integer") for name in ("start", "end", "page")),
]


def lists_of(step: Step) -> list[str]:
    """The names that may follow the step's id."""
    names = [field.name for field in step.fields or [] if field.type == "list" and step.has_items]
    return [*names, GAPS] if names and GAPS not in names else names


@dataclass(frozen=True)
class ListSource:
    listed: OutputField | None  # None for the gaps

    @classmethod
    def of(cls, step: Step, name: str) -> Self | None:
        lists = {field.name: field for field in step.fields or [] if field.type == "list"}
        return cls(lists.get(name)) if name in lists_of(step) else None

    @property
    def _inner(self) -> list[OutputField]:
        assert self.listed
        return self.listed.fields or [OutputField(name="value")]

    @property
    def _number(self) -> str:
        """The name of the column that counts an item's entries."""
        return "entry_number" if any(field.name == "entry" for field in self._inner) else "entry"

    @property
    def fields(self) -> list[OutputField]:
        return [OutputField(name=self._number, type="integer"), *self._inner] if self.listed else _GAP_FIELDS

    def rows(self, item: Entry) -> Iterator[Entry]:
        """Each has the item's key. The first also tells what the list lacks, if need be without any values."""
        bare = Entry(item.key, {}, item.input, identity=item.identity)
        if self.listed is None:
            yield from (replace(bare, value=gap.model_dump()) for gap in gaps_in(item.evidence))
            return
        name, cell = self.listed.name, cell_of(item, self.listed.name)
        entries = entries_in(cell)
        standing = [(each, entry) for each, entry in zip(ids_of(entries), entries, strict=True) if entry.stands]
        proofs = cell.evidence if isinstance(cell.evidence, list) else []
        lacks = [proof for proof in proofs if proof and (GAP in proof or "flag" in proof)]
        evidence, cells = ({name: lacks}, {name: {"state": "unproven"}}) if lacks else ({}, {})
        if not standing and (lacks or item.error or item.unread):
            yield replace(bare, evidence=evidence, error=item.error, cells=cells, unread=item.unread)
        for number, (entry_id, entry) in enumerate(standing, 1):
            place = entry.place
            about = {"entry_id": entry_id, "entry_state": entry.state}
            about |= {"entry_quote": place.get("quote"), "entry_page": place.get("page")}
            value = {self._number: number} | as_row(entry.value)
            value |= {column: part for column, part in about.items() if column not in value}
            evidence, cells = evidence | {self._number: place}, cells | self._cells(entry)
            yield replace(
                bare, value=value, evidence=evidence, cells=cells, unread=item.unread if number == 1 else None
            )
            evidence, cells = {}, {}

    def _cells(self, entry: ListEntry) -> dict[str, Row]:
        cell = {"state": entry.state} | ({"by": entry.by} if entry.by else {})
        return {self._number: cell | ({"ocr": True} if entry.place.get("ocr") and not entry.by else {})}


def cell_of(item: Entry, name: str) -> Cell:
    state = (item.cells or {}).get(name, {}).get("state", "answered")
    return Cell(state, as_row(item.value).get(name), (item.evidence or {}).get(name))


def owner_of(row: Entry) -> str:
    """Its item, by a name that stays when rows are inserted above."""
    return row.identity or row.key


def with_own_key(row: Entry) -> Entry:
    """For a database, where no two rows may have one key."""
    entry_id = row.value.get("entry_id") or digest(row.value)[:10]
    return replace(row, key=f"{owner_of(row)}#{entry_id}", value={ITEM_KEY: row.key} | row.value, identity=None)
