"""Recording questions. Those that items put at about the same time share one transaction."""

import asyncio
from dataclasses import dataclass

import psycopg

from ..spec.states import Wait
from ..store import approvals, items
from ..store.database import Connection
from ..store.moves import approval_moves, wait_moves
from ..store.records import ApprovalRecord, OpenItem, Question
from .deadline import clock_stopped
from .lease import Lease


@dataclass(eq=False)
class _Put:
    question: Question
    item: OpenItem | None
    is_recorded: bool = False
    closed: ApprovalRecord | None = None

    @property
    def wait(self) -> Wait:
        return Wait("person", self.question.subject)


def stands(approval: ApprovalRecord, question: Question) -> bool:
    """An approval that was given for other contents does not count."""
    return approval.covers in (None, question.covers) or approval.decision not in ("approve", "edit")


class Questions:
    def __init__(self, lease: Lease, timeout_seconds: float | None) -> None:
        self._lease, self.timeout_seconds = lease, timeout_seconds
        self._queue: list[_Put] = []
        self._turn = asyncio.Lock()

    async def put(self, question: Question, item: OpenItem | None) -> ApprovalRecord | None:
        """Its approval, if that is no longer pending. Otherwise it is on record, and the item is parked."""
        own = _Put(question, item)
        self._queue.append(own)
        try:
            with clock_stopped():
                async with self._turn:
                    if not own.is_recorded:
                        await self._record_with_others(own)
        finally:
            self._queue.remove(own)
        return own.closed

    async def _record_with_others(self, own: _Put) -> None:
        by_subject = {each.question.subject: each for each in (*self._queue, own) if not each.is_recorded}
        group = list(by_subject.values())
        try:
            await self._lease.write("approval", self._record, group)
        except psycopg.Error:  # what the database refuses fails its own item, and no other
            group = [own]
            await self._lease.write("approval", self._record, group)
        for each in group:
            each.is_recorded = True

    async def _record(self, conn: Connection, group: list[_Put]) -> None:
        run_id = self._lease.run_id
        known = await approvals.about_each(conn, run_id, [each.question.subject for each in group])
        for each in group:
            approval = known.get(each.question.subject)
            if approval and not stands(approval, each.question):
                await approval_moves.retire(conn, known.pop(approval.subject).id)
                approval = None
            each.closed = approval if approval and approval.status != "pending" else None
        waiting = await self._park(conn, [each for each in group if each.closed is None])
        if new := [each.question for each in waiting if each.question.subject not in known]:
            await approval_moves.ask(conn, run_id, *new, timeout_seconds=self.timeout_seconds)

    async def _park(self, conn: Connection, group: list[_Put]) -> list[_Put]:
        """Leaves out an item that has been started over or released, and will ask for itself."""
        run_id = self._lease.run_id
        plain = [(each.item, each.wait) for each in group if each.item and not each.item.has_branches]
        parked = await wait_moves.park_all(conn, run_id, plain) if plain else set()

        async def waits(item: OpenItem, wait: Wait) -> bool:
            if item.has_branches:
                return await wait_moves.park_beside(conn, run_id, item, wait)
            return item.place in parked or await items.is_waiting(conn, run_id, item)

        return [each for each in group if each.item is None or await waits(each.item, each.wait)]
