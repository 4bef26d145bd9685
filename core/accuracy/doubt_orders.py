"""A step's rows in the order of doubt, a page at a time.

The order is worked out for the first page, and later pages go on in it, so that no row is passed over while someone
corrects the ones before it. A server that does not have the order works it out again.
"""

import asyncio
import time
from dataclasses import dataclass, field, replace

from ..runs.snapshot import Snapshot
from ..services import Services
from ..spec.accuracy import ItemDoubt
from ..spec.errors import Failure, Invalid
from ..store import item_search, items
from ..store.item_search import Sought
from ..store.records import ItemRecord, StepRecord
from .doubt_survey import DoubtSurvey, SurveyMemory
from .doubts import Doubt

TABLES_KEPT = 4
# The order of a larger table is kept for ten times as long as it took, or each verdict would have it worked out again.
MANY_ROWS = 10_000


@dataclass
class _Order:
    doubts: list[Doubt] = field(default_factory=list)
    as_of: int | None = None  # the run's last event
    step_round: int = 0
    stands_until: float = 0
    memory: SurveyMemory = field(default_factory=SurveyMemory)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class DoubtOrders:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._orders: dict[tuple[int, str, str | None], _Order] = {}

    async def page(
        self, snapshot: Snapshot, step: StepRecord, sought: Sought, after: int, limit: int
    ) -> tuple[list[tuple[int, ItemRecord, ItemDoubt | None]], int]:
        """Each item with its place in the order, and the number of all that pass the filters."""
        db, run_id, origin = self._services.db, snapshot.run.id, snapshot.origin(step)
        column = sought.column.name if sought.column and not sought.column.of_input else None
        doubts = await self._doubts(snapshot, step, column, may_be_older=after > 0)
        places = range(after, len(doubts))
        total = len(doubts)
        if replace(sought, column=None) != Sought():
            passing = set(await db.read(item_search.all_positions, run_id, step.id, origin, sought))
            places, total = [at for at in places if doubts[at].position in passing], len(passing)
        place_of = {doubts[at].position: at for at in places[:limit]}
        found = await db.read(items.at, run_id, step.id, origin, list(place_of))
        return [(place_of[item.position] + 1, item, _shown(doubts[place_of[item.position]])) for item in found], total

    async def _doubts(
        self, snapshot: Snapshot, step: StepRecord, column: str | None, *, may_be_older: bool
    ) -> list[Doubt]:
        name = snapshot.run.id, step.id, column
        order = self._orders[name] = self._orders.pop(name, None) or _Order()  # the most recently used comes last
        if len(self._orders) > TABLES_KEPT:
            del self._orders[next(iter(self._orders))]
        async with order.lock:
            began = time.monotonic()
            may_be_older = may_be_older or (began < order.stands_until and order.step_round == step.round)
            if order.as_of is None or (order.as_of < snapshot.run.last_event and not may_be_older):
                survey = DoubtSurvey(self._services, snapshot, step, column, order.memory)
                await survey.read(Sought())
                try:
                    order.doubts, order.as_of = await survey.doubts(), snapshot.run.last_event
                except Failure as failure:
                    raise Invalid(str(failure), failure.code) from None
                took, order.step_round = time.monotonic() - began, step.round
                is_large = len(order.doubts) > MANY_ROWS and step.settled
                order.stands_until = began + 10 * took if is_large else 0
            return order.doubts


def _shown(doubt: Doubt) -> ItemDoubt | None:
    sign = doubt.strongest
    return sign and ItemDoubt(score=doubt.score, field=sign.field, reason=sign.reason)
