"""A job's hold on its run, and the one writer through which it changes the database.

Writes are made one at a time, in the order asked. Each happens exactly once or raises LeaseLost, however often the
connection breaks. What items record is gathered into one statement, so that many share one commit.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar

from ..spec.errors import Interruption, LeaseLost
from ..spec.jsons import Row
from ..store import fence
from ..store.database import Connection, Database
from . import crash_points
from .crash_points import Write
from .deadline import clock_stopped

P = ParamSpec("P")
T = TypeVar("T")


class Lease:
    def __init__(self, db: Database, run_id: int, job_id: int, is_fresh: Callable[[], bool]) -> None:
        self.db, self.run_id, self.job_id = db, run_id, job_id
        self.progressed = False
        self._is_fresh = is_fresh
        self._number = 0
        self._turn = asyncio.Lock()
        self._batch = fence.Batch()
        self._contents: set[Write] = set()
        self._gathering: asyncio.Task[None] | None = None  # will write `_batch`
        self._newest: asyncio.Task[None] | None = None
        self._broken: BaseException | None = None

    async def open(self) -> None:
        last = await self.read(fence.last_write, self.run_id, self.job_id)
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

    async def write(
        self, name: Write, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kw: P.kwargs
    ) -> T:
        """One fenced transaction under the run's row lock."""
        results: list[T] = []

        async def once() -> None:
            async with self.db.transaction() as conn:
                if await fence.begin_write(conn, self.run_id, self.job_id, self._number):
                    results.append(await query(conn, *args, **kw))
                    crash_points.passing("inside", [name])
                elif await fence.last_write(conn, self.run_id, self.job_id) is None:
                    raise LeaseLost

        await self.flush()
        with clock_stopped():
            async with self._turn:
                self._number += 1
                crash_points.passing("before", [name])
                await self.db.patiently(once)
                crash_points.passing("after", [name])
        self.progressed = self.progressed or name == "action_outcome"
        return results[-1]

    def put_item(self, name: Write, row: Row) -> None:
        self._batch.items[row["step"], row["position"]] = row
        self._gather(name)

    def put_call(self, name: Write | None, row: Row) -> None:
        self._batch.calls.append(row)
        self._gather(name)

    def put_usage(self, name: Write | None, usage: Row) -> None:
        self._batch.usage = usage
        self._gather(name)

    async def flush(self) -> None:
        """Return once all that was put is committed."""
        if self._newest is not None and not self._newest.done():
            with clock_stopped():
                await asyncio.shield(self._newest)
        if self._broken:
            raise self._broken

    def close(self) -> None:
        self._broken = self._broken or LeaseLost()
        if self._newest is not None:
            self._newest.cancel()

    def _gather(self, name: Write | None) -> None:
        if name:
            self._contents.add(name)
        if self._gathering is None:
            self._gathering = self._newest = asyncio.create_task(self._write_batch())

    async def _write_batch(self) -> None:
        async with self._turn:
            batch, contents = self._batch, self._contents
            self._batch, self._contents, self._gathering = fence.Batch(), set(), None
            if self._broken:
                return
            self._number += 1
            crash_points.passing("before", contents)
            try:
                await self.db.patiently(lambda: self.db.read(self._send, batch))
            except (Exception, LeaseLost) as error:
                self._broken = error if isinstance(error, LeaseLost) else WriteFailed(repr(error))
                return
            self.progressed = self.progressed or bool(batch.calls) or "item_outcome" in contents
            crash_points.passing("after", contents)

    async def _send(self, conn: Connection, batch: fence.Batch) -> None:
        while not await fence.write_batch(conn, self.run_id, self.job_id, self._number, batch):
            last = await fence.last_write(conn, self.run_id, self.job_id)
            if last is None:
                raise LeaseLost
            if last == self._number:
                return


class WriteFailed(Interruption):
    """The database turned a batch down for good. That is no single item's failure, so it passes their handlers."""
