"""The reflect node: decide where the run goes next. Rules come first, so a healthy run pays for nothing here."""

import contextlib

from ..core.durable.active import ActiveRun
from ..core.runs import doubts
from ..core.spec.errors import Waiting
from ..core.spec.states import Stop
from ..core.store import approvals, items
from ..core.store.database import Connection
from .reviews.closing_steps import held_for_check
from .reviews.final_check import check_result
from .reviews.step_reviews import review_step
from .state import Drive, Next, RunState

LONGEST_SLEEP = 3600


async def reflect(drive: Drive) -> RunState:
    return {"next": await _decide(drive)}


async def _decide(drive: Drive) -> Next:
    run, snapshot = drive.run, drive.run.snapshot
    run.signal.proceed()
    if snapshot.open_replans:
        return "replan"
    if snapshot.to_review:
        with contextlib.suppress(Waiting):  # only this step waits for the answer
            await review_step(run, snapshot, snapshot.to_review[0])
        return "replan" if (await run.refresh()).open_replans else "execute"
    if not drive.idle:
        return "execute"
    ahead = held_for_check(run, snapshot)
    if ahead and all(step.settled or step in ahead for step in snapshot.top):
        return "execute" if await check_result(run, snapshot, ahead) else "replan"
    if not all(step.settled for step in snapshot.top):
        run.signal.halt(await _why_idle(run))
    if run.may_act and await run.lease.write("approval", _still_asks, run.record.id):
        run.signal.halt(Stop("waiting"))
    if not await check_result(run, snapshot):
        return "replan"
    run.signal.halt(_ending(run))


async def _why_idle(run: ActiveRun) -> Stop:
    """Whoever ends a wait wakes the run, so it sleeps no longer than it must."""
    wait = await run.lease.read(items.own_wait, run.record.id)
    if wait is None:
        asks = await run.lease.read(approvals.page, run.record.workspace, run.record.id, "pending", 0, 1)
        if not asks and (name := await run.lease.read(items.awaited_signal, run.record.id)):
            return Stop("waiting", "signal", f"Items wait for the signal '{name}'.")
        return Stop("waiting") if asks else Stop("queued", sleep_seconds=1)  # an answer has just come in
    due = [seconds for seconds in (wait.seconds, run.snapshot.vitals.next_wake) if seconds is not None]
    seconds = max(min(due), 0) if due else LONGEST_SLEEP
    return Stop("queued", wait.kind, f"{wait.reason} The run goes on by itself.", seconds)


async def _still_asks(conn: Connection, run_id: int) -> bool:
    """A run does not succeed over an action of unknown outcome, even one whose step is gone."""
    await doubts.ask_about_loose_ends(conn, run_id)
    return await approvals.any_pending(conn, run_id)


def _ending(run: ActiveRun) -> Stop:
    failed = {step.id: step.count("failed") for step in run.snapshot.steps.values() if step.count("failed")}
    if not failed:
        return Stop("succeeded")
    places = ", ".join(f"{count} in {name}" for name, count in list(failed.items())[:10])
    return Stop("partial", "failures", f"Some items failed: {places}.")
