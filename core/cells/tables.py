"""Reading a step's table: finding its items, counting its cells, and exporting it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from typing import IO, get_args

from pydantic import BaseModel, Field

from ..exports.linked_rows import with_linked_columns
from ..exports.result_table import Layout, ResultTable, lay_out
from ..exports.review_book import write_table_file
from ..exports.spooled_entries import SpooledEntries
from ..runs.item_order import as_one_table
from ..runs.snapshot import Snapshot, find_step, own_list
from ..spec import large_results
from ..spec.cells import CellState, cell_names
from ..spec.errors import Invalid, NotFound
from ..spec.jsons import clip
from ..spec.links import linked_columns, linked_source
from ..spec.list_sources import ListSource, lists_of
from ..spec.references import list_named
from ..spec.resources.items import Facet
from ..spec.shapes import columns_of, table_fields
from ..spec.states import ItemStatus
from ..spec.tools import Entry, as_row, lone_rows
from ..store import inputs, item_search, items
from ..store.database import Connection, Database
from ..store.item_search import Column, Sought
from ..store.records import ItemRecord, StepRecord

PAGE = 1000


class Filters(BaseModel):
    status: ItemStatus | None = None
    key: str | None = None
    state: str | None = Field(default=None, description="One or more, with commas: of any cell, or of `field`.")
    field: str | None = Field(default=None, description="A field, or a column of the input.")
    value: str | None = Field(default=None, max_length=50_000, description="That `field` has, or has in its list.")
    q: str | None = Field(
        default=None, max_length=200, description="Part of the key, input, output, unproven values or error."
    )
    unread: bool | None = Field(default=None, description="Whether the model was not given part of its file, or any.")
    gaps: bool | None = Field(default=None, description="Whether one of its lists is known to be incomplete.")
    audit: int | None = Field(default=None, ge=1, lt=2**62, description="The id of one whose sample they are in.")
    sort: str | None = Field(default=None, description="A field, a column of the input or `key`. `-NAME` reverses.")

    def check(self) -> None:
        if unknown := set(filter(None, (self.state or "").split(","))) - set(get_args(CellState)):
            raise Invalid(f"'{clip(min(unknown), 80)}' is no state. There are: {', '.join(get_args(CellState))}.")
        if self.value is not None and self.field is None:
            raise Invalid("`value` needs the `field` that is to have it.")


def table_step(snapshot: Snapshot, step_id: str | None) -> StepRecord:
    """By default the last step that fills fields for each item, or else the last that has cells."""
    if step_id is not None:
        return find_step(snapshot, step_id)
    candidates = [step for step in snapshot.top if cell_names(step.spec)]
    if not candidates:
        raise NotFound("The run has no table yet. Name a `step`, or wait for its plan.")
    return max(reversed(candidates), key=lambda step: (bool(step.spec.has_items), bool(step.spec.fields)))


def input_columns(snapshot: Snapshot, step: StepRecord) -> list[str]:
    profile = snapshot.run.profile.get(snapshot.origin(step) or "", {})
    return [] if profile.get("kind") == "files" else profile.get("columns") or []


def sought_in(snapshot: Snapshot, step: StepRecord, filters: Filters) -> Sought:
    """Raises Invalid if the step has no such column."""
    own, given = columns_of(step.spec), input_columns(snapshot, step)

    def column(name: str, *also: str) -> Column:
        if own is not None and name not in (*own, *given, *also):
            raise Invalid(
                f"The step '{step.id}' has no column '{clip(name, 200)}'. It has: {', '.join([*own, *given])}."
            )
        return Column(name, of_input=name in given and name not in (own or ()))

    sort = filters.sort or None
    descending = sort is not None and sort.startswith("-") and sort not in (*(own or ()), *given)
    return Sought(
        status=filters.status,
        key=filters.key,
        states=tuple(filter(None, (filters.state or "").split(","))),
        column=None if filters.field is None else column(filters.field),
        value=filters.value,
        words=(filters.q or "").strip() or None,
        unread=filters.unread,
        gaps=filters.gaps,
        audit=filters.audit,
        sort=None if sort is None else column(sort[1:] if descending else sort, "key"),
        descending=descending,
    )


async def find(
    conn: Connection, snapshot: Snapshot, step: StepRecord, sought: Sought, after: int, limit: int
) -> list[ItemRecord]:
    """`after` is a position, or with a sort the number of items to pass over."""
    run_id, origin = snapshot.run.id, snapshot.origin(step)
    if sought == Sought(status=sought.status, key=sought.key):
        if sought.status and not step.counts.get(sought.status):
            return []
        return await items.page(conn, run_id, step.id, origin, after, limit, sought.status, sought.key)
    positions = await item_search.positions(conn, run_id, step.id, origin, sought, after, limit)
    return await items.at(conn, run_id, step.id, origin, positions)


async def item_with_key(conn: Connection, snapshot: Snapshot, step: StepRecord, key: str) -> ItemRecord:
    found = await items.page(conn, snapshot.run.id, step.id, snapshot.origin(step), 0, 1, key=key)
    if not found:
        raise NotFound(f"The step '{step.id}' has no item '{key}'.")
    return found[0]


async def find_counted(
    conn: Connection, snapshot: Snapshot, step: StepRecord, sought: Sought, after: int, limit: int
) -> tuple[list[ItemRecord], int]:
    """Like `find`, with the number of all that pass the filters."""
    if replace(sought, sort=None, descending=False) == Sought(status=sought.status):
        total = step.counts.get(sought.status, 0) if sought.status else step.total
        return await find(conn, snapshot, step, sought, after, limit), total
    run_id, origin = snapshot.run.id, snapshot.origin(step)
    positions, total = await item_search.counted_positions(conn, run_id, step.id, origin, sought, after, limit)
    return await items.at(conn, run_id, step.id, origin, positions), total


async def facets(conn: Connection, snapshot: Snapshot, step: StepRecord, field: str | None = None) -> list[Facet]:
    named = sought_in(snapshot, step, Filters(field=field)).column
    run_id, origin, found = snapshot.run.id, snapshot.origin(step), []
    for column in [named] if named else map(Column, cell_names(step.spec)):
        states, values = await item_search.facet(conn, run_id, step.id, origin, column)
        found.append(Facet.model_validate({"field": column.name, "states": states, "values": values}))
    return found


async def each_item(db: Database, snapshot: Snapshot, step: StepRecord, sought: Sought) -> AsyncIterator[ItemRecord]:
    async for page in each_page(db, snapshot, step, sought):
        for item in page:
            yield item


async def each_page(
    db: Database, snapshot: Snapshot, step: StepRecord, sought: Sought
) -> AsyncIterator[list[ItemRecord]]:
    run_id, origin = snapshot.run.id, snapshot.origin(step)
    read = items.at if snapshot.revision is None else partial(items.as_left, revision=snapshot.revision)
    positions = await db.read(
        item_search.all_positions, run_id, step.id, origin, replace(sought, revision=snapshot.revision)
    )
    for at in range(0, len(positions), PAGE):
        yield await db.read(read, run_id, step.id, origin, list(positions[at : at + PAGE]))


async def entries_of(
    db: Database, snapshot: Snapshot, step: StepRecord, sought: Sought, include: list[str]
) -> Sequence[Entry]:
    """The items that have cells or an error, also those that failed before they reached the step."""
    found = [each_item(db, snapshot, step, sought)]
    if sought in (Sought(), Sought(status="failed")):
        failed_steps = [earlier for earlier in snapshot.upstream(step) if earlier.count("failed")]
        found += [each_item(db, snapshot, earlier, Sought(status="failed")) for earlier in failed_steps]
    entries = SpooledEntries()
    async for item in as_one_table(step.id, *found):
        if sought.status or item.is_in_table:
            entries.append(replace(item.entry, input={name: as_row(item.input).get(name) for name in include}))
    if large_results.may_be_large(step.spec) and entries and large_results.is_large(entries[0].value):
        return await _stored_rows(db, snapshot, step)
    return entries if step.spec.has_items else [row for entry in entries for row in lone_rows(entry)]


async def _stored_rows(db: Database, snapshot: Snapshot, step: StepRecord) -> SpooledEntries:
    entries = SpooledEntries()
    while page := await db.read(inputs.page, snapshot.run.id, own_list(step), len(entries), PAGE):
        for row in page:
            entries.append(Entry(row["key"], row["value"]))
    return entries


def table_source(snapshot: Snapshot, source: str | None) -> tuple[StepRecord, ListSource | None]:
    """A step, or with `STEP.FIELD` one of its lists."""
    named = list_named(source)
    if named is None or source in snapshot.steps:
        return table_step(snapshot, source), None
    step = find_step(snapshot, named[0])
    listed = ListSource.of(step.spec, named[1])
    if listed is None:
        known = ", ".join(lists_of(step.spec)) or "none"
        raise NotFound(f"The step '{step.id}' has no list '{clip(named[1], 200)}'. It has: {known}.")
    return step, listed


def _rows_of(listed: ListSource, entries: Sequence[Entry]) -> SpooledEntries:
    rows = SpooledEntries()
    for entry in entries:
        for row in listed.rows(entry):
            rows.append(row)
    return rows


async def each_input_row(db: Database, snapshot: Snapshot, name: str) -> AsyncIterator[Entry]:
    after, run_id, revision = 0, snapshot.run.id, snapshot.revision
    while True:
        if revision is None:
            page = await db.read(inputs.page, run_id, name, after, PAGE)
        else:
            page = await db.read(inputs.page_at, run_id, name, after, PAGE, revision=revision)
        if not page:
            return
        for row in page:
            yield Entry(row["key"], row["value"])
        after = page[-1]["position"]


def linked_entries(db: Database, snapshot: Snapshot, step: StepRecord) -> AsyncIterator[Entry]:
    """The rows that the step's links may name."""
    name = linked_source(step.spec)
    if source := snapshot.named(step, name):
        return (item.entry async for item in each_item(db, snapshot, source, Sought(status="succeeded")))
    return each_input_row(db, snapshot, name)


