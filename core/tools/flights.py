"""Calls of users' code that may outlive their caller, since Python cannot stop a thread."""

import asyncio
import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

MAX_KEPT = 1000  # late calls of one tool that have ended, and that nobody has come back for
_LOOK_SECONDS = 0.02


@dataclass
class Flight:
    """One call: the threads and the task in which it runs, and what it returned."""

    parts: set[object] = field(default_factory=set)
    returned: bool = False
    result: Any = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        part = object()
        self.parts.add(part)
        try:
            yield
        finally:
            self.parts.discard(part)

    def land(self, result: object) -> Any:
        self.result, self.returned = result, True
        return result


# Set in a call's task, so that a thread that it starts counts as a part of it.
current_flight: ContextVar[Flight | None] = ContextVar("current_flight", default=None)


class Flights:
    """One tool's actions that their callers have given up, by idempotency key."""

    def __init__(self) -> None:
        self._by_key: dict[str | None, Flight] = {}

    def under_way(self, key: str | None) -> bool:
        return key in self._by_key and bool(self._by_key[key].parts)

    async def returned(self, key: str | None) -> Flight | None:
        """Waits while a call with the key runs. None if there was none, or if it ended without a result."""
        while self.under_way(key):  # noqa: ASYNC110  # its parts end on other threads
            await asyncio.sleep(_LOOK_SECONDS)
        flight = self._by_key.get(key)
        return flight if flight and flight.returned else None

    @contextlib.contextmanager
    def new(self, key: str | None) -> Iterator[Flight]:
        """The flight is kept if its caller leaves it by an error or a timeout, while it runs or has just returned."""
        flight = Flight()
        self._by_key.pop(key, None)
        try:
            yield flight
        except BaseException:
            if key is not None and (flight.parts or flight.returned):
                for ended in [each for each in self._by_key if not self.under_way(each)][:-MAX_KEPT]:
                    del self._by_key[ended]
                self._by_key[key] = flight
            raise
