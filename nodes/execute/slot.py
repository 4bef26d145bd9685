"""The work of one slot of the window: an item, or a batch of them."""

import asyncio
from collections.abc import Awaitable

from ...core.durable.active import ActiveRun
from ...core.durable.batches.deferrals import park
from ...core.durable.window import PAGE, Slot
from ...core.spec.errors import Deferred, Waiting
from .item import Work


async def work_on(run: ActiveRun, slot: Slot) -> None:
    share_out = slot.step.strategy.share_out
    if slot.step.spec.batch == 1 or share_out is None:
        return await Work(run, slot, slot.taken[0]).see_through()
    batch = await _gather(run, slot)
    try:
        await share_out([work.begun for work in batch if work.begun])
    except Deferred as deferred:  # all wait for the one request, and so are released together
        parking = [park(run, work.item, deferred.wait) for work in batch if work.begun]
        return await _land([*parking, *(work.see_through() for work in batch if not work.begun)])
    await _see_through(batch)


async def _gather(run: ActiveRun, slot: Slot) -> list[Work]:
    """The items of the batch, begun. Those that `where` skips take no place in it."""
    batch: list[Work] = []
    skipped: list[Work] = []
    given = iter(slot.taken)
    while len(batch) < slot.step.spec.batch and (item := next(given, None) or await slot.take_next()):
        work = Work(run, slot, item)
        (batch if await work.begin_in_batch() else skipped).append(work)
        if len(skipped) == PAGE:
            await _see_through(skipped)
            skipped.clear()
    slot.stop_gathering()
    for work in batch:  # recorded before the call, so that a replay forms the same batch
        work.join(batch[0].item.position)
    await _see_through(skipped)
    return batch


async def _see_through(works: list[Work]) -> None:
    await _land([work.see_through() for work in works])


async def _land(jobs: list[Awaitable[None]]) -> None:
    """Let all of them end. Then raise an error of theirs, a `Waiting` only if there is no other."""
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    if errors := [outcome for outcome in outcomes if outcome]:
        raise min(errors, key=lambda error: isinstance(error, Waiting))
