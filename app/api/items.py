"""A run's items, the documents behind them, and corrections."""

from typing import Annotated, Any

from fastapi import Query

from ...core.control import steer
from ...core.documents.text import read_document
from ...core.runs.snapshot import load_snapshot
from ...core.spec.errors import Invalid, NotFound, Unreadable
from ...core.spec.job import Strict
from ...core.spec.jsons import clean, quotable
from ...core.spec.resources import Document, Item, Page, Run
from ...core.spec.states import ItemStatus
from ...core.store import files, items
from ...core.store.records import ItemRecord
from .routing import App, Limit, NamedRun, Operator, control, new_router, page

router = new_router("items")


class Correction(Strict):
    step: str
    key: str
    output: Any


@router.get("/runs/{thread_id}/items")
async def list_items(
    run: NamedRun, app: App, step: str | None = None, status: ItemStatus | None = None, key: str | None = None,
    after: Annotated[str | None, Query(pattern=r"^[0-9]{1,9}:")] = None, limit: Limit = 100,
) -> Page[Item]:  # fmt: skip
    """By step, then in input order."""
    position, _, from_step = (after or "0:").partition(":")
    rows: list[ItemRecord] = []
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        names = list(snapshot.steps) if step is None or not snapshot.steps else [steer.find_step(snapshot, step).id]
        for name in names[names.index(from_step) if from_step in names else 0 :]:
            if len(rows) <= limit and (status is None or snapshot.steps[name].count(status)):
                start = int(position) if name == from_step else 0
                rows += await items.page(conn, run.id, name, None, start, limit + 1 - len(rows), status, key)
    return page(rows, limit, lambda row: f"{row.position}:{row.step}")


@router.patch("/runs/{thread_id}/items")
async def correct_item(who: Operator, thread_id: str, app: App, body: Correction) -> Run:
    """Replaces a result. What depends on it runs again."""
    return await control(
        app, who, thread_id, lambda conn, run: steer.correct(conn, run, who, body.step, body.key, body.output)
    )


@router.get("/runs/{thread_id}/document")
async def get_document(run: NamedRun, app: App, step: str, key: str) -> Document:
    """The text of the input that an item came from. The positions in its evidence refer to this."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        origin = snapshot.origin(steer.find_step(snapshot, step))
        found = await items.page(conn, run.id, step, origin, 0, 1, key=key) if origin else []
        if not found:
            raise NotFound(f"The step '{step}' has no item '{key}' that came from an input.")
        content = await files.content(conn, found[0].blob) if found[0].blob else None
    if content is None:
        return Document(name=key, text=quotable(found[0].input), page_starts=[])
    try:
        document = await read_document(key, content, app.settings.limits)
    except Unreadable as error:
        raise Invalid(str(error), error.code) from None
    return Document(name=key, text=clean(document.text), page_starts=list(document.page_starts))
