"""An item's time limit, which does not count the time spent queueing for a rate, a slot or a budget."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from ..errors import Failure


@dataclass
class _Clock:
    timeout: asyncio.Timeout
    queued: int = 0
    left: float = 0


_clock: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextlib.asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as timeout:
            token = _clock.set(_Clock(timeout))
            try:
                yield
            finally:
                _clock.reset(token)
    except TimeoutError:
        raise Failure("tool", "timeout", f"The attempt did not end within {seconds:g} s.") from None


@contextlib.contextmanager
def clock_stopped() -> Iterator[None]:
    clock = _clock.get()
    if clock is None or clock.timeout.expired():
        yield
        return
    now = asyncio.get_running_loop().time
    clock.queued += 1
    if clock.queued == 1:
        clock.left = (clock.timeout.when() or 0) - now()
        clock.timeout.reschedule(None)
    try:
        yield
    finally:
        clock.queued -= 1
        if not clock.queued:
            clock.timeout.reschedule(now() + clock.left)
