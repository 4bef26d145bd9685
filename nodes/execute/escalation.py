"""Before a step ends, its most doubtful rows start over, for its stronger model."""

from ...core.accuracy.escalations import weigh, wording_mark
from ...core.durable.active import ActiveRun
from ...core.runs import restarts
from ...core.runs.snapshot import Snapshot
from ...core.spec.errors import Failure
from ...core.spec.transitions import ITEM_OUTDATE
from ...core.store import weighed_rows
from ...core.store.database import Connection
from ...core.store.moves.item_moves import Restart
from ...core.store.records import StepRecord


async def escalate_doubtful(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> bool:
    """Returns whether any rows were weighed."""
    share = step.spec.doubtful_share
    if share is None or not step.spec.fills_rows:
        return False
    try:
        weighing = await run.services.db.patiently(lambda: weigh(run.services, snapshot, step, share))
    except Failure as failure:
        await run.notice("escalation_failed", f"In '{step.id}', no rows were chosen for the stronger model. {failure}")
        return False

    async def save(conn: Connection) -> None:
        await weighed_rows.add(conn, snapshot.run.lineage, wording_mark(snapshot, step), share, weighing.marks)
        if weighing.positions:
            await restarts.retry_items(conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True), weighing.positions)

    if weighing.marks:
        await run.change(snapshot, "redo", save)
    return bool(weighing.marks)


async def chosen_in(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> frozenset[str]:
    if step.spec.doubtful_share is None:
        return frozenset()
    return await run.lease.read(weighed_rows.chosen, snapshot.run.lineage, wording_mark(snapshot, step))
