"""A workspace's long-term memory."""

from typing import Annotated

from fastapi import Query

from ...core.spec.errors import NotFound
from ...core.spec.resources.common import Page
from ...core.spec.resources.trail import Memory
from ...core.store import memories
from .dependencies import App, Limit, Operator, Viewer, new_router, page

router = new_router("memories")


@router.get("/memories")
async def list_memories(
    who: Viewer, app: App, after: Annotated[int, Query(ge=0, lt=2**31)] = 0, limit: Limit = 100
) -> Page[Memory]:
    """Newest first."""
    return page(await app.db.read(memories.newest, who.workspace, after, limit + 1), limit, lambda _: after + limit)


@router.delete("/memories/{memory_id}", status_code=204)
async def delete_memory(who: Operator, memory_id: str, app: App) -> None:
    if not await app.db.read(memories.exists, who.workspace, memory_id):
        raise NotFound(f"There is no memory '{memory_id}'.")
    await app.db.read(memories.put, who.workspace, memory_id, None)
