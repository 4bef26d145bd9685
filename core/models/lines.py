"""A request as a line of a batch: how it is put, what comes back for it, and what follows from that."""

import time
from dataclasses import asdict, dataclass, replace

from ..spec.errors import Failure
from ..spec.jsons import Row
from .adaptations import as_told
from .calls import Answer, ModelCall
from .dialect import Dialect
from .exchange import Exchange
from .faults import Fault, classify
from .model import Model
from .requests import Request
from .wire import read_answer

_PLAIN = vars(Dialect())


@dataclass(frozen=True)
class Terms:
    """What is stored with a line, so that any worker can read its answer a day later, or put it differently."""

    dialect: Row
    has_tools: bool
    proven: bool  # the server has taken its schema or its tools before
    estimate: int
    cap: int
    full_cap: int  # before the budget lowered it
    most_cap: int  # what the window and the server allow
    wanted: int | None
    least: int
    refusals: int


@dataclass(frozen=True)
class LineDraft:
    """The next try, before the budget has had its say on the cap."""

    call: ModelCall
    terms: Terms
    payload: Row

    def written(self, cap: int) -> tuple[Row, Row]:
        """The terms, and the body that goes into the file."""
        model, dialect = self.call.model, self.call.dialect
        cap_name = "max_output_tokens" if dialect.api == "responses" else dialect.cap_name
        body = self.payload | {cap_name: cap, "model": model.settings.batch_deployment or self.payload["model"]}
        return asdict(replace(self.terms, cap=cap)), body


class LineExchange(Exchange):
    """Its tries are a day apart, so each is made from what the last one left."""

    async def draft(self, terms: Row | None, fault: Row | None) -> LineDraft:
        model, request, refusals = self._model, self._request, 0
        await self._prober.ensure_tier(model, "batch")
        if terms and fault:
            last, returned = Terms(**terms), Fault(**fault["fault"])
            # One experiment serves all the refusals of a batch, unless it failed: the account may be mended since.
            collected = time.monotonic() - max(time.time() - fault["at"], 0)
            self._refused_at = max(collected, model.health.turned_away[0] if model.health.turned_away else collected)
            await self._treat_returned(last, returned)
            refusals = last.refusals + (returned.kind in ("refused", "garbled"))
        await self._ensure_fit()
        dialect = self._dialect
        own = replace(
            dialect,
            mode=dialect.mode_for(request),
            modes={},
            native_tools=dialect.offers_tools(request),
            tools_as_text=[],
        )
        call = ModelCall.of(model, own, request, "batch", self._wanted)
        terms_now = Terms(
            dialect={name: value for name, value in vars(own).items() if value != _PLAIN[name]},
            has_tools=bool(request.tools),
            proven=self._form in model.proven_forms,
            estimate=call.estimate,
            cap=call.cap,
            full_cap=call.cap,
            most_cap=call.cap
            if model.settings.output_tokens
            else ModelCall.of(model, own, request, "batch", model.window).cap,
            wanted=self._wanted,
            least=min(self._least, call.cap),
            refusals=refusals,
        )
        try:
            return LineDraft(call, terms_now, await model.chat.payload(own.api, call.body()))
        except Fault as unwritable:
            raise Failure("tool", "model_rejected", self._prober.complaint(unwritable), final=True) from None

    async def _treat_returned(self, last: Terms, fault: Fault) -> None:
        """Return if the request is to go into another batch."""
        self._dialect, self._wanted, self._least = Dialect(**last.dialect), last.wanted, last.least
        self._garbled = last.refusals
        call = ModelCall(self._model, self._dialect, self._request, "batch", last.estimate, last.cap)
        fault.body = call.body()
        if last.proven:
            self._model.proven_forms.add(self._form)
        if fault.kind == "broken":
            if not fault.maybe_billed:
                message = f"The provider failed on this request in a batch. {self._prober.complaint(fault)}"
                raise Failure("tool", "model_error", message)
        elif fault.kind == "cut_off" and last.cap < last.full_cap:
            self._least = min(4 * last.cap, last.full_cap)
        elif (
            fault.kind == "refused"
            and not last.refusals
            and not as_told(self._dialect, self._request, fault.body, str(fault), proven=last.proven)
        ):
            await self._prober.ensure_answering(self._model, self._dialect, self._refused_at or 0)  # then once more
        else:
            await self._treat(fault, call)


def read_line(model: Model, purpose: str, terms: Row, result: Row) -> Answer:
    """Raises the Fault that the line of a result file amounts to, if it is no answer."""
    put, response = Terms(**terms), result.get("response")
    dialect = Dialect(**put.dialect)
    if not isinstance(response, dict) or not response.get("body"):
        raise _unanswered(model, result.get("error"))
    received = read_answer(dialect.api, response.get("status_code") or 200, response["body"], {}, model.profile)
    outline = Request(purpose, [], tools=[{}] if put.has_tools else [])  # all that reading an answer depends on
    return Answer.of(ModelCall(model, dialect, outline, "batch", put.estimate, put.cap), received, None)


def _unanswered(model: Model, error: object) -> Fault:
    if isinstance(error, dict) and error.get("code") in ("batch_expired", "batch_cancelled"):
        return Fault("throttled", "It was not run in time.")
    return classify(500, {"error": error or "The line has no answer."}, {}, model.profile)


def needs_more_room(answer: Answer, terms: Row) -> bool:
    """It was cut off, and would not have been if it had been allowed what it can be."""
    put = Terms(**terms)
    may_think_more = answer.was_spent_on_thought and put.most_cap > 1.1 * put.cap
    return answer.received.finish == "length" and (put.cap < put.full_cap or may_think_more)


def written(fault: Fault, complaint: str, *, is_lost: bool = False) -> Row:
    """As it is stored with a line that goes back to its item. One that was lost is simply asked again."""
    return {
        "at": time.time(),
        "fault": {"kind": fault.kind, "message": complaint, "window": fault.window, "maybe_billed": is_lost},
    }
