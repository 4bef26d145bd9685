"""An item's waits for a time or a signal. Each is a record, so a replay, a retry or a fork goes on from where it was.

A wait is known by its signal and by how many such the item has had, not by its length, which an edit may change.
"""

from collections import Counter
from datetime import datetime

from ..spec.errors import Waiting
from ..spec.jsons import Row, clip, digest
from ..spec.states import Wait
from ..spec.tools import Args
from ..store import signals
from ..store.database import Connection
from ..store.moves import wait_moves
from ..store.records import OpenItem
from ..tools.wait import Awaited
from .active import ActiveRun


class Waits:
    def __init__(self, run: ActiveRun, item: OpenItem) -> None:
        self._run, self._item = run, item
        self._ended: Counter[str | None] = Counter()

    def count(self, args: Args) -> None:
        self._ended[args.get("signal")] += 1

    async def serve(self, args: Args, ordinal: int | None) -> Row:
        """The tool's result once the wait is over. Until then this raises Waiting, with the item parked."""
        run, awaited = self._run, Awaited.of(args)
        ordinal = self._ended[awaited.signal] if ordinal is None else ordinal
        outcome = await run.lease.write("wait", self._end_or_park, awaited, ordinal)
        if not isinstance(outcome, Wait):
            return outcome
        run.wake_for(outcome)
        raise Waiting

    async def _end_or_park(self, conn: Connection, awaited: Awaited, ordinal: int) -> Row | Wait:
        """Under the run's lock, which a signal takes too: it either is found here, or finds the item parked."""
        run, item, name = self._run, self._item, awaited.signal
        run_id, series = run.record.id, digest(item.step, item.identity, name)
        step = run.snapshot.steps.get(item.step)
        origin = run.snapshot.origin(step) if step else None
        is_input_row = origin in run.record.profile
        since = item.since if is_input_row else run.record.night_began
        if is_input_row and since:  # an earlier wait was for the row as it was then
            await signals.forget_waits_before(conn, run_id, series, since)
        found = await signals.standing(
            conn, run_id, series, ordinal, name, item, origin if is_input_row else None, since
        )
        due = awaited.due(found.began_at)
        if found.sent_at and (found.is_taken or due is None or found.sent_at <= due):
            await signals.note_wait(conn, run_id, series, ordinal, item, None, found.number)
            return {"data": found.data}
        if due and due <= found.now:
            await signals.note_wait(conn, run_id, series, ordinal, item, None, None)
            return {"data": None, "timed_out": True} if name else {"until": due.isoformat(timespec="seconds")}
        await signals.note_wait(conn, run_id, series, ordinal, item, name, None)
        wait = self._wait(name, due, found.now)
        await wait_moves.park_beside(conn, run_id, item, wait)
        return wait

    def _wait(self, signal: str | None, due: datetime | None, now: datetime) -> Wait:
        seconds = (due - now).total_seconds() if due else None
        if signal:
            return Wait("signal", signal, None, seconds)
        return Wait("time", None, f"'{clip(self._item.key, 100)}' waits until {due:%Y-%m-%d %H:%M:%S} UTC.", seconds)
