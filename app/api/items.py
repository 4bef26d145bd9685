"""A run's items, the documents behind them, and corrections."""

import contextlib
from typing import Annotated, Literal

from fastapi import Query, Request
from pydantic import Field

from ...core.accuracy.doubt_orders import DoubtOrders
from ...core.cells import corrections, tables
from ...core.cells.cell_edits import CellEdit
from ...core.cells.entry_edits import entry_list
from ...core.cells.entry_verdicts import list_fields
from ...core.cells.history import history_of
from ...core.cells.item_documents import document_for, members_of
from ...core.cells.tables import Filters
from ...core.cells.takeovers import take_over
from ...core.proof.sources import continued
from ...core.runs.sight import chain_of
from ...core.runs.snapshot import Snapshot, find_step, load_snapshot
from ...core.spec.errors import Invalid, NotFound
from ...core.spec.job import Strict
from ...core.spec.jsons import quotable
from ...core.spec.resources.common import Page
from ...core.spec.resources.items import CellEvent, Document, Item, ItemPage
from ...core.spec.resources.lists import EntryList
from ...core.spec.resources.runs import Run
from ...core.store import items, runs
from ...core.store.database import Connection
from ...core.store.item_search import Sought
from ...core.store.records import ItemRecord, StepRecord
from .dependencies import App, NamedRun, Reviewer, control, new_router, page

router = new_router("items")


class ItemQuery(Filters):
    step: str | None = None
    order: Literal["doubt"] | None = Field(default=None, description="Of one step, the likeliest mistakes first.")
    count: bool = Field(default=False, description="Also give the `total`.")
    after: str | None = Field(default=None, pattern=r"^[0-9]{1,9}:")
    limit: int = Field(default=100, ge=1, le=1000)


def _searched(snapshot: Snapshot, query: ItemQuery) -> list[tuple[StepRecord, Sought]]:
    """Without a named step, those that have the columns asked for."""
    if query.step is not None and snapshot.steps:
        step = find_step(snapshot, query.step)
        return [(step, tables.sought_in(snapshot, step, query))]
    found = []
    for step in snapshot.steps.values():
        with contextlib.suppress(Invalid):
            found.append((step, tables.sought_in(snapshot, step, query)))
    return found


@router.get("/runs/{thread_id}/items")
async def list_items(run: NamedRun, app: App, query: Annotated[ItemQuery, Query()], request: Request) -> ItemPage:
    """By step, then in input order or by `sort`."""
    query.check()
    place, _, from_step = (query.after or "0:").partition(":")  # a cursor is PLACE:STEP
    if query.order:
        snapshot = await app.db.read(load_snapshot, run.id)
        return await _by_doubt(request.app.state.doubt_orders, snapshot, query, int(place))
    async with app.db.connection() as conn:
        return await _by_step(conn, await load_snapshot(conn, run.id), query, from_step, int(place))


async def _by_step(conn: Connection, snapshot: Snapshot, query: ItemQuery, from_step: str, after: int) -> ItemPage:
    """An item's place is its position, or in a sorted list its rank."""
    rows: list[tuple[int, ItemRecord]] = []
    total = 0
    searched = _searched(snapshot, query)
    first = next((at for at, (step, _) in enumerate(searched) if step.id == from_step), 0)
    for at, (step, sought) in enumerate(searched):
        start = after if step.id == from_step else 0
        room = query.limit + 1 - len(rows) if at >= first else 0  # a step before the cursor is only counted
        if query.count:
            found, passing = await tables.find_counted(conn, snapshot, step, sought, start, room or 1)
            total += passing
        else:
            found = await tables.find(conn, snapshot, step, sought, start, room) if room else []
        rows += [(n if sought.sort else item.position, item) for n, item in enumerate(found[:room], start + 1)]
    paged = page(rows, query.limit, lambda row: f"{row[0]}:{row[1].step}")
    shown = [Item.model_validate(item, from_attributes=True) for _, item in paged["data"]]
    return ItemPage(data=shown, next=paged["next"], total=total if query.count else None)


