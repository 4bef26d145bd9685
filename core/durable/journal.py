"""What one attempt has been told: replies, tool results and its own choices, each under the hash of its request.

An attempt that is taken up again runs from its start, and whatever is recorded here is answered from here.
"""

import contextlib
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from typing import Any

from ..store import batch_lines, calls, entries
from ..store.batch_lines import BatchLine
from ..store.entries import Chosen, Entry, Kind, Replied, ToolReturned
from ..store.records import OpenItem
from .active import ActiveRun
from .crash_points import Write
from .deadline import clock_stopped

_WRITES: dict[Kind, Write | None] = {"model": "reply", "tool": "tool_result", "choice": None}


class Journal:
    def __init__(self, run: ActiveRun, item: OpenItem) -> None:
        self._run, self._item = run, item
        self._attempt = item.attempt  # the item's number moves on when this attempt fails
        self._was_answered = False
        self.is_resumed = False  # the attempt had begun before
        self._recorded: dict[str, deque[Entry]] = defaultdict(deque)
        self.lines: dict[str, deque[BatchLine]] = defaultdict(deque)  # requests that are in a batch, or were returned

    async def load(self) -> None:
        self.is_resumed = True
        if self._run.uses_batches:  # first: a line that is answered meanwhile is then found in one place or in both
            for line in await self._run.lease.read(batch_lines.of_attempt, self._run.record.id, self._item):
                self.lines[line.hash].append(line)
        for request_hash, entry in await self._run.lease.read(calls.of_attempt, self._run.record.id, self._item):
            self._recorded[request_hash].append(entry)
            self._was_answered = self._was_answered or isinstance(entry, Replied)

    @property
    def has_paid(self) -> bool:
        """Whether the attempt had made a request before it was taken up again."""
        return self._was_answered or any(self.lines.values())

    def replay(self, request_hash: str) -> Entry | None:
        """Equal requests get their replies in the order recorded."""
        recorded = self._recorded.get(request_hash)
        return recorded.popleft() if recorded else None

    def peek(self, request_hash: str) -> list[Entry]:
        return list(self._recorded.get(request_hash, ()))

    @property
    def choices(self) -> list[Any]:
        """Those that were recorded before this attempt was taken up again, and have not been replayed."""
        return [entry.value for each in self._recorded.values() for entry in each if isinstance(entry, Chosen)]

    @property
    def may_reuse(self) -> bool:
        """An item that was started over is meant to ask anew. Any other may take what a fork has paid for."""
        return self._item.reuse or (self._run.snapshot.vitals.has_forks and not self._item.earlier)

    async def earlier(self, request_hash: str, *, anyway: bool = False) -> Entry | None:
        """The answer to the same request in an earlier round or elsewhere in the lineage, if this item may take it."""
        if not (self.may_reuse or anyway):
            return None
        return await self._run.lease.read(calls.earlier, self._run.record, self._item, request_hash)

    async def earlier_read(self, request_hash: str, nth: int, version: str | None) -> ToolReturned | None:
        """What the tool gave for the nth such request when the item was last done, if that was in the same night."""
        if not self._item.reuse or self._item.failures:
            return None
        read = await self._run.lease.read(calls.earlier_reads, self._run.record, self._item, request_hash)
        entry = read[nth] if nth < len(read) else None
        return entry if isinstance(entry, ToolReturned) and entry.version == version else None

    @contextlib.asynccontextmanager
    async def alone_with(self, request_hash: str) -> AsyncIterator[bool]:
        """Keep the lineage's other runs from making this request meanwhile. Gives whether one may just have."""
        run = self._run
        if not (self.may_reuse and run.snapshot.vitals.has_company):
            yield False
            return
        with clock_stopped():
            while not await run.lease.write_shared(calls.claim, run.record, run.lease.lease_id, request_hash):
                await run.signal.sleep(run.services.settings.poll_seconds / 2)
        try:
            yield True
        finally:  # also when the item is cancelled, or the other runs would wait until this lease ends
            run.lease.write_shared_later(calls.unclaim, run.record, request_hash)

    async def recall(self, name: str, choice_hash: str) -> Chosen | None:
        """A choice of this attempt or, taken over into it, an earlier one."""
        made = self.replay(choice_hash)
        if made is None:
            made = await self.earlier(choice_hash, anyway=name == "cells" and self._item.keeps_cells)
            if made:
                self.put(name, choice_hash, made, reused=True)
        return made if isinstance(made, Chosen) else None

    def put(self, purpose: str, request_hash: str, entry: Entry, *, reused: bool = False, **bill: Any) -> None:
        """Committed ahead of everything that the run writes later."""
        item, (kind, stored) = self._item, entries.spell(entry)
        call = calls.CallRecord(
            *item.place, item.key, item.round, self._attempt, kind, purpose, request_hash, stored, reused, **bill
        )
        self._run.lease.put_call(_WRITES[kind], call)
