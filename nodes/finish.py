"""The finish node: name the run's result, say which corrections did not apply, and remember a plan that worked."""

from ..core.cells import applicability
from ..core.runs import memory
from ..core.runs.snapshot import Snapshot, load_snapshot
from ..core.store import effects, files, items, runs
from ..core.store.database import Connection
from ..core.store.records import StepRecord
from .state import Drive, RunState, progress_state


async def finish(drive: Drive) -> RunState:
    run = drive.run
    await drive.window.drain()

    async def save(conn: Connection) -> None:
        snapshot = await load_snapshot(conn, run.record.id)
        await applicability.audit(conn, snapshot)
        if snapshot.run.wake == run.seen_wake and all(step.settled for step in snapshot.top):
            await files.retire_outdated_artifacts(conn, snapshot.run.id)
        step = _result_step(snapshot, await effects.steps_that_acted(conn, snapshot.run.lineage))
        found = await items.page(conn, snapshot.run.id, step.id, None, 0, 1, "succeeded") if step else []
        await runs.set_result(conn, snapshot.run.id, found[0].output if found else None)
        if run.signal.stop and run.signal.stop.status == "succeeded" and snapshot.run.plan_author == "model":
            await memory.remember(conn, snapshot.run, "plan", memory.outline(snapshot.plan))

    await run.lease.write("result", save)
    await run.refresh()
    return progress_state(run)


def _result_step(snapshot: Snapshot, acted: set[str]) -> StepRecord | None:
    if snapshot.run.plan and snapshot.plan.result:
        return snapshot.steps[snapshot.plan.result]
    candidates = [
        s for s in snapshot.top if not s.spec.has_items and s.id not in acted and not s.count("rejected", "skipped")
    ]
    return next((step for step in reversed(candidates) if step.state not in ("rejected", "skipped")), None)