async def _by_doubt(orders: DoubtOrders, snapshot: Snapshot, query: ItemQuery, after: int) -> ItemPage:
    if query.sort:
        raise Invalid("Give either `order` or `sort`.")
    step = tables.table_step(snapshot, query.step)
    found, total = await orders.page(snapshot, step, tables.sought_in(snapshot, step, query), after, query.limit + 1)
    paged = page(found, query.limit, lambda row: f"{row[0]}:{step.id}")
    shown = [
        Item.model_validate(item, from_attributes=True).model_copy(update={"doubt": doubt})
        for _, item, doubt in paged["data"]
    ]
    return ItemPage(data=shown, next=paged["next"], total=total if query.count else None)


@router.patch("/runs/{thread_id}/items")
async def correct_item(who: Reviewer, thread_id: str, app: App, body: CellEdit) -> Run:
    """Corrects, confirms or gives back cells. What depends on them runs again."""
    return await control(app, who, thread_id, lambda conn, run: corrections.correct(conn, app, run, who.name, body))


@router.get("/runs/{thread_id}/entries")
async def list_entries(run: NamedRun, app: App, step: str, key: str, field: str) -> EntryList:
    """One list of an item: each entry with its id, state and quote, and the gaps."""
    async with app.db.connection() as conn:
        found = find_step(await load_snapshot(conn, run.id), step)
        item = next(iter(await items.page(conn, run.id, found.id, None, 0, 1, key=key)), None)
    if item is None or field not in list_fields(found.spec):
        raise NotFound(f"The step '{step}' has no item '{key}' with a list '{field}'.")
    return entry_list(item.result, field)


@router.get("/runs/{thread_id}/cells/history")
async def get_cell_history(run: NamedRun, app: App, step: str, key: str, field: str | None = None) -> Page[CellEvent]:
    """The model's values and people's words, oldest first: for one field of the item, or for all."""
    async with app.db.connection() as conn:
        return Page(data=await history_of(conn, await load_snapshot(conn, run.id), step, key, field), next=None)


class Takeover(Strict):
    source: str = Field(description="The thread id of a fork, or of the parent.")


@router.post("/runs/{thread_id}/corrections")
async def take_corrections(who: Reviewer, thread_id: str, app: App, body: Takeover) -> Run:
    """Takes over what people have corrected there since. For each cell, the later word stands."""
    source = await app.db.read(runs.find, who.workspace, body.source)
    return await control(app, who, thread_id, lambda conn, run: take_over(conn, run, source))


@router.get("/runs/{thread_id}/document")
async def get_document(run: NamedRun, app: App, step: str, key: str, file: str | None = None) -> Document:
    """The text of an item's input, then what tools made of it on the way. Its evidence's positions refer to this.

    For a group with quotes, the text of the `file` that a quote names, or else of its first."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        origin = snapshot.origin(find_step(snapshot, step))
        found = await items.page(conn, run.id, step, origin, 0, 1, key=key) if origin else []
        if not found:
            raise NotFound(f"The step '{step}' has no item '{key}' that came from an input.")
        made = await _made_by_tools(conn, snapshot, snapshot.steps[step], found[0])
    record = snapshot.steps[step]
    file = file or next(iter(members_of(record, found[0])), None)
    own = await document_for(app.db.read, app.db.write, app.settings.limits, snapshot, record, found[0], file)
    document = continued(own, made)
    return Document(
        name=file or key, text=document.text, page_starts=list(document.page_starts), ocr=list(document.ocr)
    )


async def _made_by_tools(conn: Connection, snapshot: Snapshot, step: StepRecord, item: ItemRecord) -> list[str]:
    tools = [each for each in reversed(chain_of(snapshot, step)) if step.spec.quotes and not each.spec.asks_model]
    found = [await items.at(conn, snapshot.run.id, tool.id, None, [item.position]) for tool in tools]
    return [quotable(results[0].output) for results in found if results]
