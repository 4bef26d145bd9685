"""What a night does anew: a schedule's firing, a refresh, or `perdure run` on an ended thread with a connection."""

from ..runs import restarts
from ..runs.snapshot import Snapshot
from ..services import Services
from ..store import runs, signals
from ..store.database import Connection
from ..store.moves import approval_moves
from . import staleness


async def begin(conn: Connection, services: Services, snapshot: Snapshot) -> None:
    """The connections are read by a worker, which then merges their rows."""
    await forget_last_night(conn, snapshot.run.id, snapshot)
    stale: dict[str, restarts.Positions] = {
        step.id: None
        for step in snapshot.top
        if not step.spec.has_items
        or step.state in ("rejected", "skipped")
        or staleness.reads_outside(step.spec, services)
    }
    await restarts.outdate(conn, snapshot, stale)


async def forget_last_night(conn: Connection, run_id: int, last_night: Snapshot) -> None:
    """A step that is about the whole job waits, asks and reads for each night. A row keeps its waits and answers."""
    await runs.set_night(conn, run_id, await runs.clock(conn))
    lone = [step.id for step in last_night.steps.values() if last_night.origin(step) is None]
    await signals.forget_all_waits(conn, run_id, lone)
    await approval_moves.retire_decisions(conn, run_id, lone)
