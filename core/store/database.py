"""Connections. Every other module here is plain functions of a connection, so the caller owns the transaction."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Concatenate, LiteralString, ParamSpec, TypeVar

import psycopg
import structlog
from psycopg.adapt import AdaptersMap
from psycopg.rows import dict_row
from psycopg.types.json import Jsonb, set_json_dumps
from psycopg.types.string import StrDumperUnknown
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from ..spec.backoff import backoff
from ..spec.jsons import Row, clean, encode
from .disk import Disk, is_full_disk

Connection = psycopg.AsyncConnection[Row]
P = ParamSpec("P")
T = TypeVar("T")

APPLICATION = "perdure"
# A run's tables grow from nothing to millions of rows in seconds, faster than statistics follow. Every query here
# has an index, so the planner is told to use it, whatever it believed when the statement was prepared. A bitmap
# scan reads all that matches before LIMIT can stop it. Where a statement has a `+ 0` or an `OFFSET 0` to the same end,
# tests/store/test_lookups.py fails without it.
SESSION = (
    "SET search_path = perdure; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; "
    "SET timezone = 'UTC'; "
    "SET idle_in_transaction_session_timeout = '60s'"  # a client that was suspended must not hold a run for good
)
TIMEOUT_TRIES = 3  # a statement that was cut off may only have waited for a lock
URGENT_SECONDS = 1  # for which urgent work waits for the pool
_PAST_A_LIMIT = ("54", "53400", "57014")  # PostgreSQL's own limits, temp_file_limit, statement_timeout

log = structlog.get_logger()


class _CleanText(StrDumperUnknown):
    def dump(self, obj: str) -> Any:
        return super().dump(clean(obj))


def connection_options() -> dict[str, Any]:
    adapters = AdaptersMap(psycopg.adapters)
    adapters.register_dumper(str, _CleanText)
    set_json_dumps(encode, adapters)
    return {
        "autocommit": True,
        "row_factory": dict_row,
        "context": adapters,
        "application_name": APPLICATION,
        "client_encoding": "utf8",
        "connect_timeout": 5,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
    }


def is_away(error: BaseException) -> bool:
    """Whether the same statement may well work in a moment: a lost connection, a restart, a deadlock, a full disk."""
    state = getattr(error, "sqlstate", None) or "08"
    return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError) and not state.startswith(_PAST_A_LIMIT)


def is_timeout(error: BaseException) -> bool:
    """Whether the role's or the database's `statement_timeout` cut the statement off."""
    return isinstance(error, psycopg.errors.QueryCanceled)


class Database:
    def __init__(self, url: str, pool_size: int = 10) -> None:
        self.url = url
        self.pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            url,
            kwargs=connection_options(),
            configure=self._configure,
            min_size=1,
            max_size=pool_size,
            timeout=10,
            reconnect_timeout=1,  # give up early and start anew, or the pool's back-off outlasts the outage
            reconnect_failed=AsyncConnectionPool.check,
            open=False,
        )
        self.disk = Disk(self.pool)

    @staticmethod
    async def _configure(conn: Connection) -> None:
        await conn.execute(SESSION)

    async def __aenter__(self) -> "Database":
        await self.pool.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disk.close()
        await self.pool.close(timeout=1)

    @asynccontextmanager
    async def connection(self, wait_seconds: float | None = None) -> AsyncIterator[Connection]:
        try:
            async with self.pool.connection(wait_seconds) as conn:
                yield conn
        except psycopg.Error as error:
            if is_full_disk(error):
                self.disk.note_refusal()
            elif is_away(error):
                await self.pool.check()  # the idle connections most likely died with this one
            raise

    @asynccontextmanager
    async def connection_outside_pool(self) -> AsyncIterator[Connection]:
        async with await Connection.connect(self.url, **connection_options()) as conn:
            await self._configure(conn)
            yield conn

    @asynccontextmanager
    async def urgent_connection(self) -> AsyncIterator[Connection]:
        """For work that all of the pool's connections may be waiting for."""
        async with AsyncExitStack() as stack:
            try:
                conn = await stack.enter_async_context(self.connection(URGENT_SECONDS))
            except PoolTimeout:
                conn = await stack.enter_async_context(self.connection_outside_pool())
            yield conn

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as conn, conn.transaction():
            yield conn

    async def read(self, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kw: P.kwargs) -> T:
        async with self.connection() as conn:
            return await query(conn, *args, **kw)

    async def write(
        self, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kw: P.kwargs
    ) -> T:
        async with self.transaction() as conn:
            return await query(conn, *args, **kw)

    async def patiently(self, operation: Callable[[], Awaitable[T]]) -> T:
        """Repeat the operation until the database is back. Workers hold paid replies this way."""
        waits = timeouts = 0
        while True:
            try:
                return await operation()
            except psycopg.Error as error:
                timeouts += is_timeout(error)
                if not (is_away(error) or (is_timeout(error) and timeouts < TIMEOUT_TRIES)):
                    raise
                log.debug("database_away", error=str(error))
            await asyncio.sleep(backoff(0.05, waits, 0.5))
            waits += 1


