"""What every worker does for all runs: take them from dead workers, let overdue approvals expire, and end waits."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import structlog
from psycopg.errors import LockNotAvailable

from ...core.control.decisions import expire
from ...core.runs.status import come_to_rest, wake_if_due
from ...core.services import Services
from ...core.spec.errors import NotFound
from ...core.spec.states import PAUSED, Stop
from ...core.store import dispatch, runs, sweeps
from ...core.store.database import Connection, is_away, limit_lock_waits
from ...core.store.frozen_locks import end_frozen, wait_for_run
from ...core.system import telemetry

CRASH_LOOP = 5  # take-overs in a row without progress

log = structlog.get_logger()


async def sweep(services: Services, may_prune: Callable[[], bool]) -> bool:
    """Returns whether any run has been given a job. It waits for no lock for long, since it is what ends such waits."""
    db, lease_seconds = services.db, services.settings.lease_seconds
    async with db.urgent_connection() as conn:
        found = await sweeps.untended(conn, lease_seconds)
        if found.has_stale_workers and may_prune():  # asked only now, since the look may have spanned an outage
            await end_frozen(db, conn, [partial(dispatch.prune, lease_seconds=lease_seconds)], lease_seconds)
            found = await sweeps.untended(conn, lease_seconds)
        await end_frozen(db, conn, [partial(wait_for_run, run_id=each) for each in found.orphans], lease_seconds)
        for run_id, lease_id in found.orphans.items():
            async with _sparing_the_others(conn):
                await rescue(conn, run_id, lease_id, "Its worker died.")
        for run_id in found.overdue:
            async with _sparing_the_others(conn):
                await expire(conn, run_id)
        for run_id in found.ringing:
            async with _sparing_the_others(conn):
                await wake_if_due(conn, run_id)
    return bool(found.orphans or found.overdue or found.ringing)


@asynccontextmanager
async def _sparing_the_others(conn: Connection) -> AsyncIterator[None]:
    """A transaction for one run. A run that cannot be dealt with would come first in every sweep."""
    try:
        async with conn.transaction():
            await limit_lock_waits(conn)
            yield
    except (NotFound, LockNotAvailable):
        pass
    except Exception as error:
        if is_away(error):
            raise
        log.exception("sweep_failed")


async def rescue(conn: Connection, run_id: int, lease_id: int | None, cause: str, *, failed: bool = False) -> None:
    """Give the run a new job in place of this one, unless it keeps killing its workers.

    `failed` says that the job itself raised, which counts even if the run never got as far as `running`.
    """
    run = await dispatch.lock_if_held_by(conn, run_id, lease_id)
    if run is None:
        return
    stop = PAUSED if run["pause_requested"] else Stop("queued")
    if failed or run["status"] == "running":
        telemetry.TAKEOVERS.inc()
        log.warning("run_taken_over", thread_id=run["thread_id"], cause=cause)
        if await runs.count_takeover(conn, run_id) >= CRASH_LOOP:
            stop = Stop("paused", "crash_loop", f"The run was taken over {CRASH_LOOP} times without progress. {cause}")
    await come_to_rest(conn, run_id, stop)
