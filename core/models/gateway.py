"""The one way to a model: pace, reserve, send, and treat each kind of failure as it deserves."""

import asyncio
import contextlib
import dataclasses
import random
import time

import structlog

from ..spec.errors import Failure, Refusal, TooLong
from ..spec.jsons import clean, clip
from ..spec.settings import Settings
from ..spec.states import Stop
from ..system import telemetry
from .catalog import CALL_TIMEOUT, Catalog, Model
from .dialect import Dialect, is_about_one_schema
from .faults import Fault
from .payer import Payer, Spent
from .requests import Paid, Request, cut_off, user
from .usage import read_usage, was_cut

TRIES = 4  # the last is made only when the server is known to be up, so that an outage is never the request's fault
LONGEST_WAIT = 60.0  # a longer Retry-After is slept through without a worker
SMALLEST_WINDOW = 512
PROBE = Request("probe", [user("Answer with the word OK.")])

log = structlog.get_logger()


class _Down(Exception):
    """The server is out."""


class Gateway:
    def __init__(self, catalog: Catalog, settings: Settings, payer: Payer) -> None:
        self._catalog, self._settings, self._payer = catalog, settings, payer

    async def open(self, name: str | None) -> Model:
        if name is None:
            self._payer.halt(Stop("paused", "provider", "This worker has no model. Set PERDURE_MODEL, then resume."))
        try:
            return await self._catalog.get(name)
        except Refusal as error:
            self._payer.halt(Stop("paused", "provider", str(error)))

    async def call(self, name: str | None, request: Request) -> Paid:
        """A paid reply. Raises Failure for a fault of this request, and halts the run for a fault of the provider."""
        fallback = self._settings.fallback_model
        names = (
            [fallback] if fallback and self._payer.is_short_of_money else list(dict.fromkeys([name, fallback or name]))
        )
        down: list[Model] = []
        for each in names:
            model = await self.open(each)
            try:
                return await self._send_until_answered(model, request)
            except _Down:
                down.append(model)
        seconds = max(min(model.health.down_until for model in down) - time.monotonic(), 0.1)
        message = (
            f"The server of '{down[0].name}' is not answering ({down[0].health.complaint}). The run goes on by itself."
        )
        self._payer.halt(Stop("queued", "provider", message, seconds))

    async def _send_until_answered(self, model: Model, request: Request) -> Paid:
        health, tries, last_failure = model.health, 0, 0.0
        adapted: Dialect | None = None
        for_this_request = False
        while True:
            if health.outages:
                await self._probe(model, time.monotonic())
            dialect = adapted or model.dialect
            try:
                paid = await self._send(model, dialect, request)
            except Fault as fault:
                complaint = self._complaint(fault)
                telemetry.MODEL_FAULTS.labels(model.name, fault.kind).inc()
                log.info("model_fault", model=model.name, kind=fault.kind, complaint=complaint)
                match fault.kind:
                    case "unusable":
                        self._unusable(model, complaint)
                    case "filtered":
                        message = f"The provider's content filter blocked this item. {complaint}"
                        raise Failure("goal", "content_filter", message, final=True) from None
                    case "cut_off":
                        raise cut_off() from None
                    case "too_long":
                        await self._lower_window(model, request, fault, complaint)
                    case "refused":
                        adapted = _adapt(dialect, fault, complaint)
                        for_this_request = for_this_request or is_about_one_schema(complaint)
                    case "throttled" | "broken":
                        tries += 1
                        others_got_through, last_failure = health.last_success > last_failure, time.monotonic()
                        if (fault.retry_after or 0) > LONGEST_WAIT:
                            raise self._go_down(model, complaint, fault.retry_after) from None
                        self._slow_down(model, fault, tries)
                        if fault.kind == "throttled" and tries >= 2 * TRIES and not others_got_through:
                            raise self._go_down(model, complaint, fault.retry_after) from None
                        if fault.kind == "broken" and tries >= TRIES - 1 and not others_got_through:
                            await self._probe(model, last_failure)
                        if fault.kind == "broken" and tries >= TRIES:
                            message = f"The model server fails on this request, and answers others. {complaint}"
                            raise Failure("tool", "model_error", message) from None
            else:
                if adapted and not for_this_request and adapted != model.dialect:  # only what has helped is kept
                    model.dialect = adapted
                    await self._catalog.remember(model)
                return paid

    def _complaint(self, fault: Fault) -> str:
        return clip(clean(self._settings.redact(str(fault))), 500)

    def _unusable(self, model: Model, complaint: str) -> None:
        message = (
            f"The provider refuses '{model.name}' ({complaint}). Check the key, the quota and the name, then resume."
        )
        self._payer.halt(Stop("paused", "provider", message))

    def _slow_down(self, model: Model, fault: Fault, tries: int) -> None:
        backoff = min(self._settings.backoff_seconds * 2 ** min(tries - 1, 10), 20) * random.uniform(0.5, 1)
        model.health.calm_at = max(model.health.calm_at, time.monotonic() + max(fault.retry_after or 0, backoff))

    def _go_down(self, model: Model, complaint: str, seconds: float | None) -> _Down:
        health = model.health
        if health.down_until <= time.monotonic():
            backoff = min(4 * self._settings.backoff_seconds * 2 ** min(health.outages, 10), 30)
            health.down_until = time.monotonic() + min(max(seconds or 0, backoff), 3600)
            health.outages += 1
            health.complaint = complaint
        return _Down()

    async def _probe(self, model: Model, since: float) -> None:
        """Return if the server has answered since then, or answers one tiny call now, which all callers share."""
        health = model.health
        async with health.probing:
            if health.last_success > since:
                return
            if health.down_until > time.monotonic():
                raise _Down
            try:
                await self._send(model, model.dialect, PROBE)
            except Fault as fault:
                if fault.kind in ("throttled", "broken"):
                    raise self._go_down(model, self._complaint(fault), fault.retry_after) from None
                health.succeeded()  # it is up; the real request will meet the same objection, and treat it

    async def _lower_window(self, model: Model, request: Request, fault: Fault, complaint: str) -> None:
        """Only a window that the server states holds for other requests. Without one, just this request is split."""
        stated = fault.window if fault.window and fault.window < fault.size else None
        if (stated or request.weight) < SMALLEST_WINDOW:
            message = f"The server calls even a short prompt too long. {complaint}"
            raise Failure("input", "too_long", message, final=True)
        if stated is None:
            raise TooLong(request.weight, request.weight * 3 // 4)
        model.window = min(model.window, stated)
        await self._catalog.remember(model)

    async def _take_turn(self, model: Model, tokens: float) -> None:
        rpm, tpm = model.settings.rpm, model.settings.tpm
        while True:  # a turn that falls in a back-off is taken anew, or all that waited would start at once
            if rpm or tpm:
                debt = max(model.token_debt, -tokens)
                model.token_debt -= debt
                await self._payer.pace(
                    f"model {model.name}", max(60 / rpm if rpm else 0, 60 * (tokens + debt) / tpm if tpm else 0)
                )
            if (wait := model.health.calm_at - time.monotonic()) <= 0:
                return
            await self._payer.sleep(wait + random.uniform(0, min(wait, 1) / 4))
            if model.health.down_until > time.monotonic():
                raise _Down

    async def _send(self, model: Model, dialect: Dialect, request: Request) -> Paid:
        if request.weight > model.room(request.cut_offs):
            raise TooLong(request.weight, model.room(request.cut_offs))
        estimate = int(request.weight * model.ratio)
        cap = 16 if request is PROBE else min(model.wanted_output(request.cut_offs), model.window - estimate)
        booked = estimate + min(model.usual_output, cap)
        async with contextlib.AsyncExitStack() as slots:
            with self._payer.off_the_clock():
                await slots.enter_async_context(self._payer.call_slots)
                await slots.enter_async_context(model.slots)
                await self._take_turn(model, booked)
                hold = await self._payer.reserve(estimate, cap, model.price)
            body = dialect.body(request, hold.output_tokens, model.settings.params)
            timeout, started = model.settings.call_timeout or CALL_TIMEOUT, time.monotonic()
            with telemetry.model_span(model.name, request.purpose, self._payer.thread_id) as span:
                try:
                    async with asyncio.timeout(timeout):
                        received = await model.chat.complete(body)
                except TimeoutError:
                    hold.lose()
                    raise Fault("broken", f"No answer in {timeout:g} s.") from None
                except Fault as fault:
                    hold.lose() if fault.maybe_billed else hold.release()
                    fault.body, fault.size = body, estimate + hold.output_tokens
                    raise
                except BaseException:
                    hold.lose()
                    raise
                used = read_usage(received, estimate)
                cost = model.price and model.price.of(used.input, used.output, used.cached)
                hold.settle(Spent(model.name, used.input, used.output, cost))
                seconds = time.monotonic() - started
                telemetry.record_call(span, model.name, used.input, used.output, cost, seconds)
        model.health.succeeded()
        model.token_debt += used.input + used.output - booked if model.settings.tpm else 0
        if was_cut(request, used, model.longest_read):
            fault = Fault("too_long", f"The server read only {used.input} tokens of the prompt.", window=used.input)
            fault.size = estimate
            raise fault
        if used.reported:
            model.observe(request.weight, used.input, used.output)
        reply = {"message": dialect.message(request, received["message"]), "finish": received["finish"]}
        bill = {"model": model.name, "input_tokens": used.input, "output_tokens": used.output, "cost_usd": cost}
        return Paid(clean(reply), bill | {"seconds": seconds})


def _adapt(dialect: Dialect, fault: Fault, complaint: str) -> Dialect:
    """Give up what the server objects to."""
    changes = dialect.changes_after(complaint, fault.body)
    if changes is None:
        raise Failure("tool", "model_rejected", f"The model server rejected the request. {complaint}", final=True)
    return dataclasses.replace(dialect, **changes)
