"""A run while a worker drives it: the live things that nodes and items share, none of which is saved."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import NoReturn
from weakref import WeakValueDictionary

from ..runs.snapshot import Snapshot, load_snapshot
from ..services import Services
from ..spec.errors import Halted
from ..spec.job import Budget
from ..spec.states import Stop
from ..store import models, runs
from ..store.database import Connection
from ..store.records import RunRecord
from .crash_points import Write
from .lease import Lease
from .meter import Meter


class ActiveRun:
    def __init__(self, services: Services, lease: Lease, snapshot: Snapshot) -> None:
        self.services, self.lease, self.snapshot = services, lease, snapshot
        self.stop: Stop | None = None
        self.seen_wake = snapshot.run.wake  # what people did up to here has been taken into account
        self.idle = False  # nothing can be done until somebody acts
        self.reality_checked = False
        self.changed = asyncio.Event()
        self.interrupted = asyncio.Event()
        self.meter = Meter(lease, snapshot.run.usage, self._budget(snapshot.run), self.proceed, self.halt)
        self.call_slots = asyncio.Semaphore(snapshot.run.job.concurrency)
        self.doubted: dict[str, set[tuple[str, int]]] = defaultdict(set)  # by host, since its last clear answer
        self.host_was_failing = (snapshot.run.reason or {}).get("code") == "destination"
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def record(self) -> RunRecord:
        return self.snapshot.run

    @property
    def model_name(self) -> str | None:
        return self.record.job.model or self.services.settings.model

    def _budget(self, record: RunRecord) -> Budget:
        return record.budget.over(self.services.settings.default_budget)

    async def refresh(self) -> Snapshot:
        self.snapshot = await self.lease.read(load_snapshot, self.record.id)
        if self.stop is None:
            self.meter.budget = self._budget(self.record)
        return self.snapshot

    async def change(self, snapshot: Snapshot, name: Write, query: Callable[[Connection], Awaitable[object]]) -> bool:
        """Make a move that was derived from this snapshot, unless a person has changed the run since."""

        async def guarded(conn: Connection) -> bool:
            if await runs.wake_count(conn, snapshot.run.id) != snapshot.run.wake:
                return False
            await query(conn)
            return True

        return await self.lease.write(name, guarded)

    def request_stop(self, stop: Stop) -> None:
        """Start nothing new. The first reason stands, but any other outranks a mere hand-over."""
        if self.stop is None or (self.stop.status == "queued" and stop.status != "queued"):
            self.stop = stop
        self.interrupted.set()
        self.changed.set()

    def halt(self, stop: Stop) -> NoReturn:
        self.request_stop(stop)
        raise Halted

    def proceed(self) -> None:
        """Called before anything new is started."""
        if self.interrupted.is_set():
            raise Halted

    async def sleep(self, seconds: float) -> None:
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self.interrupted.wait()
        self.proceed()

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    async def pace(self, name: str, seconds: float) -> None:
        """Take a share of a rate that all workers keep. A run books one turn at a time, so runs alternate."""
        async with self.lock(f"pace {name}"):
            self.proceed()
            wait = await self.lease.read(models.take_turn, name, seconds)
            try:
                await self.sleep(wait)
            except Halted:  # given back, or the turns that nobody used would push all others ever further off
                await self.lease.read(models.take_turn, name, -seconds)
                raise
