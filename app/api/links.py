"""The candidates of a `match` or `dedupe` step."""

from typing import Annotated

from fastapi import Query

from ...core.cells.link_candidates import choices_for
from ...core.runs.snapshot import load_snapshot
from ...core.spec.links import LinkChoices
from .dependencies import App, NamedRun, new_router

router = new_router("items")


@router.get("/runs/{thread_id}/candidates")
async def list_candidates(
    run: NamedRun, app: App, step: str, key: str, q: Annotated[str | None, Query(max_length=200)] = None
) -> LinkChoices:
    """A row with its match first, and then its other candidates. With `q`, the first 20 rows that have those words."""
    async with app.db.connection() as conn:
        return await choices_for(conn, await load_snapshot(conn, run.id), step, key, (q or "").strip())
