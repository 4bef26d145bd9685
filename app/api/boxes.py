"""Where a quote stands on the original page."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from ...core.cells.item_documents import source_of
from ...core.documents import ocr
from ...core.documents.passage_boxes import boxes_of
from ...core.documents.text import part_at
from ...core.runs.snapshot import find_step, load_snapshot
from ...core.runs.texts import reading_of
from ...core.spec.errors import NotFound
from ...core.spec.resources.items import PageBoxes
from ...core.store import files, items
from .dependencies import App, NamedRun, new_router

router = new_router("items")


class BoxQuery(BaseModel):
    step: str
    key: str
    file: str | None = Field(default=None, description="For a group, the one that the quote names.")
    start: int = Field(ge=0, description="In the item's document, as in its evidence.")
    end: int = Field(ge=0)
    value: list[Annotated[str, Field(max_length=500)]] = Field(
        default=[], max_length=50, description="Values to find within the passage."
    )


@router.get("/runs/{thread_id}/boxes")
async def get_boxes(run: NamedRun, app: App, query: Annotated[BoxQuery, Query()]) -> PageBoxes:
    """For a PDF or a scan, also one that is attached to a mail. A scan is recognised again, which takes seconds."""
    async with app.db.connection() as conn:
        snapshot = await load_snapshot(conn, run.id)
        step = find_step(snapshot, query.step)
        origin = snapshot.origin(step)
        found = await items.page(conn, run.id, query.step, origin, 0, 1, key=query.key) if origin else []
    source = await source_of(app.db.read, snapshot, step, found[0], query.file) if found else None
    content = await app.db.read(files.content, source.file.blob) if source and source.file else None
    if source is None or source.file is None or content is None:
        raise NotFound(f"The step '{query.step}' has no item '{query.key}' that came from a file.")
    file, limits = source.file, app.settings.limits
    draft = (await reading_of(app.db.read, app.db.write, limits, file, source.reading)).draft
    boxes = None
    if located := part_at(draft, query.start):
        part, start = located
        span, can_ocr = (query.start - start, query.end - start), ocr.runs_here(app.settings)
        boxes = await boxes_of(file.name, content, limits, part, span, query.value, can_ocr=can_ocr)
    if boxes is None:
        raise NotFound("That passage is not on a page of a PDF or a picture.")
    return boxes
