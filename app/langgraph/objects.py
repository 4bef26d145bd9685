"""Perdure's records in the SDK's shapes."""

from typing import Annotated, Literal

from fastapi import Depends
from pydantic import Field

from ...core.control.views import run_views
from ...core.services import Services
from ...core.spec.errors import NotFound
from ...core.spec.jsons import Row
from ...core.store import approvals, runs, threads
from ...core.store.database import Connection
from ...core.store.threads import StoredThread, StoredTurn
from ..api.dependencies import App, Viewer
from .interrupts import interrupt_of

PREFIX = "/langgraph"
ASSISTANT = "perdure"
OWN_METADATA = {"graph_id": ASSISTANT, "assistant_id": ASSISTANT}
INTERRUPTS_SHOWN = 100
RESUMABLE = ("waiting", "paused")

Limit = Annotated[int, Field(ge=1, le=1000)]
Offset = Annotated[int, Field(ge=0, lt=2**31)]
ThreadStatus = Literal["idle", "busy", "interrupted", "error"]
TurnStatus = Literal["pending", "running", "success", "error", "interrupted", "timeout"]

THREAD_STATUS: dict[str, ThreadStatus] = {
    "empty": "idle",
    "queued": "busy",
    "running": "busy",
    "waiting": "interrupted",
    "paused": "interrupted",
    "succeeded": "idle",
    "partial": "idle",
    "failed": "error",
    "cancelled": "idle",
}
TURN_STATUS: dict[str, TurnStatus] = {
    "queued": "pending",
    "running": "running",
    "waiting": "interrupted",
    "paused": "interrupted",
    "succeeded": "success",
    "partial": "success",
    "failed": "error",
    "cancelled": "interrupted",
}


async def find_thread(conn: Connection, workspace: str, thread_id: str) -> StoredThread:
    if thread := await threads.find(conn, workspace, thread_id):
        return thread
    raise NotFound(f"There is no thread '{thread_id}'.")


async def find_turn(conn: Connection, workspace: str, thread_id: str, turn_id: str) -> StoredTurn:
    if turn := await threads.find_turn(conn, workspace, thread_id, turn_id):
        return turn
    raise NotFound(f"The thread '{thread_id}' has no run '{turn_id}'.")


async def _named_thread(thread_id: str, app: App, who: Viewer) -> StoredThread:
    return await app.db.read(find_thread, who.workspace, thread_id)


async def _named_turn(thread_id: str, run_id: str, app: App, who: Viewer) -> StoredTurn:
    return await app.db.read(find_turn, who.workspace, thread_id, run_id)


NamedThread = Annotated[StoredThread, Depends(_named_thread)]
NamedTurn = Annotated[StoredTurn, Depends(_named_turn)]


async def standing(conn: Connection, services: Services, run_id: int | None) -> tuple[Row, list[Row]]:
    """A thread's values, which are the run as `/v1` gives it, and its oldest interrupts."""
    if run_id is None:
        return {}, []
    run = await runs.get(conn, run_id)
    (view,) = await run_views(conn, services, [run])
    pending = await approvals.page(conn, run.workspace, run.id, "pending", 0, INTERRUPTS_SHOWN)
    return view.model_dump(mode="json"), [interrupt_of(approval) for approval in pending]


async def values_of(conn: Connection, services: Services, run_id: int) -> Row:
    """As a stream or a wait gives them. A paused run has `__interrupt__` too, which may be empty."""
    values, interrupts = await standing(conn, services, run_id)
    return values | {"__interrupt__": interrupts} if values["status"] in RESUMABLE else values


async def thread_view(conn: Connection, services: Services, thread: StoredThread) -> Row:
    values, interrupts = await standing(conn, services, thread["run_id"])
    return {name: thread[name] for name in ("thread_id", "created_at", "updated_at")} | {
        "metadata": thread["metadata"] | OWN_METADATA,
        "status": THREAD_STATUS[values.get("status", "empty")],
        "values": values,
        "interrupts": {interrupt["id"]: [interrupt] for interrupt in interrupts},
    }


def turn_view(turn: StoredTurn) -> Row:
    return {name: turn[name] for name in ("thread_id", "created_at", "updated_at", "metadata")} | {
        "run_id": turn["id"],
        "assistant_id": ASSISTANT,
        "status": TURN_STATUS[turn["status"]],
        "multitask_strategy": "reject",
    }
