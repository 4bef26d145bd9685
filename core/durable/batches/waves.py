"""Making batches of the lines that have gathered, in waves that the provider's queue has room for."""

import math
import re

from ...models.batch_api import MOST_BYTES, MOST_LINES
from ...services import Services
from ...store import batch_lines, batches, models, runs, usage
from ...store.batch_lines import Gathered
from ...store.batches import KeptBatch
from ...store.database import Connection
from .turn import wake_lineage, write

POLLS_OF_GATHERING = 5  # after which a run that is still at work sends what it has
QUEUE_IS_FULL = re.compile(r"token_limit|enqueued|queue.{0,30}(limit|full|exceed)|limit.{0,40}queue", re.IGNORECASE)


async def pack_what_is_ripe(services: Services, attached_to: int | None) -> None:
    longest_wait = POLLS_OF_GATHERING * services.settings.batch_poll_seconds
    for route in await services.db.read(batch_lines.ripe, longest_wait, attached_to):
        is_ours = route.server == services.models.server_of(route.model)
        if route.run_has_ended or (is_ours and await services.db.read(_room_in_queue, route)):
            await write(services, "batch_pack", lambda conn, route=route: _pack(conn, route))


async def _pack(conn: Connection, route: Gathered) -> None:
    if not await batches.lock_runs(conn, route.run_id):
        return
    run = await runs.get(conn, route.run_id)
    dropped = await batch_lines.drop_unwanted(conn, route, every=run.ended_at is not None)
    if dropped:
        await usage.settle(conn, run.id, dropped, [])
        await wake_lineage(conn, run.id, run.lineage)
    room = 0 if run.status == "paused" else await _room_in_queue(conn, route)
    if room:
        batch_id = await batches.add(conn, route)
        lines, tokens = await batch_lines.pack(
            conn, route, batch_id, most_lines=MOST_LINES, most_bytes=MOST_BYTES, most_tokens=room
        )
        await (batches.set_size(conn, batch_id, lines, tokens) if lines else batches.remove(conn, batch_id))


def _key(route: Gathered | KeptBatch) -> str:
    return f"the batch queue of {route.model} at {route.server}"


async def _limit(conn: Connection, route: Gathered | KeptBatch) -> float:
    return (await models.facts(conn, _key(route))).get("tokens", math.inf)


async def _room_in_queue(conn: Connection, route: Gathered) -> float:
    """In input tokens. A little room counts as none, or a large job would go out in dribs."""
    limit = await _limit(conn, route)
    room = limit - await batches.queued_tokens(conn, route.model, route.server)
    return room if room >= limit / 4 else 0


def stated_limit(complaint: str) -> int | None:
    named = re.search(r"limit(?::| is| of) (\d[\d,]{2,})", complaint, re.IGNORECASE)
    return int(named[1].replace(",", "")) if named else None


async def send_less(conn: Connection, batch: KeptBatch, complaint: str) -> None:
    """The queue had no room for this batch, which is still counted. Others may use the account too."""
    tried, stated = await batches.queued_tokens(conn, batch.model, batch.server), stated_limit(complaint)
    limit = stated * 0.9 if stated and stated < tried else tried - batch.tokens / 2
    await models.learn(conn, _key(batch), {"tokens": max(limit, 1)})


async def send_more(conn: Connection, batch: KeptBatch) -> None:
    """A wave has got through. The queue may have been full only for a while."""
    limit = await _limit(conn, batch)
    if batch.tokens > limit / 2:
        await models.learn(conn, _key(batch), {"tokens": 1.25 * max(limit, batch.tokens)})
