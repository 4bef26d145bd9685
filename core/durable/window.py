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

from ..spec.errors import Halted, Suspended, Waiting
from ..spec.states import ItemStatus
from ..store import items
from ..store.records import Item
from .active import ActiveRun
from .attempt import OpenStep

PAGE = 256
NO_END = 2**31 - 1
FAILURES_IN_A_ROW = 20

# Works on the items of one slot, and tells each outcome once it is committed.
Settled = Callable[[Item, ItemStatus], None]
Worker = Callable[[ActiveRun, OpenStep, list[Item], Settled], Awaitable[None]]


@dataclass
class Feed:
    """The way through one step's ready items. Memory holds one page of them."""

    step: OpenStep
    until: int = NO_END
    sealed: bool = True  # no earlier step is still adding items
    buffer: deque[Item] = field(default_factory=deque)
    after: int | None = 0  # where to look next; None if there is nothing more to find
    failures_in_a_row: int = 0
    suspended: Suspended | None = None
    reported: bool = False

    @property
    def failing(self) -> bool:
        return self.failures_in_a_row >= FAILURES_IN_A_ROW

    @property
    def has_more(self) -> bool:
        return (bool(self.buffer) or self.after is not None) and not self.failing and not self.suspended

    def rewind(self, position: int) -> None:
        self.after = position - 1 if self.after is None else min(self.after, position - 1)

    def take(self) -> list[Item]:
        """One item, or those of one batch. Batches are fixed by position, so a replay forms the same ones."""
        size = self.step.spec.batch
        taken = [self.buffer.popleft()]
        while self.buffer and (self.buffer[0].position - 1) // size == (taken[0].position - 1) // size:
            taken.append(self.buffer.popleft())
        return taken


class Window:
    def __init__(self, run: ActiveRun, worker: Worker) -> None:
        self.feeds: dict[str, Feed] = {}
        self.activity = 0  # grows whenever a slot is taken or freed
        self._run, self._worker = run, worker
        self._busy: dict[str, set[int]] = defaultdict(set)
        self._slots: set[asyncio.Task[None]] = set()
        self._nudge = asyncio.Event()
        self._fetching = False
        self._error: BaseException | None = None
        # Items outlive the node that starts them, and must not inherit its LangGraph configuration.
        self._context = contextvars.Context()
        self._context.run(structlog.contextvars.bind_contextvars, thread_id=run.record.thread_id)
        self._context.run(tracing.attach, tracing.get_current())
        self._filler = self._spawn(self._keep_full())

    @property
    def quiet(self) -> bool:
        return not (self._slots or self._fetching or any(feed.has_more for feed in self.feeds.values()))

    def busy(self, step_id: str) -> bool:
        return bool(self._busy[step_id])

    def offer(self, feeds: dict[str, Feed]) -> None:
        self.feeds = feeds
        self._nudge.set()

    def rewind(self, step_id: str, position: int) -> None:
        if feed := self.feeds.get(step_id):
            feed.rewind(position)
            self._nudge.set()

    def raise_error(self) -> None:
        """Raise what went wrong in the background."""
        if self._error:
            raise self._error

    async def drain(self) -> None:
        """Start nothing new, and let the calls under way land."""
        self._run.interrupted.set()
        self.feeds = {}
        while self._slots:
            await asyncio.wait(self._slots)
        self.raise_error()
        await self._run.lease.flush()
        if self._run.stop is None:
            self._run.interrupted.clear()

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
            self._run.interrupted.set()
            self._run.changed.set()

    async def _keep_full(self) -> None:
        run = self._run
        while True:
            await self._nudge.wait()
            self._nudge.clear()
            while len(self._slots) < run.record.job.concurrency and not run.interrupted.is_set():
                ready = (feed for feed in self.feeds.values() if feed.has_more)
                feed = min(ready, key=lambda feed: len(self._busy[feed.step.record.id]), default=None)
                if feed is None:
                    break
                if feed.buffer:
                    self._start(feed)
                else:
                    await self._fetch(feed)
            self._report()

    def _report(self) -> None:
        """Wake the execute node only when a step may have ended, never for each item."""
        for step_id, feed in self.feeds.items():
            if (feed.sealed or feed.failing) and not (feed.reported or feed.has_more or self._busy[step_id]):
                feed.reported = True
                self._run.changed.set()
        if self.quiet:
            self._run.changed.set()

    async def _fetch(self, feed: Feed) -> None:
        step, size = feed.step, feed.step.spec.batch
        after, feed.after = feed.after or 0, None  # a rewind during the query sets it again
        busy = list(self._busy[step.record.id])
        self._fetching = True
        try:
            found = await self._run.lease.read(
                items.ready,
                self._run.record.id,
                step.record.id,
                step.origin,
                step.source,
                after,
                feed.until,
                busy,
                PAGE,
            )
        finally:
            self._fetching = False
        if len(found) == PAGE:
            last_batch = (found[-1].position - 1) // size
            found = found if size == 1 else [item for item in found if (item.position - 1) // size < last_batch]
            feed.rewind(found[-1].position + 1)
        feed.buffer.extend(found)

    def _start(self, feed: Feed) -> None:
        taken = feed.take()
        feed.reported = False
        self.activity += 1
        self._busy[feed.step.record.id].update(item.position for item in taken)
        self._slots.add(self._spawn(self._work(feed, taken)))

    async def _work(self, feed: Feed, taken: list[Item]) -> None:
        step_id = feed.step.record.id
        unsettled = {item.position for item in taken}

        def settled(item: Item, status: ItemStatus) -> None:
            if status != "waiting":
                unsettled.discard(item.position)
            if status == "succeeded":
                for follower in feed.step.followers:
                    self.rewind(follower, item.position)
            if status == "succeeded" and not feed.failing:
                feed.failures_in_a_row = 0
            elif status in ("failed", "waiting") and (item.error or {}).get("kind") != "input":
                feed.failures_in_a_row += 1

        try:
            await self._worker(self._run, feed.step, taken, settled)
        except Suspended as suspension:
            self._suspend(step_id, suspension)
        except (Halted, Waiting):
            pass
        finally:
            self._busy[step_id].difference_update(item.position for item in taken)
            # A search made meanwhile passed over these, and a person may have answered or started them over.
            if unsettled or self.feeds.get(step_id) is not feed:
                self.rewind(step_id, taken[0].position)

    def _suspend(self, step_id: str, suspension: Suspended) -> None:
        feed = self.feeds.get(step_id)
        if feed is None or feed.suspended:
            return
        feed.suspended = suspension

        def go_on() -> None:
            feed.suspended = None
            self._nudge.set()

        if suspension.seconds is not None:
            asyncio.get_running_loop().call_later(suspension.seconds, go_on)
