"""Before a step ends, its most doubtful rows start over, for its stronger model."""

from ...core.accuracy.escalations import taken_up_mark, weigh, wording_mark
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
    """Returns whether any rows were weighed or started over."""
    share = step.spec.doubtful_share
    if share is None or not step.spec.fills_rows:
        return False
    try:
        weighing = await run.services.db.patiently(lambda: weigh(run.services, snapshot, step, share))
    except Failure as failure:
        await run.notice("escalation_failed", f"In '{step.id}', no rows were chosen for the stronger model. {failure}")
        return False

    async def save(conn: Connection) -> None:
        lineage, taken_up = snapshot.run.lineage, weighing.taken_up
        await weighed_rows.add(conn, lineage, wording_mark(snapshot, step), share, weighing.marks)
        if taken_up:
            marks = dict.fromkeys(taken_up.values(), True)
            await weighed_rows.add(conn, lineage, taken_up_mark(snapshot, step), share, marks)
            await restarts.retry_items(conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True), sorted(taken_up))

    if has_news := bool(weighing.marks or weighing.taken_up):
        await run.change(snapshot, "redo", save)
    return has_news


async def chosen_in(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> frozenset[str]:
    if step.spec.doubtful_share is None:
        return frozenset()
    return await run.lease.read(weighed_rows.chosen, snapshot.run.lineage, wording_mark(snapshot, step))
