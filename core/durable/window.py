"""One sliding window of items over all the open steps of a run.

It belongs to the worker's job, not to a node: items go on while the graph reflects or takes a checkpoint.
"""

import asyncio
import contextvars
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog
from opentelemetry import context as tracing

from ..spec.errors import Halted, Waiting
from ..spec.job import USUAL_CONCURRENCY
from ..spec.states import ItemStatus
from ..store import items
from ..store.records import OpenItem
from ..system.isolation import working_for
from .active import ActiveRun
from .attempt import OpenStep

PAGE = 256
NO_END = 2**31 - 1
FAILURES_IN_A_ROW = 20

Worker = Callable[[ActiveRun, "Slot"], Awaitable[None]]


@dataclass
class Feed:
    """The way through one step's ready items. Memory holds one page of them."""

    step: OpenStep
    until: int = NO_END
    sealed: bool = True  # no earlier step is still adding items
    buffer: deque[OpenItem] = field(default_factory=deque)
    after: int | None = 0  # where to look next; None if there is nothing more to find
    failures_in_a_row: int = 0
    gathering: bool = False  # a slot is taking items for its batch
    reported: bool = False  # the execute node has been told that nothing is left

    @property
    def failing(self) -> bool:
        return self.failures_in_a_row >= FAILURES_IN_A_ROW

    @property
    def has_more(self) -> bool:
        return (bool(self.buffer) or self.after is not None) and not self.failing

    def rewind(self, position: int) -> None:
        self.after = position - 1 if self.after is None else min(self.after, position - 1)

    @property
    def is_sifted(self) -> bool:
        """Whether `where` decides what a batch holds. Otherwise positions do, so that a replay forms the same ones."""
        return self.step.spec.batch > 1 and self.step.spec.where is not None

    def take(self) -> list[OpenItem]:
        size = 1 if self.is_sifted else self.step.spec.batch
        taken = [self.buffer.popleft()]
        while self.buffer and (self.buffer[0].position - 1) // size == (taken[0].position - 1) // size:
            taken.append(self.buffer.popleft())
        return taken


class Slot:
    """One place in the window: an item, or those of one batch."""

    def __init__(self, window: "Window", feed: Feed) -> None:
        self.step, self.taken = feed.step, feed.take()
        self._window, self._feed = window, feed
        self._busy = window.busy[feed.step.record.id]
        self._held = {item.position for item in self.taken}
        self._ended: set[int] = set()
        self._busy |= self._held
        self._gathers = feed.gathering = feed.is_sifted

    @property
    def _is_current(self) -> bool:
        return self._window.feeds.get(self.step.record.id) is self._feed

    async def take_next(self) -> OpenItem | None:
        """One more for a batch that `where` sifts. After a crash, a batch that had been formed gets its own again."""
        feed = self._feed
        while self._gathers and self._is_current and not feed.buffer and feed.after is not None:
            await self._window.fetch(feed)
        item = feed.buffer[0] if self._gathers and self._is_current and feed.buffer else None
        if item is None or item.batch_leader != self.taken[0].batch_leader:
            return None
        self._held.add(item.position)
        self._busy.add(item.position)
        return feed.buffer.popleft()

    def stop_gathering(self) -> None:
        if self._gathers:
            self._gathers = self._feed.gathering = False
            self._window.nudge()

    def settled(self, item: OpenItem, status: ItemStatus) -> None:
        """Told of each outcome, once it is committed."""
        feed = self._feed
        if status != "waiting":
            self._ended.add(item.position)
        if status == "succeeded":
            for follower in self.step.followers:
                self._window.rewind(follower, item.position)
        if status == "succeeded" and not feed.failing:
            feed.failures_in_a_row = 0
        elif status in ("failed", "waiting") and not (item.error and item.error["kind"] == "input"):
            feed.failures_in_a_row += 1

    def free(self) -> None:
        self.stop_gathering()
        self._busy -= self._held
        # A search made meanwhile passed over these, and a person may have answered or started them over.
        if self._held - self._ended or not self._is_current:
            self._window.rewind(self.step.record.id, min(self._held))


