"""Leaving a run in a status, and waking it. Callers hold the run's row lock."""

from ..spec.errors import Conflict
from ..spec.states import ENDED, Stop
from ..store import dispatch, item_states, runs, signals
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves, run_moves, wait_moves
from ..store.records import RunRecord
from . import doubts


async def come_to_rest(conn: Connection, run_id: int, stop: Stop) -> None:
    """Take the run from its worker, if it has one, and leave it in the stop's status."""
    await dispatch.withdraw(conn, run_id)
    await item_moves.shelve(conn, run_id)
    if stop.status in ENDED:
        await wait_moves.release_all(conn, run_id)
        await approval_moves.withdraw_pending(conn, run_id)
        await doubts.ask_about_loose_ends(conn, run_id)
    if stop.status in ENDED and stop.status != "failed":  # a retry takes a failed run's unfinished items up again
        await item_states.remove_all(conn, run_id)
    if stop.status == "waiting":
        await signals.set_alarm(conn, run_id)
    await run_moves.move(conn, run_id, stop.status, stop.reason)
    if stop.status == "queued":
        await dispatch.defer(conn, run_id, stop.sleep_seconds)


async def wake(conn: Connection, run: RunRecord) -> None:
    """There is something new to do. A paused run will see it when it is resumed, and an ended one stays ended."""
    await runs.raise_wake(conn, run.id)
    if run.status == "waiting":
        await come_to_rest(conn, run.id, Stop("queued"))
    elif run.status == "queued":
        await dispatch.hasten(conn, run.id)


async def wake_if_due(conn: Connection, run_id: int) -> None:
    """A run that is `waiting`, one of whose waits has timed out."""
    run = await runs.get(conn, run_id, lock=True)
    if await signals.is_ringing(conn, run_id):
        await wake(conn, run)


async def send_on(conn: Connection, run: RunRecord, delay: float = 0) -> None:
    """Wake the run with new directions, also where it had failed or given up. An ended one waits `delay` first."""
    gave_up = run.status == "paused" and (run.reason or {}).get("code") == "failures"
    if run.status == "failed":
        await approval_moves.withdraw_unattached(conn, run.id)
    if gave_up or run.status == "failed":
        await runs.restart(conn, run.id)
    if delay and run.status == "queued" and run.accepted and run.reason is None:  # it waits for more of the same
        await runs.raise_wake(conn, run.id)
        return await dispatch.defer(conn, run.id, delay)
    await wake(conn, run)
    if gave_up or run.status in ENDED:
        await come_to_rest(conn, run.id, Stop("queued", sleep_seconds=delay))


async def refuse_history(conn: Connection, run: RunRecord) -> None:
    """What is done to a run that the job has gone on from would reach nobody."""
    if run.superseded_by is not None:
        thread = await runs.get(conn, run.superseded_by)
        gone_on = f"'{run.thread_id}' is revision {run.revision} of '{thread.thread_id}', and only history"
        raise Conflict(f"{gone_on}. Make the change in '{thread.thread_id}'.", "superseded")
