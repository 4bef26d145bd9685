"""Waiting for a run's next event. However many wait, a process asks the database once a poll."""

import asyncio
from contextvars import Context
from typing import NamedTuple

import structlog

from ..spec.states import RunStatus
from .database import Connection, Database, is_away, many, maybe

log = structlog.get_logger()


class Pulse(NamedTuple):
    run_id: int
    status: RunStatus
    last_event: int


async def pulse_of(conn: Connection, run_id: int) -> Pulse | None:
    row = await maybe(conn, "SELECT id AS run_id, status, last_event FROM runs WHERE id = %s", run_id)
    return None if row is None else Pulse(**row)


async def _outdated(conn: Connection, seen: list[Pulse]) -> list[Pulse]:
    """Those whose run has a later event, or has been deleted."""
    rows = await many(
        conn,
        """SELECT place FROM unnest(%b::bigint[], %b::bigint[]) WITH ORDINALITY AS seen (run_id, last_event, place)
        WHERE last_event IS DISTINCT FROM (SELECT last_event FROM runs WHERE id = run_id)""",
        [pulse.run_id for pulse in seen],
        [pulse.last_event for pulse in seen],
    )
    return [seen[row["place"] - 1] for row in rows]


class Pulses:
    def __init__(self, db: Database, poll_seconds: float) -> None:
        self._db, self._poll_seconds = db, poll_seconds
        self._waiting: dict[asyncio.Future[None], Pulse] = {}
        self._polling: asyncio.Task[None] | None = None

    async def moves_on(self, seen: Pulse, seconds: float) -> bool:
        """False if the run is still as it was seen after that long."""
        moved = asyncio.get_running_loop().create_future()
        self._waiting[moved] = seen
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll(), context=Context())
        try:
            await asyncio.wait([moved], timeout=seconds)
            return moved.done()
        finally:
            del self._waiting[moved]

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(self._poll_seconds)
            if not (seen := list(set(self._waiting.values()))):
                return
            try:
                outdated = set(await self._db.read(_outdated, seen))
            except Exception as error:
                if not is_away(error):
                    log.exception("event_poll_failed")
                continue
            for moved, pulse in self._waiting.items():
                if pulse in outdated and not moved.done():
                    moved.set_result(None)