def text_set(texts: Iterable[str]) -> Jsonb:
    """A parameter for `%s ? text`, which is a quick search however many there are.

    Under a plan that PostgreSQL keeps, `= ANY(%s)` would go through an array for each row, and a `Json` that is cast
    to jsonb would be parsed for each row.
    """
    return Jsonb(dict.fromkeys(texts))


async def many(conn: Connection, sql: LiteralString, *params: object, **named: object) -> list[Row]:
    return await (await conn.execute(sql, named or params)).fetchall()


async def records(conn: Connection, kind: type[T], sql: LiteralString, *params: object, **named: object) -> list[T]:
    """The rows as instances of a dataclass or a `TypedDict` whose fields are the selected columns."""
    return [kind(**row) for row in await many(conn, sql, *params, **named)]


async def maybe_record(
    conn: Connection, kind: type[T], sql: LiteralString, *params: object, **named: object
) -> T | None:
    row = await maybe(conn, sql, *params, **named)
    return None if row is None else kind(**row)


async def one_record(conn: Connection, kind: type[T], sql: LiteralString, *params: object, **named: object) -> T:
    return kind(**await one(conn, sql, *params, **named))


async def maybe(conn: Connection, sql: LiteralString, *params: object, **named: object) -> Row | None:
    return await (await conn.execute(sql, named or params)).fetchone()


async def one(conn: Connection, sql: LiteralString, *params: object, **named: object) -> Row:
    (row,) = await many(conn, sql, *params, **named)
    return row


async def change(conn: Connection, sql: LiteralString, *params: object, **named: object) -> int:
    return (await conn.execute(sql, named or params)).rowcount


async def allow_idling(conn: Connection) -> None:
    """For a transaction that waits for a file to be parsed."""
    await change(conn, "SET LOCAL idle_in_transaction_session_timeout = 0")


async def lift_timeout(conn: Connection) -> None:
    """For a transaction that records why others failed."""
    await change(conn, "SET LOCAL statement_timeout = 0")


async def limit_lock_waits(conn: Connection) -> None:
    """For a transaction that can be made later, and must not wait for a frozen process."""
    await change(conn, "SET LOCAL lock_timeout = '500ms'")


async def ping(conn: Connection) -> Row:
    return await one(conn, "SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync")


async def plan_freely(conn: Connection) -> None:
    """For the rest of a transaction that joins whole tables. Statistics may not know their size yet, and a loop over
    100,000 rows for each of them would never end."""
    await change(conn, "SET LOCAL enable_nestloop = off")


async def plan_by_key(conn: Connection) -> None:
    """Ends `plan_freely`."""
    await change(conn, "SET LOCAL enable_nestloop = on")