class Window:
    def __init__(self, run: ActiveRun, worker: Worker) -> None:
        self.feeds: dict[str, Feed] = {}
        self.activity = 0  # grows whenever a slot is taken or freed
        self._run, self._worker = run, worker
        self.busy: dict[str, set[int]] = defaultdict(set)
        self._slots: set[asyncio.Task[None]] = set()
        self._nudge = asyncio.Event()
        self._fetching = 0
        self._error: BaseException | None = None
        # Items outlive the node that starts them, and must not inherit its LangGraph configuration.
        self._context = contextvars.Context()
        self._context.run(structlog.contextvars.bind_contextvars, thread_id=run.record.thread_id)
        self._context.run(working_for.set, run.record.id)
        self._context.run(tracing.attach, tracing.get_current())
        self._filler = self._spawn(self._keep_full())

    @property
    def quiet(self) -> bool:
        return not (self._slots or self._fetching or any(feed.has_more for feed in self.feeds.values()))

    def nudge(self) -> None:
        self._nudge.set()

    def offer(self, feeds: dict[str, Feed]) -> None:
        self.feeds = feeds
        self._nudge.set()

    def rewind(self, step_id: str, position: int) -> None:
        if feed := self.feeds.get(step_id):
            feed.rewind(position)
            self._nudge.set()

    def rewind_all(self) -> None:
        for step_id in self.feeds:
            self.rewind(step_id, 1)

    def raise_error(self) -> None:
        """Raise what went wrong in the background."""
        if self._error:
            raise self._error

    async def drain(self) -> None:
        """Start nothing new, and let the calls under way land."""
        with self._run.signal.holding_back():
            self.feeds = {}
            while self._slots:
                await asyncio.wait(self._slots)
            self.raise_error()
            await self._run.lease.flush()

    async def close(self) -> None:
        tasks = {self._filler, *self._slots}
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def _spawn(self, work: Awaitable[None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, context=self._context.copy())  # pyright: ignore[reportArgumentType]
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._slots.discard(task)
        self.activity += 1
        self._nudge.set()
        if not task.cancelled() and (error := task.exception()):
            self._error = self._error or error
            self._run.signal.interrupt()

    async def _keep_full(self) -> None:
        run = self._run
        while True:
            await self._nudge.wait()
            self._nudge.clear()
            while len(self._slots) < run.concurrency and not run.signal.is_raised:
                ready = (feed for feed in self.feeds.values() if feed.has_more and self._may_take(feed))
                feed = min(ready, key=lambda feed: len(self.busy[feed.step.record.id]), default=None)
                if feed is None:
                    break
                if feed.buffer:
                    self._start(feed)
                else:
                    await self.fetch(feed)
            self._report()

    def _may_take(self, feed: Feed) -> bool:
        """What a model's server will take says nothing of those that a tool step calls."""
        is_held = self._run.follows_limits and not feed.step.strategy.calls_model
        return not (feed.gathering or (is_held and len(self.busy[feed.step.record.id]) >= USUAL_CONCURRENCY))

    def _report(self) -> None:
        """Wake the execute node only when a step may have ended, never for each item."""
        for step_id, feed in self.feeds.items():
            if (feed.sealed or feed.failing) and not (feed.reported or feed.has_more or self.busy[step_id]):
                feed.reported = True
                self._run.signal.notify()
        if self.quiet:
            self._run.signal.notify()

    async def fetch(self, feed: Feed) -> None:
        step, size = feed.step, 1 if feed.is_sifted else feed.step.spec.batch
        after, feed.after = feed.after or 0, None  # a rewind during the query sets it again
        busy = list(self.busy[step.record.id])
        self._fetching += 1
        try:
            found = await self._run.lease.read(
                items.ready,
                self._run.record.id,
                step.record,
                step.origin,
                step.source,
                after,
                feed.until,
                busy,
                PAGE,
            )
        finally:
            self._fetching -= 1
        if len(found) == PAGE:  # the last batch may go on past the page, so it is left whole for the next one
            last_batch = (found[-1].position - 1) // size
            found = found if size == 1 else [item for item in found if (item.position - 1) // size < last_batch]
            feed.rewind(found[-1].position + 1)
        feed.buffer.extend(found)

    def _start(self, feed: Feed) -> None:
        feed.reported = False
        self.activity += 1
        self._slots.add(self._spawn(self._work(Slot(self, feed))))

    async def _work(self, slot: Slot) -> None:
        try:
            await self._worker(self._run, slot)
        except (Halted, Waiting):
            pass
        finally:
            slot.free()
