"""One worker's turn at one batch, and the writes that it makes. Each is harmless when it is repeated."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import psycopg

from ...models.faults import Fault
from ...models.model import Model
from ...runs.status import come_to_rest, wake
from ...services import Services
from ...spec.jsons import clean, clip
from ...spec.states import Stop
from ...store import batches, runs
from ...store.batches import KeptBatch
from ...store.database import Connection
from .. import crash_points
from ..crash_points import BatchWrite

T = TypeVar("T")

SHORTEST_IDLING = 2  # seconds


class Overtaken(Exception):
    """Another worker keeps the batch now."""


async def write(services: Services, name: BatchWrite, query: Callable[[Connection], Awaitable[T]]) -> T:
    async def once() -> T:
        while True:
            with contextlib.suppress(psycopg.errors.IdleInTransactionSessionTimeout):
                async with services.db.transaction() as conn:
                    await batches.limit_idling(conn, max(services.settings.lease_seconds, SHORTEST_IDLING))
                    result = await query(conn)
                    crash_points.passing("inside", [name])
                    return result

    crash_points.passing("before", [name])
    result = await services.db.patiently(once)
    crash_points.passing("after", [name])
    return result


async def wake_lineage(conn: Connection, run_id: int, lineage: str) -> None:
    for each in await batches.lock_runs(conn, run_id, lineage):
        await wake(conn, await runs.get(conn, each))


@dataclass
class KeeperTurn:
    services: Services
    model: Model
    batch: KeptBatch

    def complaint(self, fault: Fault | str) -> str:
        return clip(clean(self.services.settings.redact(str(fault))), 500)

    async def save(self, conn: Connection) -> None:
        if not await batches.save(conn, self.batch):
            raise Overtaken

    async def pause_run(self, conn: Connection, cause: str) -> None:
        """A run at work is left alone, or its calls in flight would be lost. It is paused if the cause stays."""
        run_id = self.batch.run_id
        if await batches.lock_runs(conn, run_id) and (await runs.get(conn, run_id)).status in ("queued", "waiting"):
            message = f"A batch for '{self.batch.model}' cannot go on ({cause}). Mend that, then resume."
            await come_to_rest(conn, run_id, Stop("paused", "provider", message))
