"""The reflect node: decide where the run goes next. Rules come first, so a healthy run pays for nothing here."""

import contextlib

from ..core.durable.active import ActiveRun
from ..core.spec.errors import Waiting
from ..core.spec.states import Stop
from ..core.store import approvals
from .reviewing.final import check_result
from .reviewing.steps import review_step
from .state import Drive, Next, RunState


async def reflect(drive: Drive) -> RunState:
    return {"next": await _decide(drive)}


async def _decide(drive: Drive) -> Next:
    run, snapshot = drive.run, drive.run.snapshot
    run.proceed()
    if snapshot.open_replans:
        return "replan"
    if snapshot.to_review:
        with contextlib.suppress(Waiting):  # only this step waits for the answer
            await review_step(run, snapshot, snapshot.to_review[0])
        return "replan" if (await run.refresh()).open_replans else "execute"
    if not run.idle:
        return "execute"
    if not all(step.settled for step in snapshot.top):
        run.halt(await _why_idle(drive))
    if not await check_result(run, snapshot):
        return "replan"
    run.halt(_ending(run))


async def _why_idle(drive: Drive) -> Stop:
    for feed in drive.window.feeds.values():
        if feed.suspended and feed.suspended.seconds:
            return Stop("queued", "destination", f"{feed.suspended} The run goes on by itself.", feed.suspended.seconds)
    if await drive.run.lease.read(approvals.any_pending, drive.run.record.id):
        return Stop("waiting")
    return Stop("queued", sleep_seconds=1)  # an answer has just come in


def _ending(run: ActiveRun) -> Stop:
    failed = {step.id: step.count("failed") for step in run.snapshot.steps.values() if step.count("failed")}
    if not failed:
        return Stop("succeeded")
    places = ", ".join(f"{count} in {name}" for name, count in list(failed.items())[:10])
    return Stop("partial", "failures", f"Some items failed: {places}.")
