"""A worker's rounds over the providers' batches: it packs what has gathered, and takes a turn at each that is due."""

import asyncio
from collections.abc import Callable
from functools import partial

from ...core.durable.batches.lifecycle import keep
from ...core.durable.batches.waves import pack_what_is_ripe
from ...core.services import Services
from ...core.store import batches
from ..ops.repetition import attempt

AT_ONCE = 4
LONGEST_PAUSE = 1  # second


class BatchRounds:
    def __init__(self, services: Services, worker_id: Callable[[], int], *, attached_only: bool) -> None:
        """With `attached_only`, only for the runs that are attached to this worker, and for their lineage."""
        self._services, self._worker_id, self._attached_only = services, worker_id, attached_only
        self._turns: dict[int, asyncio.Task[None]] = {}
        self._stopping = False

    async def go_round(self) -> None:
        while not self._stopping:
            await attempt(self._round)
            await asyncio.sleep(min(self._services.settings.batch_poll_seconds / 2, LONGEST_PAUSE))

    def stop(self) -> list[asyncio.Task[None]]:
        """Start no more turns. Returns those under way."""
        self._stopping = True
        return list(self._turns.values())

    async def _round(self) -> None:
        services, worker_id = self._services, self._worker_id()
        await pack_what_is_ripe(services, worker_id if self._attached_only else None)
        for batch in await services.db.read(batches.due, worker_id, attached_only=self._attached_only):
            if batch.id in self._turns or batch.server != services.models.server_of(batch.model):
                continue
            while len(self._turns) >= AT_ONCE:
                await asyncio.wait(self._turns.values(), return_when=asyncio.FIRST_COMPLETED)
            if not self._stopping:
                self._turns[batch.id] = asyncio.create_task(self._take_turn(batch.id, worker_id))

    async def _take_turn(self, batch_id: int, worker_id: int) -> None:
        try:
            await attempt(partial(keep, self._services, batch_id, worker_id))
        finally:
            del self._turns[batch_id]
