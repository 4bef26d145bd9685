"""The routes of what the SDK calls runs."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Query, Response

from ...core.control import controls
from ...core.control.access import Principal
from ...core.control.intake import intake
from ...core.services import Services
from ...core.spec.jsons import Row
from ...core.store import threads
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from ...core.store.threads import StoredTurn
from ..api.dependencies import App, Approver, Operator, Viewer, control, new_router
from .objects import PREFIX, TURN_STATUS, Limit, NamedThread, NamedTurn, Offset, TurnStatus, find_turn, turn_view
from .streams import joined, path_of, streamed
from .turns import RunRequest, begin

router = new_router("langgraph", PREFIX)
_EVENTS: Any = {"response_class": Response, "responses": {200: {"content": {"text/event-stream": {}}}}}


async def _begin(app: Services, who: Principal, thread_id: str | None, asked: RunRequest) -> StoredTurn:
    job = asked.input
    async with app.db.transaction() if job is None else intake(app, who, reads_files="inputs" in job) as conn:
        return await begin(conn, app, who, thread_id, asked)


async def _turn_of_thread(who: Approver, thread_id: str, app: App, asked: RunRequest) -> StoredTurn:
    return await _begin(app, who, thread_id, asked)


async def _turn_of_new_thread(who: Operator, app: App, asked: RunRequest) -> StoredTurn:
    return await _begin(app, who, None, asked)


def _add_starting_routes(path: str, suffix: str, new_turn: Any) -> None:
    @router.post(path, name=f"create_turn{suffix}")
    async def create(turn: Annotated[StoredTurn, Depends(new_turn)], response: Response) -> Row:
        response.headers["Content-Location"] = path_of(turn)
        return turn_view(turn)

    @router.post(f"{path}/wait", name=f"wait_turn{suffix}")
    async def wait(turn: Annotated[StoredTurn, Depends(new_turn)], app: App) -> Response:
        return joined(app, turn)

    @router.post(f"{path}/stream", name=f"stream_turn{suffix}", **_EVENTS)
    async def stream(turn: Annotated[StoredTurn, Depends(new_turn)], app: App) -> Response:
        return streamed(app, turn, turn["stream_modes"])


_add_starting_routes("/threads/{thread_id}/runs", "", _turn_of_thread)
_add_starting_routes("/runs", "_of_new_thread", _turn_of_new_thread)


@router.get("/threads/{thread_id}/runs")
async def list_turns(
    who: Viewer, thread: NamedThread, app: App, status: TurnStatus | None = None, offset: Offset = 0, limit: Limit = 10
) -> list[Row]:
    """Newest first."""
    statuses = [ours for ours, theirs in TURN_STATUS.items() if status in (None, theirs)]
    found = await app.db.read(threads.turns, who.workspace, thread["thread_id"], statuses, offset, limit)
    return [turn_view(turn) for turn in found]


@router.get("/threads/{thread_id}/runs/{run_id}")
async def get_turn(turn: NamedTurn) -> Row:
    return turn_view(turn)


@router.get("/threads/{thread_id}/runs/{run_id}/join")
async def join_turn(turn: NamedTurn, app: App) -> Response:
    return joined(app, turn)


@router.get("/threads/{thread_id}/runs/{run_id}/stream", **_EVENTS)
async def join_stream(
    turn: NamedTurn,
    app: App,
    stream_mode: Annotated[list[str] | None, Query()] = None,
    last_event_id: Annotated[str, Header(pattern=r"^(-1|[0-9]{1,18}-[0-9])$")] = "-1",
) -> Response:
    """From the turn's start, or after `Last-Event-ID`."""
    event, _, place = last_event_id.partition("-")
    modes = [mode for mode in stream_mode or [] if mode] or turn["stream_modes"]
    return streamed(app, turn, modes, (int(event), int(place))) if event else streamed(app, turn, modes)


@router.post("/threads/{thread_id}/runs/{run_id}/cancel", status_code=202)
async def cancel_turn(
    who: Operator, turn: NamedTurn, app: App, wait: bool = False, action: Literal["interrupt", "rollback"] = "interrupt"
) -> Response:
    """`interrupt` pauses the job, unless the turn is over. `rollback` cancels the job, and undoes nothing."""

    async def stop(conn: Connection, run: RunRecord) -> None:
        if action == "rollback":
            await controls.cancel(conn, run, who)
        elif (await find_turn(conn, who.workspace, run.thread_id, turn["id"]))["status"] in ("queued", "running"):
            await controls.pause(conn, run)

    await control(app, who, turn["thread_id"], stop)
    return joined(app, turn) if wait else Response(status_code=202)
