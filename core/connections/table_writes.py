"""In the child: bringing a user's table in step with some rows in one transaction, or finding what that would lose."""

from collections import Counter
from dataclasses import dataclass
from typing import IO

from sqlalchemy.exc import DBAPIError

from ..spec.errors import Failure
from ..spec.jsons import Row, clip, digest, show
from ..spec.tools import Marks
from ..tables.sql_types import SqlType
from ..tables.values import json_value
from .cell_marks import Fate, fate_of, is_edited, mark_of
from .databases import Address
from .faults import COMMIT_LOST
from .mysql_keys import KeyCollation
from .sessions import session
from .user_tables import UserTable, Values
from .write_orders import UNSEEN_CONCERN, OrderedRow, Surveyed, WriteOrder, put_batch, rows_in


@dataclass
class _Stake:
    """Cells or rows that a write would do away with."""

    count: int = 0
    first: str = ""
    _sum_of_hashes: int = 0

    def add(self, description: str, *parts: object) -> None:
        self.count += 1
        self.first = self.first or description
        self._sum_of_hashes += int(digest(*parts), 16)

    @property
    def hash(self) -> str:
        return hex(self._sum_of_hashes)


def _brief(value: object) -> str:
    return repr(clip(show(json_value(value)), 100))


class _Comparison:
    """The rows against the table, a batch at a time."""

    def __init__(self, table: UserTable, order: WriteOrder) -> None:
        self.table, self._order = table, order
        self._new_columns = table.missing  # their marks are of a column that has been dropped
        self._edits, self._deletions, self._moves = _Stake(), _Stake(), _Stake()

    def results(self, row: OrderedRow) -> Values:
        return dict(zip(self._order.columns, row.values, strict=True))

    def fates(self, row: OrderedRow, stored: Values) -> dict[str, Fate]:
        fates: dict[str, Fate] = {}
        for name, result in self.results(row).items():
            if name != "key" and name in stored:
                mark = None if name in self._new_columns else row.marks.get(name)
                fates[name] = fate_of(result, self.table.fitted(row.key, name, result), stored[name], mark)
        return fates

    def marks(self, row: OrderedRow, stored: Values, fates: dict[str, Fate]) -> Marks:
        """Once the row is written. A cell that keeps somebody's edit gets no new one."""
        marks = {
            name: mark_of(result, stored[name])
            for name, result in self.results(row).items()
            if name != "key" and fates.get(name) != "keep"
        }
        return marks | {"key": row.identity} if row.identity else marks

    def see_kept(self, row: OrderedRow, stored: Values) -> dict[str, Fate]:
        fates = self.fates(row, stored)
        for name in (name for name, fate in fates.items() if fate == "conflict"):
            becomes = f"would become {_brief(self.results(row)[name])}"
            self._see_edit(row, name, stored[name], becomes)
        if row.identity and row.marks.get("key", row.identity) != row.identity:
            self._moves.add(row.key, "moved", row.key, row.identity)
        return fates

    def see_gone(self, rows: list[OrderedRow], *, locking: bool) -> list[str]:
        """Returns the keys that the table still has."""
        stored = self.table.stored([row.key for row in rows], locking=locking)
        for row in (row for row in rows if row.key in stored):
            self._deletions.add(row.key, "deleted", row.key)
            for name, value in stored[row.key].items():
                if name != "key" and name not in self._new_columns and is_edited(value, row.marks.get(name)):
                    self._see_edit(row, name, value, "would be deleted with its row")
        return list(stored)

    def _see_edit(self, row: OrderedRow, name: str, stored: object, outcome: str) -> None:
        description = f"`{name}` of the row '{clip(row.key, 100)}' is {_brief(stored)} there, and {outcome}"
        self._edits.add(description, "edited", row.key, name, json_value(stored))

    def concerns(self) -> dict[str, str]:
        table, found = self._order.table, {}
        if self._edits.count:
            found[self._edits.hash] = (
                f"Cells of '{table}' were changed there since this job wrote them, and {self._edits.count:,} of those "
                f"changes would be lost: {self._edits.first}. To keep a value, correct the job's own cell to it."
            )
        if self._deletions.count > self._order.staying:
            written = self._deletions.count + self._order.staying
            found[self._deletions.hash] = (
                f"`prune` would delete {self._deletions.count:,} of the {written:,} rows that this job wrote to "
                f"'{table}'. Check that the source is whole."
            )
        if self._moves.count:
            found[self._moves.hash] = (
                f"The input has no `key`, so its rows are written by position, and {self._moves.count:,} keys of "
                f"'{table}', from '{self._moves.first}' on, would now stand for other rows. Give the input a `key`."
            )
        return {digest(table, stake): concern for stake, concern in found.items()}


