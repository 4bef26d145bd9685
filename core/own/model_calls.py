"""The calls of a user's own LangChain chat models, on the worker's side: journalled, and held to the budget.

The user's client makes the call, with its own provider, parameters and retries.
"""

import asyncio
import time
from dataclasses import dataclass

from ..durable.attempt import Attempt
from ..durable.batches.deferrals import park
from ..durable.deadline import clock_stopped
from ..durable.meter import HeldForBatches, Hold
from ..models.model import OUTPUT_TOKENS, REASONING_TOKENS
from ..models.payer import Spent
from ..models.prices import Price
from ..models.profiles import is_known_to_reason
from ..models.usage import Used
from ..spec.jsons import Row, digest
from ..spec.states import Stop
from ..store.entries import Replied
from ..system import telemetry
from .bridge import Errand
from .occurrences import Occurrences
from .tasks import Task

BLOCKED_SECONDS = 5


@dataclass(frozen=True)
class OwnRequest:
    key: str  # of its model, parameters and messages
    model: str
    input_tokens: int  # estimated
    cap: int | None
    offers_tools: bool


@dataclass(frozen=True)
class Answered:
    reply: Row
    used: Used
    can_be_replayed: bool  # it came past LangChain's cache, where a replay is handed in


@dataclass(frozen=True)
class Unanswered:
    maybe_billed: bool


# Its answer is the recorded reply, where no call is to be made.
ModelErrand = Errand[bool, Answered | Unanswered, Row | None]


class ModelCalls:
    def __init__(self, attempt: Attempt, occurrences: Occurrences) -> None:
        self._attempt, self._occurrences = attempt, occurrences
        self._replies: dict[str, Row] = {}

    async def see_through(self, task: Task, request: OwnRequest, errand: ModelErrand) -> Row | None:
        nth = task.count(request.key)
        claim = await self._occurrences.claim(request.key, task.name, nth, is_turn=request.offers_tools)
        request_hash = digest(request.key, claim["n"])
        if reply := await self._recorded(request_hash):
            return reply
        async with self._attempt.journal.alone_with(request_hash) as look_again:
            if look_again and (reply := await self._recorded(request_hash)):
                return reply
            if not await self._pay(request, request_hash, errand):
                task.take_back(request.key, nth)
        return None

    async def _recorded(self, request_hash: str) -> Row | None:
        journal = self._attempt.journal
        if request_hash not in self._replies:
            entry = journal.replay(request_hash)
            if entry is None and (entry := await journal.earlier(request_hash)):
                journal.put("turn", request_hash, entry, reused=True)
            if isinstance(entry, Replied):
                self._replies[request_hash] = entry.reply
        return self._replies.get(request_hash)

    async def _pay(self, request: OwnRequest, request_hash: str, errand: ModelErrand) -> bool:
        """Whether the call was answered."""
        run, price = self._attempt.run, self._price(request.model)
        hold = await self._reserve(request, request_hash, price, blocks_a_loop=errand.blocks_a_loop)
        began = time.monotonic()
        with telemetry.model_span(request.model, "turn", run.record.thread_id) as span:
            try:
                report = await errand.hand_out(True)
            except BaseException:
                hold.lose()
                raise
            if isinstance(report, Unanswered):
                if report.maybe_billed:
                    hold.lose()
                else:
                    hold.release()
                return False
            used, seconds = report.used, time.monotonic() - began
            cost = price and price.billed(used)
            hold.settle(Spent(request.model, used.input, used.output, cost))
            telemetry.record_call(span, request.model, used.input, used.output, cost, seconds)
        if report.can_be_replayed:
            self._replies[request_hash] = report.reply
        else:  # whoever found it would skip the budget, and make the call all the same
            request_hash = digest(request_hash, "not replayed")
        bill: Row = {"input_tokens": used.input, "output_tokens": used.output, "cost_usd": cost, "seconds": seconds}
        self._attempt.journal.put("turn", request_hash, Replied(report.reply), model=request.model, **bill)
        await run.lease.flush(self._attempt.item)
        return True

    def _price(self, model: str) -> Price | None:
        run = self._attempt.run
        price = run.services.models.price(model)
        if price is None and run.record.budget.max_cost_usd is not None:
            message = (
                f"max_cost_usd cannot be kept, since the code's model '{model}' has no known price. Set "
                f'input_usd_per_million and output_usd_per_million under [models."{model}"] in perdure.toml.'
            )
            run.signal.halt(Stop("paused", "provider", message))
        return price

    async def _reserve(
        self, request: OwnRequest, request_hash: str, price: Price | None, *, blocks_a_loop: bool
    ) -> Hold:
        run = self._attempt.run
        cap = request.cap or (REASONING_TOKENS if is_known_to_reason(request.model) else OUTPUT_TOKENS)
        try:
            with clock_stopped():
                # A short budget waits for the calls in flight, which cannot end on a loop that this one blocks.
                async with asyncio.timeout(BLOCKED_SECONDS if blocks_a_loop else None):
                    return await run.meter.reserve(request.input_tokens, cap, cap, price, request_hash)
        except TimeoutError:
            run.signal.halt(Stop("queued"))
        except HeldForBatches:
            await park(run, self._attempt.item, run.meter.wait_for_money)
