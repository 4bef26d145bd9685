"""A step's cells against gold: a table of right values, or the cells that people reviewed in a run."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from ..runs.snapshot import Snapshot, load_snapshot
from ..spec.cells import Cell, cell_names, fields_of
from ..spec.errors import Invalid
from ..spec.job import OutputField, Strict
from ..spec.jsons import Row, clip
from ..spec.resources.comparisons import Mistake, Score, Tally
from ..spec.tools import as_row
from ..store import runs
from ..store.database import Database
from ..store.item_search import Sought
from ..store.records import ItemRecord, RunRecord, StepRecord
from .tables import each_item, input_columns, table_step
from .verdicts import NOT_SCORED, SPELLINGS_OF_NAMES, best_match, plain, verdict_on

MISTAKES_LISTED = 1000
_KEY_TITLES = ("key", "file", "filename", "name", "document", "path", "id", "line", "row")


class Gold(Strict):
    rows: list[Row] | None = Field(default=None, description="A column names each item; the others are fields.")
    run: str | None = Field(default=None, description="A run whose corrected and confirmed cells are the gold.")
    step: str | None = Field(default=None, description="By default the last that fills fields for each item.")
    match: str | None = Field(default=None, description="The column that names the items, if that is unclear.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.rows is None) == (self.run is None):
            raise ValueError("give either rows or run")
        return self


@dataclass(frozen=True, slots=True)
class _Answers:
    """An item, with the model's own cells."""

    key: str
    position: int
    input: Row  # the columns that it may be matched by
    cells: dict[str, Cell] | None  # None if it has no result

    @classmethod
    def of(cls, item: ItemRecord, names: list[str], handles: Row) -> Self:
        result = item.result
        own = {name: cell for name in names if (cell := result.own(name))}
        return cls(item.key, item.position, handles, own if item.status == "succeeded" else None)


Pairs = list[tuple[_Answers | None, Row]]  # for each gold row: its item, and its right values by field


async def score(db: Database, run: RunRecord, gold: Gold) -> Score:
    """Only the items that the gold may name are held, so memory grows with the gold and not with the table."""
    snapshot = await db.read(load_snapshot, run.id)
    step = table_step(snapshot, gold.step)
    if gold.run is None:
        pairs = await _from_table(db, snapshot, step, gold)
    else:
        other = await db.read(runs.find, run.workspace, gold.run)
        pairs = await _from_reviews(db, await db.read(load_snapshot, other.id), snapshot, step)
    return await asyncio.to_thread(_tally, step, pairs)


async def gold_by_position(db: Database, run: RunRecord, gold: Gold) -> dict[int, Row]:
    """A table's right values, for each item that it names."""
    snapshot = await db.read(load_snapshot, run.id)
    pairs = await _from_table(db, snapshot, table_step(snapshot, gold.step), gold)
    return {item.position: values for item, values in pairs if item}


class _Candidates:
    """The items whose key, or whose value in a column, one of the gold's columns has too."""

    def __init__(self, rows: list[Row], titles: list[str], given: list[str], names: list[str]) -> None:
        self.found: list[_Answers] = []
        self.is_numbered, self.first_key, self._names = False, "", names
        self.columns = [name for name in given if name != "key" and plain(name) in map(plain, titles)]
        # Two items of one name are enough to show that it names no single item.
        self._room = {
            (handle, spell, spell(row.get(title))): 2
            for handle in ("key", *self.columns)
            for title in titles
            if handle == "key" or plain(handle) == plain(title)
            for spell in SPELLINGS_OF_NAMES
            for row in rows
        }

    def see(self, item: ItemRecord) -> None:
        self.is_numbered |= item.identity != item.key
        self.first_key = self.first_key or item.key
        handles = {name: as_row(item.input).get(name) for name in self.columns} | {"key": item.key}
        spelled = [(handle, spell, spell(value)) for handle, value in handles.items() for spell in SPELLINGS_OF_NAMES]
        wanted = [name for name in spelled if self._room.get(name)]
        for name in wanted:
            self._room[name] -= 1
        if wanted:
            self.found.append(_Answers.of(item, self._names, handles))


