"""Taking a run's lock from a process that was suspended in the middle of a transaction.

Postgres says who holds a row only while someone waits for it. So one connection waits, and another looks.
"""

import asyncio
import contextlib
from datetime import timedelta

import psycopg
from psycopg.errors import LockNotAvailable

from ..spec.jsons import Row
from .database import APPLICATION, Connection, Database, change, connection_options, one

_LOOK_SECONDS = 0.05


async def end_frozen(db: Database, run_ids: list[int], lease_seconds: float) -> None:
    """End the transactions that hold these runs' rows for a client that has been silent for half a lease."""
    if not run_ids:
        return
    async with db.connection() as waiter:
        pid = (await one(waiter, "SELECT pg_backend_pid() AS pid"))["pid"]
        for run_id in run_ids:
            waiting = asyncio.create_task(_wait_for_lock(waiter, run_id))
            try:
                while not (await asyncio.wait([waiting], timeout=_LOOK_SECONDS))[0]:
                    # Not the pool's, since the rest of that may be waiting for the same lock.
                    async with await psycopg.AsyncConnection[Row].connect(db.url, **connection_options()) as looker:
                        await _end_silent_blockers(looker, pid, lease_seconds / 2)
            finally:
                await waiting


async def _wait_for_lock(conn: Connection, run_id: int) -> None:
    sql = "SELECT FROM runs r, set_config('lock_timeout', '500ms', true) WHERE id = %s FOR NO KEY UPDATE OF r"
    with contextlib.suppress(LockNotAvailable):
        await change(conn, sql, run_id)


async def _end_silent_blockers(conn: Connection, pid: int, seconds: float) -> None:
    await change(
        conn,
        """WITH RECURSIVE ahead (pid) AS (SELECT %s::int UNION SELECT unnest(pg_blocking_pids(pid)) FROM ahead)
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN ahead USING (pid)
        WHERE usename = current_user AND application_name = %s AND pid <> %s
          AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - %s""",
        pid, APPLICATION, pid, timedelta(seconds=seconds),
    )  # fmt: skip
