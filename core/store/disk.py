"""Whether the database's disk is full.

That cannot be written down. So a process whose write is refused holds an advisory lock for as long as it lasts, which
takes no disk, shows in every other process, and goes when its holder dies.
"""

import asyncio
import contextlib
import math
import time
import uuid
from contextvars import Context

import psycopg
import structlog
from psycopg import sql
from psycopg_pool import AsyncConnectionPool

from ..spec.jsons import Row

Connection = psycopg.AsyncConnection[Row]

FULL_CODE = "database_full"
FULL_MESSAGE = (
    "The database's disk is full, so nothing can be recorded. Give it more room: runs then go on by themselves."
)
LOOK_SECONDS = 1
_QUIET_SECONDS = 2  # a worker repeats a refused write more often than this
_FLAG = (0x70657264, 53100)  # "perd", and the SQLSTATE
_AT_CONNECTING = ("could not write init file", "No space left on device")

log = structlog.get_logger()


def is_full_disk(error: BaseException) -> bool:
    if isinstance(error, psycopg.OperationalError) and error.sqlstate is None:  # a refused connection has only words
        return any(words in str(error) for words in _AT_CONNECTING)
    return isinstance(error, psycopg.errors.DiskFull)


async def has_room(conn: Connection) -> bool:
    """Tries a megabyte in a new table, since an old one may have free pages. The rollback removes its file."""
    trial = sql.SQL("CREATE TABLE perdure.{} AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)")
    try:
        async with conn.transaction(force_rollback=True):
            await conn.execute(trial.format(sql.Identifier(f"room_{uuid.uuid4().hex}")))
    except psycopg.errors.DiskFull:
        return False
    except psycopg.errors.InsufficientPrivilege:
        pass  # then only refused writes tell
    return True


class Disk:
    def __init__(self, pool: AsyncConnectionPool[Connection]) -> None:
        self._pool = pool
        self._refused_at = self._looked_at = -math.inf
        self._flagged = False
        self._flagging: asyncio.Task[None] | None = None

    def note_refusal(self) -> None:
        self._refused_at = time.monotonic()
        if self._flagging is None:
            log.error(FULL_CODE)
            self._flagging = asyncio.create_task(self._flag_while_full(), context=Context())

    async def is_full(self, conn: Connection) -> bool:
        """As this process or any other has found."""
        if time.monotonic() - self._looked_at >= LOOK_SECONDS:
            holders = await conn.execute(
                """SELECT FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (%s, %s, 2)
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())""",
                _FLAG,
            )
            self._flagged, self._looked_at = holders.rowcount > 0, time.monotonic()
        return self._flagged or self._flagging is not None

    async def close(self) -> None:
        if flagging := self._flagging:
            flagging.cancel()
            await asyncio.wait([flagging], timeout=1)

    async def _flag_while_full(self) -> None:
        """On a connection of the pool, since PostgreSQL may have no room to open another."""
        try:
            with contextlib.suppress(psycopg.Error):  # the next refusal starts it again
                async with self._pool.connection() as conn:
                    await conn.execute("SELECT pg_advisory_lock_shared(%s, %s)", _FLAG)
                    try:
                        await self._until_there_is_room(conn)
                    finally:
                        await conn.execute("SELECT pg_advisory_unlock_shared(%s, %s)", _FLAG)
        finally:
            self._flagging = None

    async def _until_there_is_room(self, conn: Connection) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            if time.monotonic() - self._refused_at >= _QUIET_SECONDS and await has_room(conn):
                log.info("database_has_room")
                return
