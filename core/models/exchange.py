"""One request until it is answered, treating each kind of failure as it deserves."""

import time
from dataclasses import replace

import structlog

from ..spec.backoff import backoff
from ..spec.errors import Failure, TooLong
from ..spec.job import Tier
from ..spec.settings import Settings
from ..spec.states import Stop
from ..system import telemetry
from .adaptations import as_told, on_a_guess, worth_keeping
from .calls import Answer, ModelCall
from .catalog import Catalog
from .context_window import SMALLEST as SMALLEST_WINDOW
from .dialect import Dialect
from .faults import Fault
from .model import OUTPUT_TOKENS, REASONING_TOKENS, Model
from .payer import Payer
from .probes import Prober
from .requests import Request, cut_off
from .sender import CallSender, Down
from .window_search import find_window, is_in_doubt

TRIES = 4  # the last is made only when the server is known to be up, so that an outage is never the request's fault
LONGEST_WAIT = 60.0  # a longer Retry-After is slept through without a worker
SHORT_WAIT = 2.0
LARGE = 4000  # tokens from which a request may be refused for its size alone
FORMS_KEPT = 1000

log = structlog.get_logger()


def _rejected(complaint: str) -> Failure:
    return Failure("tool", "model_rejected", f"The model server rejected the request. {complaint}", final=True)


