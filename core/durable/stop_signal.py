"""Whether a run may start anything new, and why not."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import NoReturn

from ..spec.errors import Halted
from ..spec.states import Stop


class StopSignal:
    def __init__(self) -> None:
        self._stop: Stop | None = None
        self._raised = asyncio.Event()
        self._changed = asyncio.Event()

    @property
    def stop(self) -> Stop | None:
        return self._stop

    @property
    def is_raised(self) -> bool:
        return self._raised.is_set()

    def request(self, stop: Stop) -> None:
        """Start nothing new. The first reason stands, but any other outranks a mere hand-over."""
        if self._stop is None or (self._stop.status == "queued" and stop.status != "queued"):
            self._stop = stop
        self.interrupt()

    def interrupt(self) -> None:
        """The same without a reason, for an error that is about to be raised."""
        self._raised.set()
        self._changed.set()

    def halt(self, stop: Stop) -> NoReturn:
        self.request(stop)
        raise Halted

    def proceed(self) -> None:
        """Called before anything new is started."""
        if self.is_raised:
            raise Halted

    @contextlib.contextmanager
    def holding_back(self) -> Iterator[None]:
        self._raised.set()
        yield
        if self._stop is None:
            self._raised.clear()

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            await _until(self._raised, seconds)
        self.proceed()

    def notify(self) -> None:
        """Something has happened that the execute node should look at."""
        self._changed.set()

    def take_notice(self) -> None:
        self._changed.clear()

    async def until_notified(self, seconds: float | None) -> None:
        await _until(self._changed, seconds)


async def _until(event: asyncio.Event, seconds: float | None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
