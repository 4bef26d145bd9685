"""One try at one call: take a turn, reserve, send, and settle."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from ..spec.jsons import Row
from ..system import telemetry
from .calls import Answer, ModelCall
from .faults import Fault
from .model import Model
from .payer import Payer, Reservation

CALL_TIMEOUT = 300.0
FLEX_TIMEOUT = 900.0
SLOWEST_OUTPUT = 40  # tokens a second, for the deadline of a call that may think for long


class Down(Exception):
    """The server is out."""


def _deadline(call: ModelCall) -> float:
    usual = max(CALL_TIMEOUT, call.cap / SLOWEST_OUTPUT)
    return call.model.settings.call_timeout or usual + (FLEX_TIMEOUT if call.tier == "flex" else 0)


class CallSender:
    def __init__(self, payer: Payer, *, follows_limits: bool) -> None:
        self._payer, self.follows_limits = payer, follows_limits

    async def send(self, call: ModelCall, least: int = 0) -> Answer:
        """The budget may lower the cap, down to `least`. Raises a Fault that carries what was sent."""
        model, booked = call.model, call.booked
        async with contextlib.AsyncExitStack() as slots:
            with self._payer.off_the_clock():
                await slots.enter_async_context(self._payer.call_slots)
                await slots.enter_async_context(model.slots)
                await self._take_turn(model, booked)
                if self.follows_limits:
                    await slots.enter_async_context(self._throttled(model))
                hold = await self._payer.reserve(call.estimate, call.cap, least, model.price)
            call = replace(call, cap=hold.output_tokens)
            body, began = call.body(), time.monotonic()
            try:
                answer = await self._pay_for(call, body, hold)
                model.health.succeeded(began)
                self._note(answer, booked)
                answer.check_read_whole()
            except Fault as fault:
                fault.body, fault.cap = body, call.cap
                self._note_fault(call, fault, began)
                raise
        if answer.used.reported:
            model.observe(call.request, answer.used)
        return answer

    async def _pay_for(self, call: ModelCall, body: Row, hold: Reservation) -> Answer:
        model, began = call.model, time.monotonic()
        timeout = _deadline(call)
        with telemetry.model_span(model.name, call.request.purpose, self._payer.thread_id) as span:
            try:
                async with asyncio.timeout(timeout):
                    received = await model.chat.complete(call.dialect.api, body)
                answer = Answer.of(call, received, time.monotonic() - began)
            except TimeoutError:
                hold.lose()
                raise Fault("broken", f"No answer in {timeout:g} s.") from None
            except Fault as fault:
                if fault.maybe_billed:
                    hold.lose()
                else:
                    hold.release()
                raise
            except BaseException:
                hold.lose()
                raise
            spent = answer.spent
            hold.settle(spent)
            telemetry.record_call(
                span, model.name, spent.input_tokens, spent.output_tokens, spent.cost_usd, answer.seconds or 0
            )
        return answer

    def _note(self, answer: Answer, booked: float) -> None:
        model, used, throttle = answer.call.model, answer.used, answer.call.model.throttle
        model.largest_answered = max(model.largest_answered, answer.call.size)
        if answer.call.dialect.cache_marks:
            model.openings.note(answer.call.request)
        if model.settings.tpm or (self.follows_limits and throttle.tokens.limit):
            model.token_debt += answer.counted - booked
        throttle.hear(answer.received.headers, booked, by_day=model.profile.daily_request_header)
        if self.follows_limits:
            work, seconds = 50 + used.output + used.input / 20, answer.seconds or 0
            # A server that queues without a word must not be given more than it can answer in time.
            wants_more = (model.gate.locked() or throttle.is_full) and seconds < _deadline(answer.call) / 4
            throttle.answered(time.monotonic(), seconds, work, wants_more=wants_more)

    def _note_fault(self, call: ModelCall, fault: Fault, began: float) -> None:
        throttle = call.model.throttle
        call.model.was_throttled |= fault.kind == "throttled"
        throttle.hear(fault.headers, call.estimate, by_day=call.model.profile.daily_request_header)
        if self.follows_limits and (fault.is_overload or time.monotonic() - began >= _deadline(call)):
            throttle.refused(time.monotonic(), began)

    async def _take_turn(self, model: Model, tokens: float) -> None:
        rpm, tpm, throttle = model.settings.rpm, model.settings.tpm, model.throttle
        while True:  # a turn that falls in a back-off is taken anew, or all that waited would start at once
            debt = max(model.token_debt, -tokens)
            model.token_debt -= debt
            shares = [60 / rpm if rpm else 0, 60 * (tokens + debt) / tpm if tpm else 0]
            if self.follows_limits:
                shares += [throttle.requests.seconds_for(1), throttle.tokens.seconds_for(tokens + debt)]
            if any(shares):
                await self._payer.pace(f"model {model.name}", max(shares))
            if not await self._wait_for_calm(model):
                return

    async def _wait_for_calm(self, model: Model) -> bool:
        """Whether there was a back-off to wait for."""
        wait = model.health.calm_at - time.monotonic()
        if wait <= 0:
            return False
        await self._payer.sleep(wait + random.uniform(0, min(wait, 1) / 4))
        if model.health.down_until > time.monotonic():
            raise Down
        return True

    @contextlib.asynccontextmanager
    async def _throttled(self, model: Model) -> AsyncIterator[None]:
        throttle = model.throttle
        self._payer.heed(throttle)
        async with model.gate:
            await self._payer.sleep(0)  # a run that has stopped meanwhile gives its place up
            while throttle.is_full or max(throttle.next_start, model.health.calm_at) > time.monotonic():
                if throttle.is_full:
                    model.call_ended.clear()
                    await model.call_ended.wait()
                elif not await self._wait_for_calm(model):
                    await self._payer.sleep(throttle.next_start - time.monotonic())
            throttle.start(time.monotonic())
        try:
            yield
        finally:
            throttle.in_flight -= 1
            model.call_ended.set()
