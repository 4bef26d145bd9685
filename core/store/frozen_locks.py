"""Taking locks from a process that was suspended in the middle of a transaction.

Postgres says who holds a row only while someone waits for it. So one connection waits, and another looks.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta

from psycopg.errors import LockNotAvailable

from .database import APPLICATION, Connection, Database, change, one

_LOOK_SECONDS = 0.05

Statement = Callable[[Connection], Awaitable[None]]  # with a `lock_timeout` of its own


async def end_frozen(db: Database, waiter: Connection, statements: Iterable[Statement], lease_seconds: float) -> None:
    """Make each statement, and end the transactions in its way whose client has been silent for half a lease.

    One that does not get its locks even so is left out.
    """
    blocked = [statement for statement in statements if not await _gets_through(statement, waiter)]
    if not blocked:
        return
    pid = (await one(waiter, "SELECT pg_backend_pid() AS pid"))["pid"]
    async with db.connection_outside_pool() as looker:  # the pool's may be waiting for the same lock
        for statement in blocked:
            waiting = asyncio.create_task(_gets_through(statement, waiter))
            try:
                while not (await asyncio.wait([waiting], timeout=_LOOK_SECONDS))[0]:
                    await _end_silent_blockers(looker, pid, lease_seconds / 2)
            finally:
                await waiting


async def _gets_through(statement: Statement, conn: Connection) -> bool:
    try:
        await statement(conn)
    except LockNotAvailable:
        return False
    return True


async def wait_for_run(conn: Connection, run_id: int) -> None:
    sql = "SELECT FROM runs r, set_config('lock_timeout', '500ms', true) WHERE id = %s FOR NO KEY UPDATE OF r"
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
