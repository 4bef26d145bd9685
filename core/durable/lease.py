"""A job's hold on its run, and the one writer through which it changes the database.

Writes are made one at a time, in the order asked. Each happens exactly once or raises LeaseLost, however often the
connection breaks. What items record is gathered into one statement, so that many share one commit.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

import psycopg

from ..spec.errors import Failure, Interruption, LeaseLost
from ..spec.jsons import clip
from ..store import fence
from ..store.batch_lines import NewLine
from ..store.calls import CallRecord
from ..store.database import Connection, Database
from ..store.item_states import Parts, StateChanges
from ..store.moves.action_moves import Intent, Settlement
from ..store.moves.item_progress import Progress
from ..store.records import Effect, OpenItem, Place
from ..store.usage import Increments
from . import crash_points
from .crash_points import Write
from .deadline import clock_stopped

P = ParamSpec("P")
T = TypeVar("T")


class WriteFailed(Interruption):
    """The database turned down for good what is no single item's, so this passes their handlers."""


class Lease:
    def __init__(self, db: Database, run_id: int, lease_id: int, is_fresh: Callable[[], bool]) -> None:
        self.db, self.run_id, self.lease_id = db, run_id, lease_id
        self.progressed = False
        self._is_fresh = is_fresh
        self._number = 0  # of the last write, by which the fence knows a repeated one
        self._turn = asyncio.Lock()
        self._group = fence.Group()
        self._contents: set[Write] = set()  # the crash points of `_group`
        self._gathering: asyncio.Task[None] | None = None  # will write `_group`
        self._newest: asyncio.Task[None] | None = None  # the same, or the one that is writing the group before
        self._later: set[asyncio.Task[None]] = set()
        self._broken: BaseException | None = None
        self._refused: dict[Place, Failure] = {}  # until the item has been told
        self._begun: set[tuple[str, Place]] = set()  # the keys of recorded intents, until their items have been told
        self._with_state: set[Place] = set()  # items whose own graph has a checkpoint, which goes when they end

    async def open(self) -> None:
        last = await self.read(fence.last_write, self.run_id, self.lease_id)
        if last is None:
            raise LeaseLost
        self._number = last

    async def confirm(self) -> None:
        """Wait until the worker's heartbeat is recent. One that was frozen may have lost its runs unawares."""
        while not self._is_fresh():
            with clock_stopped():
                await asyncio.sleep(0.05)

    async def read(self, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kw: P.kwargs) -> T:
        with clock_stopped():
            return await self.db.patiently(lambda: self.db.read(query, *args, **kw))

    # One statement, outside the fence: for what runs share, and a late or repeated write cannot harm.
    write_shared = read

    def write_shared_later(
        self, query: Callable[Concatenate[Connection, P], Awaitable[None]], *args: P.args, **kw: P.kwargs
    ) -> None:
        """For a task that may be being cancelled, and must not wait for the database. It is dropped with the lease."""
        if not self._broken:
            task = asyncio.create_task(self.db.patiently(lambda: self.db.read(query, *args, **kw)))
            self._later.add(task)
            task.add_done_callback(self._later.discard)

    async def write(
        self, name: Write, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kw: P.kwargs
    ) -> T:
        """One fenced transaction under the run's row lock."""
        results: list[T] = []

        async def once() -> None:
            async with self.db.transaction() as conn:
                if await fence.begin_write(conn, self.run_id, self.lease_id, self._number):
                    results.append(await query(conn, *args, **kw))
                    crash_points.passing("inside", [name])
                elif await fence.last_write(conn, self.run_id, self.lease_id) is None:
                    raise LeaseLost

        await self.flush()
        with clock_stopped():
            async with self._turn:
                self._number += 1
                crash_points.passing("before", [name])
                await self.db.patiently(once)
                crash_points.passing("after", [name])
        return results[-1]

    def put_item(self, name: Write, progress: Progress) -> None:
        group, place = self._gather(name), (progress.step, progress.position)
        group.items[place] = progress
        if place in self._with_state and progress.is_outcome:  # in one commit, so that no crash finds neither
            self._with_state.remove(place)
            group.states[place] = StateChanges(ended=True)

    def put_call(self, name: Write | None, call: CallRecord) -> None:
        group = self._gather(name)
        group.calls.append(call)
        if call.purpose == "turn" and not call.reused:
            group.turns.append({"step": call.step, "key": call.key})

    def put_state(self, item: OpenItem, parts: Parts) -> None:
        """A change to the checkpoint of the item's own graph, which is kept until the item ends."""
        self._with_state.add(item.place)
        if parts:
            states = self._gather("item_state").states
            if item.place not in states or states[item.place].ended:
                states[item.place] = StateChanges()
            states[item.place].parts |= parts

    def put_line(self, line: NewLine) -> None:
        self._gather("reservation").lines.append(line)

    def put_usage(self, name: Write | None, seconds: float) -> Increments:
        """Records the run's working time. Returns the usage that is written with it, for the caller to add to."""
        self._gather(name).seconds = seconds
        return self._group.usage

    @property
    def unwritten_usage(self) -> Increments:
        """Inside `write`, all that the tables lack."""
        return self._group.usage

    async def begin_action(self, item: OpenItem, effect: Effect) -> bool:
        """Whether the try is on record, and may be sent."""
        intents = self._gather("intent").intents
        if all(other.effect.key != effect.key for others in intents.values() for other in others):
            intents.setdefault(item.place, []).append(Intent(effect, item.position, item.round))
        await self.flush(item)
        begun = (effect.key, item.place) in self._begun
        self._begun.discard((effect.key, item.place))
        return begun

    async def settle_action(self, item: OpenItem, settlement: Settlement) -> None:
        self._gather("action_outcome").settlements.setdefault(item.place, []).append(settlement)
        await self.flush(item)

    async def flush(self, item: OpenItem | None = None) -> None:
        """Return once all that was put is committed. Raises Failure if the database refused what this item put."""
        if self._newest is not None and not self._newest.done():
            with clock_stopped():
                await asyncio.shield(self._newest)
        if self._broken:
            raise self._broken
        if item and (refusal := self._refused.pop(item.place, None)):
            raise refusal

    def close(self) -> None:
        self._broken = self._broken or LeaseLost()
        if self._newest is not None:
            self._newest.cancel()
        for task in self._later:
            task.cancel()

    def _gather(self, name: Write | None) -> fence.Group:
        if name:
            self._contents.add(name)
        if self._gathering is None:
            self._gathering = self._newest = asyncio.create_task(self._write_group())
        return self._group

    async def _write_group(self) -> None:
        async with self._turn:
            group, contents = self._group, self._contents
            self._group, self._contents, self._gathering = fence.Group(), set(), None
            if self._broken:
                return
            crash_points.passing("before", contents)
            try:
                try:
                    await self._commit(group)
                except psycopg.Error:
                    await self._commit_by_item(group)
            except (Exception, LeaseLost) as error:
                self._broken = error if isinstance(error, LeaseLost) else WriteFailed(repr(error))
                return
            self.progressed = self.progressed or group.is_progress
            crash_points.passing("after", contents)

    async def _commit_by_item(self, group: fence.Group) -> None:
        """So that what the database refuses fails its own item, and no other."""
        for place, part in group.by_item().items():
            try:
                await self._commit(part)
            except psycopg.Error as error:
                if place is None:
                    raise
                cause = clip(error.diag.message_primary or type(error).__name__, 300)
                message = f"The database refused to store this item's work: {cause}"
                self._refused[place] = Failure("input", "not_stored", message, final=True)

    async def _commit(self, group: fence.Group) -> None:
        self._number += 1
        begun = set(await self.db.patiently(lambda: self.db.read(self._send, group)))
        for place, intents in group.intents.items():
            self._begun.update((intent.effect.key, place) for intent in intents if intent.effect.key in begun)

    async def _send(self, conn: Connection, group: fence.Group) -> list[str]:
        while (begun := await fence.write_group(conn, self.run_id, self.lease_id, self._number, group)) is None:
            last = await fence.last_write(conn, self.run_id, self.lease_id)
            if last is None:
                raise LeaseLost
            if last == self._number:
                return await fence.begun_by(conn, self.run_id, group)
        return begun
