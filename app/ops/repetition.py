"""Work that a process does over and over, beside its runs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

import psycopg
import structlog

from ...core.store.database import is_away

Chore = Callable[[], Awaitable[None]]

log = structlog.get_logger()


async def attempt(chore: Chore) -> None:
    """A chore keeps its state in the database, so after a failure the next round simply goes on."""
    try:
        await chore()
    except Exception as error:
        if not (isinstance(error, psycopg.Error) and is_away(error)):  # the worker reports that
            log.exception("chore_failed")


@contextlib.asynccontextmanager
async def repeating(chore: Chore, seconds: float) -> AsyncIterator[None]:
    async def repeat() -> None:
        while True:
            await attempt(chore)
            await asyncio.sleep(seconds)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task], timeout=5)
