"""A run while a worker drives it. Each piece of its live state has one owner here, and none of it is saved."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from ..models.throttle import Throttle
from ..runs.snapshot import Snapshot, renew_snapshot
from ..services import Services
from ..spec.errors import Halted, Waiting
from ..spec.job import MAX_CONCURRENCY, USUAL_CONCURRENCY, Budget
from ..spec.resources.runs import Usage
from ..spec.states import Stop, Wait
from ..spec.transitions import WAITS_SIDE_BY_SIDE
from ..store import models, notices, runs
from ..store.database import Connection
from ..store.moves import wait_moves
from ..store.moves.item_progress import Progress
from ..store.records import OpenItem, RunRecord
from .crash_points import Write
from .hosts import HostBreaker
from .lease import Lease
from .meter import Meter
from .questions import Questions
from .stop_signal import StopSignal


class ActiveRun:
    def __init__(self, services: Services, lease: Lease, snapshot: Snapshot, usage: Usage) -> None:
        self.services, self.lease = services, lease
        self.signal = StopSignal()
        self.meter = Meter(lease, self.signal, usage, self._budget(snapshot.run))
        self.hosts = HostBreaker(lease)
        self.questions = Questions(lease, snapshot.run.job.approval_timeout_seconds)
        concurrency = snapshot.run.job.concurrency
        self.follows_limits = concurrency == "auto"
        self.call_slots = asyncio.Semaphore(MAX_CONCURRENCY if concurrency == "auto" else concurrency)
        self._concurrency_at_start = concurrency
        self.throttles: set[Throttle] = set()  # of the models that it calls, while it follows their limits
        self.tiers_checked = False
        self.restore_ruled_out = False
        self.known_verdicts: dict[str | None, dict[str, bool]] = {}  # each model's, in the test of its second reading
        # In tokens, by step and model. An entry means that the step's trial calls are over, and it may use batches.
        self.longest_answers: dict[tuple[str, str | None], int] = {}
        self.worked_out: dict[str, Any] = {}  # by open step: what its items share, and would be costly to load again
        self._snapshot, self._seen_wake = snapshot, snapshot.run.wake
        self._next_wake: float | None = None  # in at most this many seconds the execute node looks again by itself
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._noticed: set[str] = set()

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshot

    @property
    def record(self) -> RunRecord:
        return self._snapshot.run

    @property
    def seen_wake(self) -> int:
        """What people did up to this count has been taken into account."""
        return self._seen_wake

    @property
    def model_name(self) -> str | None:
        return self.record.job.model or self.services.settings.model

    @property
    def concurrency(self) -> int:
        """How many items may be in flight now."""
        stated = self.record.job.concurrency
        if stated in ("auto", USUAL_CONCURRENCY) and self._has_one_lane:
            return 1  # so that an item is finished before the next is begun, while the server still has its text
        return max([USUAL_CONCURRENCY, *(each.width for each in self.throttles)]) if stated == "auto" else stated

    @property
    def _has_one_lane(self) -> bool:
        name = self.model_name
        if name is None or not self.services.models.takes_one_call_at_a_time(name) or self.uses_batches:
            return False
        working = [step.spec for step in self._snapshot.unsettled if step.state == "open"]
        return any(spec.asks_model for spec in working) and all(spec.model in (None, name) for spec in working)

    @property
    def uses_batches(self) -> bool:
        return self.record.job.tier == "batch" or "batch" in self._snapshot.tiers

    def _budget(self, record: RunRecord) -> Budget:
        return record.budget.over(self.services.settings.default_budget)

    async def refresh(self) -> Snapshot:
        self._next_wake = None  # the new snapshot may lack an item that is parked meanwhile
        self._snapshot = await self.lease.read(renew_snapshot, self._snapshot)
        self._next_wake = self._snapshot.vitals.next_wake
        self.questions.timeout_seconds = self.record.job.approval_timeout_seconds
        if self.signal.stop is None:
            self.meter.budget = self._budget(self.record)
        return self._snapshot

    async def take_in_wake(self) -> bool:
        """Whether somebody has changed the run since this was last asked, as of the present snapshot."""
        wake = self.record.wake
        if wake == self._seen_wake:
            return False
        await self.meter.reload()
        self._seen_wake = wake
        return True

    async def change(self, snapshot: Snapshot, name: Write, query: Callable[[Connection], Awaitable[object]]) -> bool:
        """Make a move that was derived from this snapshot, unless a person has changed the run since."""

        async def guarded(conn: Connection) -> bool:
            if await runs.wake_count(conn, snapshot.run.id) != snapshot.run.wake:
                return False
            await query(conn)
            return True

        return await self.lease.write(name, guarded)

    async def unless_edited(
        self, name: Write, query: Callable[[Connection], Awaitable[object]], edited_in: int
    ) -> None:
        """Store what was worked out for the job as that revision had it. After a later edit, the run begins anew."""

        async def guarded(conn: Connection) -> bool:
            if await runs.edited_in(conn, self.record.id) != edited_in:
                return False
            await query(conn)
            return True

        if not await self.lease.write(name, guarded):
            self.signal.halt(Stop("queued"))

    def begin_anew_if_edited(self) -> None:
        """Where an edit needs what only the start of the graph does, or changes `concurrency`."""
        run = self.record
        is_unread = any("unread" in profile for profile in run.profile.values())
        lacks_brief = run.brief is None and run.job.plan is None and bool(self._snapshot.open_replans)
        is_resized = run.job.concurrency != self._concurrency_at_start
        if run.plan is None or run.awaits_plan_approval or is_unread or lacks_brief or is_resized:
            self.signal.halt(Stop("queued"))

    async def park(self, item: OpenItem, wait: Wait) -> NoReturn:
        """For a wait that needs no record of its own. Others use `wait_moves.park` in their transaction."""
        if item.has_branches and wait.kind in WAITS_SIDE_BY_SIDE:
            await self.lease.write("parking", wait_moves.park_beside, self.record.id, item, wait)
        else:
            self.lease.put_item("parking", Progress.of(item, wait.status, wait=wait))
            await self.lease.flush(item)
        self.wake_for(wait)
        raise Waiting

    def wake_for(self, wait: Wait) -> None:
        """Once an item is parked: tell the execute node, unless it will look in time anyway."""
        if wait.seconds is not None and (self._next_wake is None or wait.seconds < self._next_wake):
            self.signal.notify()

    @property
    def may_act(self) -> bool:
        """A user's graph needs no grant for its own tools."""
        return bool(self.record.job.tools or self.services.toolbox.code)

    async def notice(self, code: str, message: str) -> None:
        """One write, however many items come upon the same thing."""
        if message not in self._noticed:
            self._noticed.add(message)
            await self.lease.write_shared(notices.add, self.record.id, code, message)

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    async def pace(self, name: str, seconds: float) -> None:
        """Take a share of a rate that all workers keep. A run books one turn at a time, so runs alternate."""
        async with self.lock(f"pace {name}"):
            self.signal.proceed()
            wait = await self.lease.write_shared(models.take_turn, name, seconds)
            try:
                await self.signal.sleep(wait)
            except Halted:  # given back, or the turns that nobody used would push all others ever further off
                await self.lease.write_shared(models.take_turn, name, -seconds)
                raise

    async def pace_tool(self, name: str, rpm: float) -> None:
        """A grant's rate holds for the run and its forks together."""
        await self.pace(f"tool {self.record.lineage} {name}", 60 / rpm)
