"""Threads, their state and their history."""

import uuid
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...core.control import controls
from ...core.spec.errors import Conflict, Invalid, NotFound
from ...core.spec.job import ThreadId
from ...core.spec.jsons import Row
from ...core.store import runs, threads
from ...core.store.database import Connection
from ...core.store.threads import StoredThread
from ..api.dependencies import App, Operator, Viewer, control, new_router
from .objects import (
    OWN_METADATA,
    PREFIX,
    THREAD_STATUS,
    Limit,
    NamedThread,
    Offset,
    ThreadStatus,
    find_thread,
    standing,
    thread_view,
)

router = new_router("langgraph", PREFIX)


class NewThread(BaseModel):
    thread_id: ThreadId | None = None
    metadata: Row = {}
    if_exists: Literal["raise", "do_nothing"] = "raise"
    supersteps: Any = None


class ThreadSearch(BaseModel):
    ids: Annotated[list[str], Field(max_length=10_000)] | None = None
    status: ThreadStatus | None = None
    metadata: Row = {}
    values: Any = None
    sort_by: Literal["created_at", "updated_at", "thread_id"] = "created_at"
    sort_order: Literal["asc", "desc"] = "desc"
    limit: Limit = 10
    offset: Offset = 0


class CheckpointName(BaseModel):
    checkpoint_id: str | None = None


class StateQuery(BaseModel):
    checkpoint: CheckpointName


class HistoryQuery(BaseModel):
    limit: Limit = 10
    before: CheckpointName | str | None = None
    metadata: Any = None


class StateUpdate(BaseModel):
    values: Any = None
    as_node: str | None = None


@router.post("/threads")
async def create_thread(who: Operator, app: App, body: NewThread) -> Row:
    if body.supersteps:
        raise Invalid("`supersteps` is not supported: a thread's state comes from its job.")
    thread_id = body.thread_id or str(uuid.uuid4())
    async with app.db.transaction() as conn:
        if not await threads.add(conn, who.workspace, thread_id, body.metadata) and body.if_exists == "raise":
            raise Conflict(f"The thread '{thread_id}' exists already.")
        return await thread_view(conn, app, await find_thread(conn, who.workspace, thread_id))


@router.post("/threads/search")
async def search_threads(who: Viewer, app: App, wanted: ThreadSearch) -> list[Row]:
    """Runs that were started in any other way are threads too."""
    if wanted.values:
        raise Invalid("A search by `values` is not supported. Search by `metadata`, `status` or `ids`.")
    async with app.db.connection() as conn:
        found = await threads.search(
            conn,
            who.workspace,
            statuses=[ours for ours, theirs in THREAD_STATUS.items() if wanted.status in (None, theirs)],
            every_has=OWN_METADATA,
            descending=wanted.sort_order == "desc",
            **wanted.model_dump(include={"ids", "metadata", "sort_by", "offset", "limit"}),
        )
        return [await thread_view(conn, app, thread) for thread in found]


@router.get("/threads/{thread_id}")
async def get_thread(thread: NamedThread, app: App) -> Row:
    return await app.db.read(thread_view, app, thread)


@router.delete("/threads/{thread_id}", status_code=204)
async def delete_thread(who: Operator, thread: NamedThread, app: App) -> None:
    """One that has no job, or whose job has ended."""
    async with app.db.transaction() as conn:
        if thread["run_id"] is not None:
            await controls.delete(conn, await runs.get(conn, thread["run_id"], lock=True))
        await threads.delete(conn, who.workspace, thread["thread_id"])


def _checkpoint(thread: StoredThread, checkpoint_id: str | None) -> Row:
    return {"thread_id": thread["thread_id"], "checkpoint_ns": "", "checkpoint_id": checkpoint_id, "checkpoint_map": {}}


def _state(thread: StoredThread, saved: Row) -> Row:
    parent = saved.get("parent_id")
    return {
        "values": saved.get("values", {}),
        "next": saved.get("next", []),
        "checkpoint": _checkpoint(thread, saved.get("id")),
        "parent_checkpoint": parent and _checkpoint(thread, parent),
        "metadata": {"step": saved.get("step")},
        "created_at": saved.get("created_at"),
        "tasks": [],
        "interrupts": [],
    }


async def _history(conn: Connection, thread: StoredThread, before: str | None, limit: int) -> list[Row]:
    from ...core.durable.checkpoints import history  # LangGraph is slow to import

    found = await history(conn, await runs.get(conn, thread["run_id"]), before, limit) if thread["run_id"] else []
    return [_state(thread, saved) for saved in found]


@router.get("/threads/{thread_id}/state")
async def get_state(thread: NamedThread, app: App) -> Row:
    async with app.db.connection() as conn:
        (newest,) = await _history(conn, thread, None, 1) or [_state(thread, {})]
        values, interrupts = await standing(conn, app, thread["run_id"])
    blank = {"name": "wait", "error": None, "checkpoint": None, "state": None, "result": None}
    tasks = [blank | {"id": interrupt["id"], "interrupts": [interrupt]} for interrupt in interrupts]
    # A run that is cancelled, or paused before it began, writes no checkpoint about that.
    unfinished = values and not values["ended_at"]
    ahead = (newest["next"] or ["plan"]) if unfinished else []
    return newest | {"values": values, "next": ahead, "tasks": tasks, "interrupts": interrupts}


@router.get("/threads/{thread_id}/state/{checkpoint_id}")
async def get_state_at(thread: NamedThread, checkpoint_id: str, app: App) -> Row:
    # Ids sort as text, so the newest one before this longer text is the id itself.
    for state in await app.db.read(_history, thread, f"{checkpoint_id}0", 1):
        if state["checkpoint"]["checkpoint_id"] == checkpoint_id:
            return state
    raise NotFound(f"The thread '{thread['thread_id']}' has no checkpoint '{checkpoint_id}'.")


@router.post("/threads/{thread_id}/state/checkpoint")
async def query_state(thread: NamedThread, app: App, body: StateQuery) -> Row:
    named = body.checkpoint.checkpoint_id
    return await (get_state_at(thread, named, app) if named else get_state(thread, app))


@router.post("/threads/{thread_id}/history")
async def get_history(thread: NamedThread, app: App, body: HistoryQuery) -> list[Row]:
    """The graph's checkpoints, newest first."""
    if body.metadata:
        raise Invalid("A history cannot be filtered by `metadata`.")
    before = body.before.checkpoint_id if isinstance(body.before, CheckpointName) else body.before
    return await app.db.read(_history, thread, before, body.limit)


@router.post("/threads/{thread_id}/state")
async def update_state(who: Operator, thread: NamedThread, app: App, body: StateUpdate) -> Row:
    """Only the update with which Agent Inbox dismisses a thread. It cancels the job."""
    if body.values or body.as_node != "__end__":
        raise Invalid("A thread's state cannot be written. To correct a result, use PATCH /v1/runs/{thread_id}/items.")
    await control(app, who, thread["thread_id"], lambda conn, run: controls.cancel(conn, run, who))
    return {"checkpoint": (await get_state(thread, app))["checkpoint"]}