async def laid_out(
    db: Database, snapshot: Snapshot, step: StepRecord, sought: Sought, layout: Layout, listed: ListSource | None = None
) -> ResultTable:
    known, linked = [*input_columns(snapshot, step), "name"], linked_columns(step.spec, layout.include)
    if unknown := [column for column in layout.include if column not in (*known, *linked)]:
        raise Invalid(f"The input has no column '{clip(unknown[0], 200)}'. It has: {', '.join(known[:-1]) or 'none'}.")
    entries = await entries_of(db, snapshot, step, sought, list(layout.include))
    if linked:
        entries = await with_linked_columns(entries, step.spec, layout.include, linked_entries(db, snapshot, step))
    if listed:
        rows = await asyncio.to_thread(_rows_of, listed, entries)
        return await asyncio.to_thread(lay_out, rows, [field.name for field in listed.fields], listed.fields, layout)
    names = columns_of(step.spec) if step.spec.has_items else None
    return await asyncio.to_thread(lay_out, entries, names, table_fields(step.spec), layout)


async def export(
    db: Database, snapshot: Snapshot, step: StepRecord, sought: Sought, name: str, layout: Layout, file: IO[bytes],
    *, listed: ListSource | None = None,
) -> None:  # fmt: skip
    table = await laid_out(db, snapshot, step, sought, layout, listed)
    fields = listed.fields if listed else table_fields(step.spec)
    try:
        await asyncio.to_thread(write_table_file, name, table, fields, layout, file)
    except ValueError as error:
        raise Invalid(str(error), "bad_table") from None
