"""An item's time limit. It counts work, not the time spent waiting for a rate, a slot, a budget or the database."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar

from ..spec.errors import Failure


class _Clock:
    """Stopping it only moves a number. One timer looks at that number when it might have run out."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._loop, self._timeout = asyncio.get_running_loop(), timeout
        self._left, self._since, self._stops = seconds, self._loop.time(), 0
        self.timer = self._loop.call_later(seconds, self._look)

    def __enter__(self) -> float:
        if not self._stops:
            self._left -= self._loop.time() - self._since
        self._stops += 1
        return max(self._left, 0.001)

    def __exit__(self, *_: object) -> None:
        self._stops -= 1
        self._since = self._loop.time()

    def _look(self) -> None:
        left = max(self._left, 0.05) if self._stops else self._left - (self._loop.time() - self._since)
        if left > 0:
            self.timer = self._loop.call_later(left, self._look)
        else:
            self._timeout.reschedule(0)


_clock: ContextVar[_Clock | None] = ContextVar("clock", default=None)


@contextlib.asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(None) as timeout:
            clock = _Clock(timeout, seconds)
            token = _clock.set(clock)
            try:
                yield
            finally:
                clock.timer.cancel()
                _clock.reset(token)
    except TimeoutError:
        raise Failure("tool", "timeout", f"The attempt did not end within {seconds:g} s.") from None


def clock_stopped() -> contextlib.AbstractContextManager[float | None]:
    """Gives the seconds that are left, if there is a limit."""
    return _clock.get() or contextlib.nullcontext()