def survey(address: Address, order: WriteOrder, rows: IO[bytes], gone: IO[bytes]) -> Surveyed:
    with session(address) as conn:
        table = UserTable(conn, address.kind, order.table, list(order.columns))
        comparison, has_drifted = _Comparison(table, order), bool(table.missing)
        for batch in rows_in(gone):
            comparison.see_gone(batch, locking=False)
        for batch in rows_in(rows):
            stored = table.stored([row.key for row in batch])
            has_drifted |= len(stored) < len(batch)
            for row in (row for row in batch if row.key in stored):
                comparison.see_kept(row, stored[row.key])
    return {"has_drifted": has_drifted, "concerns": comparison.concerns()}


def _kinds(order: WriteOrder, names: list[str], rows: IO[bytes]) -> dict[str, str]:
    seen = {name: SqlType() for name in names}
    places = {name: at for at, name in enumerate(order.columns) if name in seen and name != "key"}
    for batch in rows_in(rows):
        for name, at in places.items():
            for row in batch:
                seen[name].see(row.values[at])
    return {name: "KEY" if name == "key" else seen[name].or_declared(order.columns[name]) for name in names}


def _write_batch(
    comparison: _Comparison, collation: KeyCollation | None, batch: list[OrderedRow], counts: Counter[str]
) -> dict[str, Marks]:
    """Returns the marks that have changed. A row that needs nothing is left alone, for its triggers and replicas."""
    table = comparison.table

    def to_write(fates: dict[str, Fate]) -> list[str]:
        return [name for name, fate in fates.items() if fate in ("write", "conflict")]

    def fitted(row: OrderedRow, names: list[str]) -> Values:
        results = comparison.results(row)
        return {name: table.fitted(row.key, name, results[name]) for name in names}

    stored = table.stored([row.key for row in batch])
    changing = [row.key for row in batch if row.key in stored and to_write(comparison.fates(row, stored[row.key]))]
    # Read again under a lock, or an edit made just now would be lost.
    stored = {key: row for key, row in stored.items() if key not in changing} | table.stored(changing, locking=True)
    fates = {row.key: comparison.see_kept(row, stored[row.key]) for row in batch if row.key in stored}
    new = [row for row in batch if row.key not in stored]
    changes = {row.key: fitted(row, names) for row in batch if (names := to_write(fates.get(row.key, {})))}
    if collation:
        collation.refuse_stored_twins([row.key for row in new])
    table.insert([fitted(row, list(table.columns)) for row in new])
    table.update(changes)
    kept = sum(list(each.values()).count("keep") for each in fates.values())
    counts.update(inserted=len(new), updated=len(changes), edits_kept=kept)

    stored |= table.stored([*(row.key for row in new), *changes])
    written = [row for row in batch if row.key in stored]
    marks = [(row, comparison.marks(row, stored[row.key], fates.get(row.key, {}))) for row in written]
    return {row.key: now for row, now in marks if not now.items() <= row.marks.items()}


def write_rows(address: Address, order: WriteOrder, rows: IO[bytes], gone: IO[bytes], marks: IO[bytes]) -> Row:
    """Each line that `marks` gets is a JSON object, by key."""
    counts = Counter(inserted=0, updated=0, deleted=0, edits_kept=0)
    with session(address, writing=True) as conn:
        table = UserTable(conn, address.kind, order.table, list(order.columns))
        table.lock()
        comparison, collation = _Comparison(table, order), KeyCollation.of(table)
        if collation:  # first, since MySQL does not take back a new table or column
            collation.refuse_twins(lambda: ([row.key for row in batch] for batch in rows_in(rows)))
        added = table.missing if table.exists else []
        if table.missing:
            table.add_columns(_kinds(order, table.missing, rows))
        for batch in rows_in(gone):
            keys = comparison.see_gone(batch, locking=True)
            table.delete(keys)
            counts["deleted"] += len(keys)
        for batch in rows_in(rows):
            put_batch(marks, _write_batch(comparison, collation, batch, counts))
        if unseen := [concern for stake, concern in comparison.concerns().items() if stake not in order.accepted]:
            raise Failure("tool", UNSEEN_CONCERN, " ".join(unseen))
        try:
            conn.commit()
        except DBAPIError as error:
            if not error.connection_invalidated:
                raise
            raise Failure("tool", COMMIT_LOST, "The connection was lost while the rows were being committed.") from None
    return {**counts, "added_columns": added}
