"""Following an agent, and telling a run something while it works."""

from operator import itemgetter

from ...core.control import signals_and_messages
from ...core.control.transcripts import transcript
from ...core.spec.resources.common import Page
from ...core.spec.resources.runs import Run
from ...core.spec.resources.trail import ReceivedSignal, Transcript
from ...core.store import signals
from .dependencies import After, App, Approver, Limit, NamedRun, Operator, control, new_router, page

router = new_router("agents")


@router.get("/runs/{thread_id}/transcript")
async def get_transcript(
    run: NamedRun, app: App, step: str, key: str | None = None, after: After = 0, limit: Limit = 100
) -> Transcript:
    """One item's turns in order. A step with one item needs no `key`."""
    return await app.db.read(transcript, run, step, key, after, limit)


@router.post("/runs/{thread_id}/messages")
async def send_message(who: Operator, thread_id: str, app: App, message: signals_and_messages.Message) -> Run:
    """An agent reads it at its next turn, and keeps its history."""
    return await control(
        app, who, thread_id, lambda conn, run: signals_and_messages.send_message(conn, app, run, who, message)
    )


@router.post("/runs/{thread_id}/signals")
async def send_signal(who: Approver, thread_id: str, app: App, signal: signals_and_messages.Signal) -> Run:
    """Ends a `wait` for that name. One that comes early is kept."""
    return await control(
        app, who, thread_id, lambda conn, run: signals_and_messages.send_signal(conn, run, who, signal)
    )


@router.get("/runs/{thread_id}/signals")
async def list_signals(run: NamedRun, app: App, after: After = 0, limit: Limit = 100) -> Page[ReceivedSignal]:
    return page(await app.db.read(signals.page, run.id, after, limit + 1), limit, itemgetter("number"))
