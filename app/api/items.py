"""A run's items, the documents behind them, and corrections."""

import contextlib
from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from ...core.control import correcting, scoring, steer, tables
from ...core.control.comparing import compare
from ...core.control.tables import Filters
from ...core.documents.result_table import Layout
from ...core.documents.text import document_of
from ...core.runs.snapshot import Snapshot, load_snapshot
from ...core.runs.texts import InputFile, reading_of
from ...core.spec.errors import Invalid, NotFound, Unreadable
from ...core.spec.jsons import quotable
from ...core.spec.resources import Diff, Document, Facet, Item, ItemPage, Page, Run, Score
from ...core.spec.tabular import TABLE_SUFFIXES
from ...core.store import items, runs
from ...core.store.finding import Sought
from ...core.store.records import ItemRecord, StepRecord
from .routing import App, NamedRun, Operator, Viewer, control, download, new_router, page

router = new_router("items")


class ItemQuery(Filters):
    step: str | None = None
    count: bool = Field(default=False, description="Also give the `total`.")
    after: str | None = Field(default=None, pattern=r"^[0-9]{1,9}:")
    limit: int = Field(default=100, ge=1, le=1000)


class TableQuery(Filters):
    step: str | None = Field(default=None, description="By default the last that fills fields for each item.")
    format: str = Field(default="csv", description="The extension: " + ", ".join(TABLE_SUFFIXES).replace(".", ""))
    include: list[str] | None = Field(default=None, description="Columns of the input. For a review, by default all.")
    quotes: bool = False
    review: bool | None = Field(default=None, description="By default a workbook is laid out for review.")
    keys: bool = Field(default=True, description="False leaves the key column out.")


def _searched(snapshot: Snapshot, query: ItemQuery) -> list[tuple[StepRecord, Sought]]:
    """Without a named step, those that have the columns asked for."""
    query.check()
    if query.step is not None and snapshot.steps:
        return [(step := steer.find_step(snapshot, query.step), tables.sought_in(snapshot, step, query))]
    found = []
    for step in snapshot.steps.values():
        with contextlib.suppress(Invalid):
            found.append((step, tables.sought_in(snapshot, step, query)))
    return found


@router.get("/runs/{thread_id}/items")
async def list_items(run: NamedRun, app: App, query: Annotated[ItemQuery, Query()]) -> ItemPage:
    """By step, then in input order or by `sort`."""
    place, _, from_step = (query.after or "0:").partition(":")
    rows: list[tuple[int, ItemRecord]] = []
    total = 0
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        searched = _searched(snapshot, query)
        first = next((at for at, (step, _) in enumerate(searched) if step.id == from_step), 0)
        for at, (step, sought) in enumerate(searched):
            start, room = int(place) if step.id == from_step else 0, query.limit + 1 - len(rows) if at >= first else 0
            if query.count:
                found, passing = await tables.find_counted(conn, snapshot, step, sought, start, room or 1)
                total += passing
            else:
                found = await tables.find(conn, snapshot, step, sought, start, room) if room else []
            rows += [(n if sought.sort else item.position, item) for n, item in enumerate(found[:room], start + 1)]
    paged = page(rows, query.limit, lambda row: f"{row[0]}:{row[1].step}")
    shown = [Item.model_validate(item, from_attributes=True) for _, item in paged["data"]]
    return ItemPage(data=shown, next=paged["next"], total=total if query.count else None)


@router.patch("/runs/{thread_id}/items")
async def correct_item(who: Operator, thread_id: str, app: App, body: correcting.Edit) -> Run:
    """Corrects, confirms or gives back cells. What depends on them runs again."""
    return await control(app, who, thread_id, lambda conn, run: correcting.correct(conn, run, who, body))


@router.get("/runs/{thread_id}/facets")
async def list_facets(run: NamedRun, app: App, step: str | None = None, field: str | None = None) -> Page[Facet]:
    """For each field of a step, its cells by state and its most frequent values.

    With `field` only for that one, which may be a column of the input."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        return Page(data=await tables.facets(conn, snapshot, tables.table_step(snapshot, step), field), next=None)


@router.get("/runs/{thread_id}/table", response_class=Response, responses={200: {"content": {"*/*": {}}}})
async def get_table(run: NamedRun, app: App, query: Annotated[TableQuery, Query()]) -> Response:
    """A step's table as it stands now, in any run status."""
    query.check()
    if (suffix := "." + query.format.lower().lstrip(".")) not in TABLE_SUFFIXES:
        raise Invalid(f"`format` must be one of {', '.join(suffix[1:] for suffix in TABLE_SUFFIXES)}.")
    snapshot = await app.db.read(load_snapshot, run.id)
    step = tables.table_step(snapshot, query.step)
    review = suffix == ".xlsx" if query.review is None else query.review
    unnamed = tables.input_columns(snapshot, step) if review and query.include is None else []
    layout = Layout(list(filter(None, query.include or unnamed)), query.quotes, review, query.keys)
    name = f"{step.spec.id}{suffix}"
    return download(
        name, await tables.export(app.db, snapshot, step, tables.sought_in(snapshot, step, query), name, layout)
    )


@router.get("/runs/{thread_id}/diff")
async def get_diff(
    who: Viewer, run: NamedRun, app: App, against: str, step: str | None = None,
    limit: Annotated[int, Query(ge=0, le=1_000_000)] = 1000,
) -> Diff:  # fmt: skip
    """The cells whose values differ from those in the run `against`, which is `before`."""
    other = await app.db.read(runs.find, who.workspace, against)
    return await compare(app.db, other.id, run.id, step, limit)


@router.post("/runs/{thread_id}/score")
async def score_run(run: NamedRun, app: App, body: scoring.Gold) -> Score:
    """Right, wrong, missed and invented values, by field and by state. It changes nothing."""
    return await scoring.score(app.db, run, body)


@router.get("/runs/{thread_id}/document")
async def get_document(run: NamedRun, app: App, step: str, key: str) -> Document:
    """The text of the input that an item came from. The positions in its evidence refer to this."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        origin = snapshot.origin(steer.find_step(snapshot, step))
        found = await items.page(conn, run.id, step, origin, 0, 1, key=key) if origin else []
        if not found:
            raise NotFound(f"The step '{step}' has no item '{key}' that came from an input.")
    if (item := found[0]).blob is None:
        return Document(name=key, text=quotable(item.input), page_starts=[])
    file = InputFile.of(snapshot.run, origin, item.input, item.blob)
    try:
        reading = await reading_of(app.db.read, app.db.write, app.settings.limits, file, item.reading)
        document = document_of(key, reading.draft)
    except Unreadable as error:
        raise Invalid(str(error), error.code) from None
    return Document(name=key, text=document.text, page_starts=list(document.page_starts), ocr=list(document.ocr))