class Exchange:
    def __init__(
        self, catalog: Catalog, settings: Settings, payer: Payer, sender: CallSender, model: Model, request: Request
    ) -> None:
        self._catalog, self._settings, self._payer, self._sender = catalog, settings, payer, sender
        self._prober = Prober(settings, payer, sender)
        self._model, self._request = model, request
        self._started_from = self._dialect = model.dialect
        self._wanted: int | None = None  # an output cap of this request's own
        self._least = 0
        self._may_be_modest = True  # until a cap below the usual one has cut its answer off
        self._tries = self._garbled = 0
        self._last_failure = self._waited = 0.0
        self._refused_at: float | None = None  # unless it was just now

    async def answer(self, tier: Tier) -> Answer:
        model, request = self._model, self._request
        while True:
            if model.health.outages:
                await self._prober.await_recovery(model)
            await self._prober.ensure_tier(model, tier)
            await self._ensure_fit()
            if self._dialect is self._started_from:  # others may have learned something meanwhile
                self._started_from = self._dialect = model.dialect
            modest = model.modest_output(request) if self._may_be_modest and not self._wanted else None
            call = ModelCall.of(model, self._dialect, request, tier, self._wanted or modest)
            try:
                answer = await self._sender.send(call, self._least)
            except Fault as fault:
                if modest and fault.kind == "cut_off":
                    self._may_be_modest = False
                else:
                    await self._meet(fault, replace(call, cap=fault.cap))
                continue
            if modest and answer.received.finish == "length" and answer.call.cap == call.cap:
                self._may_be_modest = False
                continue
            again = answer.was_spent_on_thought and self._allow_more_thought(answer.call.cap)
            await self._learn(answer)
            if not again:
                return answer

    async def _ensure_fit(self) -> None:
        """Raises TooLong."""
        model, request = self._model, self._request
        while is_in_doubt(model, request):
            try:
                await self._find_window()
            except Fault as fault:
                await self._meet(fault, ModelCall.of(model, self._dialect, request, "standard"))
        if request.weight > model.room_for(request):
            raise TooLong(request.weight, model.room_for(request))

    async def _find_window(self) -> None:
        model, window = self._model, self._model.context_window
        with self._payer.off_the_clock():
            async with window.finding:
                if model.health.down_until > time.monotonic():
                    raise Down
                met = window.met
                await find_window(self._prober, model, self._dialect, self._request, is_retry=self._tries > 0)
        if window.met != met:
            await self._catalog.remember(model)

    async def _meet(self, fault: Fault, call: ModelCall) -> None:
        telemetry.MODEL_FAULTS.labels(self._model.name, fault.kind).inc()
        log.info("model_fault", model=self._model.name, kind=fault.kind, complaint=self._prober.complaint(fault))
        await self._treat(fault, call)

    async def _treat(self, fault: Fault, call: ModelCall) -> None:
        """Return if the request is to be sent again."""
        complaint = self._prober.complaint(fault)
        match fault.kind:
            case "unusable":
                self._prober.pause(self._model, fault)
            case "filtered":
                message = f"The provider's content filter blocked this item. {complaint}"
                raise Failure("goal", "content_filter", message, final=True) from None
            case "unfit":
                raise _rejected(complaint) from None
            case "cut_off":
                if not self._allow_more_thought(call.cap):
                    raise cut_off() from None
            case "garbled":
                self._garbled += 1
                if self._garbled >= TRIES - 1:
                    raise Failure("parse", "not_json", f"The answer was malformed. {complaint}") from None
            case "too_long":
                await self._shorten(fault, call, complaint)
            case "refused":
                await self._adapt(fault, call, complaint)
            case "throttled":
                await self._wait_for_turn(fault, call)
            case "broken":
                await self._wait_for_repair(fault, complaint)

    def _allow_more_thought(self, cap: int) -> bool:
        """Whether the window and the server allow more than the cap that was used up."""
        wanted = max(self._model.output_cap, REASONING_TOKENS, 2 * cap)
        more = ModelCall.of(self._model, self._dialect, self._request, "standard", wanted).cap
        if self._model.settings.output_tokens or more <= max(cap, self._least) * 1.1:
            return False
        self._wanted, self._least = wanted, min(more, 2 * cap)
        return True

    async def _learn(self, answer: Answer) -> None:
        """Only what has helped is kept for other requests."""
        model = self._model
        before = model.dialect, model.output_cap
        if self._dialect is not self._started_from:
            model.dialect = worth_keeping(model.dialect, self._started_from, self._dialect)
        if (
            answer.used.cache_written
            and model.profile.cache_marks
            and "prompt_cache_options" not in model.dialect.dropped
        ):
            model.dialect = replace(model.dialect, cache_marks=True)
        if answer.shows_thought or self._least:
            helped = self._least and answer.received.finish != "length"
            model.output_cap = max(model.output_cap, REASONING_TOKENS, answer.call.cap if helped else 0)
        if len(model.proven_forms) > FORMS_KEPT:
            model.proven_forms.clear()
        model.proven_forms.add(self._form)
        if (model.dialect, model.output_cap) != before:
            await self._catalog.remember(model)
        await self._tell_of_refused_settings(answer.call.dialect)

    async def _tell_of_refused_settings(self, dialect: Dialect) -> None:
        """To go without them changes the answers, and perhaps the cost."""
        name, params = self._model.name, self._model.params
        for param in sorted(params.keys() & dialect.dropped):
            await self._payer.notice("model_setting", f"'{name}' refuses `{param}`, so its calls go without it.")
        wanted = params.get("reasoning_effort")
        if wanted and dialect.effort and "reasoning_effort" not in dialect.dropped:
            message = f"'{name}' refuses the reasoning effort '{wanted}', so it works with '{dialect.effort}'."
            await self._payer.notice("model_setting", message)

    @property
    def _form(self) -> str:
        dialect, request = self._dialect, self._request
        return f"{request.form} {dialect.mode_for(request)} {dialect.offers_tools(request)}"

    async def _adapt(self, fault: Fault, call: ModelCall, complaint: str) -> None:
        model, request, proven = self._model, self._request, self._form in self._model.proven_forms
        adapted = as_told(self._dialect, request, fault.body, complaint, proven=proven)
        if adapted and model.settings.api not in (None, adapted.api):
            self._prober.pause(model, Fault("unusable", f'Its setting is api = "{model.settings.api}". {fault}'))
        if adapted is None:
            await self._prober.ensure_answering(model, self._dialect, self._refused_at or time.monotonic())
            adapted = None if proven else on_a_guess(self._dialect, request, fault.body)
        if adapted:
            self._dialect = adapted
        elif call.estimate > max(LARGE, 2 * model.longest_read):  # too long, perhaps, in words that are unknown
            raise TooLong(request.weight, request.weight // 2, complaint)
        else:
            raise _rejected(complaint)

    async def _shorten(self, fault: Fault, call: ModelCall, complaint: str) -> None:
        """Only a window that the server states holds for other requests. Without one, just this request is split."""
        model, request = self._model, self._request
        stated = fault.window if fault.window and fault.window < call.size else None
        if stated and stated >= SMALLEST_WINDOW:
            model.context_window.narrow(stated)
            await self._catalog.remember(model)
        elif not stated and call.cap > max(OUTPUT_TOKENS, call.estimate):
            self._wanted = call.cap // 2
        elif not stated and request.weight >= SMALLEST_WINDOW:
            raise TooLong(request.weight, request.weight * 3 // 4)
        else:
            await self._prober.ensure_answering(model, self._dialect, time.monotonic())
            message = f"The server calls even a short prompt too long. {complaint}"
            raise Failure("input", "too_long", message, final=True)

    def _count_failure(self) -> bool:
        """Whether other requests got through since this one last failed."""
        self._tries += 1
        before, self._last_failure = self._last_failure, time.monotonic()
        return self._model.health.last_success > before

    def _backoff(self, fault: Fault) -> float:
        seconds = backoff(self._settings.backoff_seconds, self._tries - 1, 20, jitter=True)
        return max(fault.retry_after or 0, seconds)

    async def _back_off(self, fault: Fault, *, alone: bool = False) -> None:
        """All calls to the model hold back, unless the throttle has only touched the limit that it looks for."""
        health, wait = self._model.health, self._backoff(fault)
        touched = (
            fault.is_overload and self._model.throttle.refused_in_a_row < 3 and (fault.retry_after or 0) <= SHORT_WAIT
        )
        if alone or (self._sender.follows_limits and touched):
            with self._payer.off_the_clock():
                await self._payer.sleep(wait)
        else:
            health.calm_at = max(health.calm_at, time.monotonic() + wait)

    async def _wait_for_turn(self, fault: Fault, call: ModelCall) -> None:
        model, others_got_through = self._model, self._count_failure()
        is_long = (fault.retry_after or 0) > LONGEST_WAIT
        if call.tier == "flex":  # no spare capacity says nothing of the ordinary tier
            if is_long or (self._tries >= 2 * TRIES and not others_got_through):
                message = f"'{model.name}' has no capacity at the flex price. The run goes on by itself."
                self._payer.halt(Stop("queued", "provider", message, min(self._backoff(fault), 3600)))
            return await self._back_off(fault, alone=True)
        quota = model.throttle.tokens.limit
        may_never_fit = call.size > max(quota or 1.5 * LARGE, 1.25 * model.largest_answered)
        if may_never_fit and (
            is_long or quota or (self._tries > 1 and self._waited > SHORT_WAIT) or self._tries >= TRIES
        ):
            await self._prober.ensure_answering(model, self._dialect, self._last_failure)
            return self._fit_quota(call)
        if is_long or (self._tries >= 2 * TRIES and not others_got_through):
            raise self._prober.go_down(model, fault) from None
        self._waited = fault.retry_after or 0
        await self._back_off(fault, alone=may_never_fit)

    def _fit_quota(self, call: ModelCall) -> None:
        """A request that is larger than the quota for a minute is never let in. Its output cap counts too."""
        if call.cap > max(OUTPUT_TOKENS, call.estimate) or call.cap > SMALLEST_WINDOW > self._request.weight:
            self._dialect = replace(self._dialect, max_output=call.cap // 2)
        else:
            raise TooLong(self._request.weight, self._request.weight // 2)

    async def _wait_for_repair(self, fault: Fault, complaint: str) -> None:
        others_got_through = self._count_failure()
        if (fault.retry_after or 0) > LONGEST_WAIT:
            raise self._prober.go_down(self._model, fault) from None
        await self._back_off(fault)
        if self._tries >= TRIES - 1 and not others_got_through:
            await self._prober.ensure_answering(self._model, self._dialect, self._last_failure)
        if self._sender.follows_limits and fault.is_overload and self._tries < 3 * TRIES:
            return  # the throttle itself may have asked too much
        if self._tries >= TRIES:
            message = f"The model server fails on this request, and answers others. {complaint}"
            raise Failure("tool", "model_error", message) from None
