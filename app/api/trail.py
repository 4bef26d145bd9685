"""What a run did: its calls, actions, plans, notes, checkpoints and events."""

from collections.abc import AsyncIterator
from operator import attrgetter, itemgetter
from typing import Annotated

from fastapi import Header
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.responses import StreamingResponse

from ...core.control.event_feed import follow
from ...core.control.views import action_rows
from ...core.spec.resources.actions import Action
from ...core.spec.resources.common import Page
from ...core.spec.resources.trail import Call, Checkpoint, Note, PlanVersion
from ...core.store import calls, notes, steps
from .dependencies import LARGEST_ID, After, App, Limit, NamedRun, new_router, page

router = new_router("audit")
_ID = itemgetter("id")


@router.get("/runs/{thread_id}/calls")
async def list_calls(
    run: NamedRun, app: App, step: str | None = None, key: str | None = None, after: After = 0, limit: Limit = 100
) -> Page[Call]:
    return page(await app.db.read(calls.page, run.id, step, key, after, limit + 1), limit, _ID)


@router.get("/runs/{thread_id}/actions")
async def list_actions(run: NamedRun, app: App, after: After = 0, limit: Limit = 100) -> Page[Action]:
    return page(await app.db.read(action_rows, run, after, limit + 1), limit, _ID)


@router.get("/runs/{thread_id}/plans")
async def list_plans(run: NamedRun, app: App, after: After = 0, limit: Limit = 100) -> Page[PlanVersion]:
    """Each version of the plan, with what changed and why."""
    return page(await app.db.read(steps.plans, run.id, after, limit + 1), limit, itemgetter("version"))


@router.get("/runs/{thread_id}/notes")
async def list_notes(run: NamedRun, app: App, after: After = 0, limit: Limit = 100) -> Page[Note]:
    """Key decisions, requests to replan, differences found on resume, and the memories that were recalled."""
    return page([note for note in await app.db.read(notes.of_run, run.id) if note.id > after], limit, attrgetter("id"))


@router.get("/runs/{thread_id}/history")
async def list_checkpoints(run: NamedRun, app: App, after: str | None = None, limit: Limit = 100) -> Page[Checkpoint]:
    """Newest first."""
    from ...core.durable.checkpoints import history  # LangGraph is slow to import, and no other route needs it

    return page(await app.db.read(history, run, after, limit + 1), limit, _ID)


@router.get(
    "/runs/{thread_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def follow_events(
    run: NamedRun, app: App, after: After = 0, last_event_id: Annotated[int, Header(ge=0, le=LARGEST_ID)] = 0
) -> EventSourceResponse:
    """Server-sent events with increasing ids. Closes when the run has ended."""

    async def stream() -> AsyncIterator[bytes]:
        async for events in follow(app, run.id, max(after, last_event_id)):
            sent = (format_sse_event(data_str=e.model_dump_json(), event=e.type, id=str(e.id)) for e in events)
            yield b"".join(sent) or format_sse_event(comment="alive")

    return EventSourceResponse(stream(), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
