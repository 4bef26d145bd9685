"""An item's side of a batch: its request is stored with its reservation, and the item parked, in one commit."""

import contextlib
from collections.abc import AsyncIterator
from typing import NoReturn

from ...models.requests import Request
from ...spec.errors import Deferred, Waiting
from ...spec.job import Tier
from ...spec.jsons import digest
from ...spec.states import Wait
from ...store import batch_lines, calls
from ...store.batch_lines import NewLine
from ...store.moves import wait_moves
from ...store.records import OpenItem
from ..active import ActiveRun
from ..deadline import clock_stopped
from ..journal import Journal
from ..run_payer import gateway_for

TRIALS, MOST_TRIALS = 4, 8  # replies that a step buys at the ordinary price: from each model, and in all
SMALLEST_CAP = 64
MARGIN = 4  # a cap that the budget lowers stays this many times the longest answer seen


async def park(run: ActiveRun, item: OpenItem, wait: Wait) -> NoReturn:
    with contextlib.suppress(Waiting):
        await run.park(item, wait)
    raise Deferred(wait)


async def release(run: ActiveRun) -> bool:
    """Whether any item may go on. It is derived from the lines, so an item that is parked too late is found too."""
    if not run.snapshot.vitals.awaits_batch:
        return False
    record, budget = run.record, run.meter.wait_for_money.subject or ""
    return await run.lease.write("waking", wait_moves.release_from_batches, record.id, record.lineage, budget) > 0


def _top_step(item: OpenItem) -> str:
    """The step of the plan itself that the item's step belongs to, through any subplans."""
    return item.step.partition("/")[0].partition("[")[0]


@contextlib.asynccontextmanager
async def tier_for_next_call(run: ActiveRun, item: OpenItem, model: str | None, tier: Tier) -> AsyncIterator[Tier]:
    """A step's first calls are ordinary ones, one at a time, so that a bad schema or cap is learned in seconds."""
    step = _top_step(item)
    if tier == "batch" and (step, model) not in run.longest_answers:
        async with contextlib.AsyncExitStack() as held:
            with clock_stopped():
                await held.enter_async_context(run.lock(f"trial of {step}"))
            if (step, model) not in run.longest_answers:
                bought = await run.lease.read(calls.replies_by_model, run.record.id, step)
                own = bought.get(model or "", {"ordinary": 0, "longest": 0})
                in_all = sum(each["ordinary"] for each in bought.values())
                if own["ordinary"] < max(TRIALS, run.record.job.pilot or 0) and in_all < MOST_TRIALS:
                    yield "standard"
                    return
                run.longest_answers[step, model] = own["longest"] or max(each["longest"] for each in bought.values())
    yield tier


class Deferral:
    def __init__(self, run: ActiveRun, item: OpenItem, journal: Journal, model: str | None, request_hash: str) -> None:
        self._run, self._item, self._journal, self._model, self._hash = run, item, journal, model, request_hash
        self._server = run.services.models.server_of(model or "")
        self._subject = digest(self._server, request_hash)
        own = journal.lines.get(request_hash)
        self._last = own.popleft() if own else None

    async def wait_if_out(self) -> None:
        """If this attempt has made the request before, or a run of the lineage has whose reply it may take."""
        run, last = self._run, self._last
        if last and not last.fault:
            await self._park(last.subject)
        if self._journal.may_reuse and await run.lease.read(batch_lines.in_lineage, run.record.lineage, self._subject):
            await self._park(self._subject)

    async def defer(self, request: Request) -> NoReturn:
        run, item, last = self._run, self._item, self._last
        draft = await gateway_for(run).draft_line(self._model, request, last and last.terms, last and last.fault)
        call = draft.call
        least = max(SMALLEST_CAP, MARGIN * run.longest_answers[_top_step(item), self._model], draft.terms.least)
        unfinished = sum(step.count("pending", "running") for step in run.snapshot.unsettled)
        price = call.model.price and call.model.price.at("batch")
        with clock_stopped():
            reservation, cap = await run.meter.set_aside(call.estimate, call.cap, least, price, max(unfinished, 1))
        terms, body = draft.written(cap)
        line = NewLine(
            *item.place,
            key=item.key,
            round=item.round,
            attempt=item.attempt,
            purpose=request.purpose,
            hash=self._hash,
            subject=self._subject,
            model=call.model.name,
            server=self._server,
            api=call.dialect.api,
            terms=terms,
            reservation=reservation,
            tokens=call.estimate,
            body=body,
            replaces=last and last.id,
        )
        run.lease.put_line(line)
        await self._park(self._subject)

    async def _park(self, subject: str) -> NoReturn:
        await park(self._run, self._item, Wait("batch", subject, "Its requests are in a provider's batch."))