async def _from_table(db: Database, snapshot: Snapshot, step: StepRecord, gold: Gold) -> Pairs:
    rows, names = gold.rows or [], cell_names(step.spec)
    titles = list({title: None for row in rows for title in row})
    has = f"The gold has the columns: {clip(', '.join(titles), 500) or 'none'}."
    by_spelling = {plain(title): title for title in reversed(titles)}
    scored = {name: name if name in titles else by_spelling.get(plain(name)) for name in names}
    scored = {name: title for name, title in scored.items() if title and title != gold.match}
    if not scored:
        raise Invalid(f"No column is named after one of the fields {', '.join(names)}. {has}", "bad_gold")
    if gold.match is not None and gold.match not in titles:
        raise Invalid(f"There is no column '{clip(gold.match, 200)}' to match by. {has}", "bad_gold")
    free = [gold.match] if gold.match else [title for title in titles if title not in scored.values()]
    candidates = await asyncio.to_thread(_Candidates, rows, free, input_columns(snapshot, step), names)
    async for item in each_item(db, snapshot, step, Sought()):
        candidates.see(item)
    found = candidates.found
    keys = {"key": [each.key for each in found]}
    handles = {name: [each.input[name] for each in found] for name in candidates.columns}
    keyed = [title for title in free if gold.match or not candidates.is_numbered or plain(title) in _KEY_TITLES]
    # A column of the input comes first: it still matches after rows were inserted above.
    by_column = await asyncio.to_thread(best_match, rows, free, handles)
    matched = max(by_column, await asyncio.to_thread(best_match, rows, keyed, keys), key=len)
    if not matched:
        such = f", such as '{clip(candidates.first_key, 100)}'," if candidates.first_key else ""
        advice = f"It needs a column with each item's key{such} or with a column of the input, each value once."
        raise Invalid(f"No row of the gold matches an item. {advice} {has}", "bad_gold")
    return [
        (found[matched[at]] if at in matched else None, {name: row.get(title) for name, title in scored.items()})
        for at, row in enumerate(rows)
    ]


async def _from_reviews(db: Database, other: Snapshot, snapshot: Snapshot, step: StepRecord) -> Pairs:
    names, theirs = cell_names(step.spec), table_step(other, step.id if step.id in other.steps else None)
    reviewed: dict[str, Row] = {}
    async for item in each_item(db, other, theirs, Sought(states=("corrected", "confirmed"))):
        if values := {name: item.output[name] for name in names if name in (item.reviewed or {})}:
            reviewed[item.identity] = values
    if not reviewed:
        message = f"Nobody has corrected or confirmed a cell of these fields in {other.run.thread_id}."
        raise Invalid(f"{message} Review some, or give a table.", "bad_gold")
    items = each_item(db, snapshot, step, Sought())
    found = {item.identity: _Answers.of(item, names, {}) async for item in items if item.identity in reviewed}
    return [(found.get(identity), values) for identity, values in reviewed.items()]


def _cells(step: StepRecord, pairs: Pairs) -> Iterator[tuple[str, OutputField, Cell, Any]]:
    fields = fields_of(step.spec)
    for item, values in pairs:
        for name, right in values.items():
            if item and item.cells and name in item.cells and right != NOT_SCORED:
                yield item.key, fields[name], item.cells[name], right


def _tally(step: StepRecord, pairs: Pairs) -> Score:
    result = Score(
        step=step.id,
        rows=sum(bool(item and item.cells) for item, _ in pairs),
        unmatched=sum(item is None for item, _ in pairs),
        without_result=sum(item is not None and not item.cells for item, _ in pairs),
    )
    for key, field, cell, right in _cells(step, pairs):
        verdict = verdict_on(cell.value, right, field)
        by_field, by_state = result.by_field, result.by_state
        for tally in (result.total, by_field.setdefault(field.name, Tally()), by_state.setdefault(cell.state, Tally())):
            setattr(tally, verdict, getattr(tally, verdict) + 1)
        if cell.state == "unproven" and verdict != "right" and verdict_on(cell.claim, right, field) == "right":
            result.right_but_unproven += 1
        if verdict not in ("right", "rightly_empty") and len(result.mistakes) < MISTAKES_LISTED:
            shown = {"value": cell.claim, "gold": right, "state": cell.state}
            result.mistakes.append(Mistake(key=key, field=field.name, verdict=verdict, **shown))
    return result
