"""A run's events as they happen."""

from collections.abc import AsyncIterator

from ..services import Services
from ..spec.resources.trail import Event
from ..spec.states import ENDED
from ..store import events
from ..store.pulses import pulse_of

EVENT_PAGE = 1000
QUIET_SECONDS = 10


async def follow(services: Services, run_id: int, after: int) -> AsyncIterator[list[Event]]:
    """The run's events in order, until it has ended. An empty list now and then lets a stream show that it lives."""
    db = services.db
    while pulse := await db.patiently(lambda: db.read(pulse_of, run_id)):
        rows = await db.read(events.after, run_id, after, EVENT_PAGE) if pulse.last_event > after else []
        if rows:
            yield [Event(**row) for row in rows]
            after = rows[-1]["id"]
        if len(rows) < EVENT_PAGE:
            if pulse.status in ENDED:
                return
            while not await services.pulses.moves_on(pulse, QUIET_SECONDS):
                yield []
