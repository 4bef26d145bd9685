"""One request as it is put to a server, and what its answer amounts to."""

from dataclasses import dataclass

from ..spec.job import Tier
from ..spec.jsons import Row, clean, clip
from .dialect import Dialect
from .faults import Fault
from .model import Model
from .payer import Spent
from .prices import stated_cost
from .requests import Paid, Received, Request
from .tokens import THOUGHT, message_text, weigh
from .usage import Used, read_usage, was_cut


@dataclass(frozen=True)
class ModelCall:
    model: Model
    dialect: Dialect
    request: Request
    tier: Tier
    estimate: int
    cap: int

    @classmethod
    def of(cls, model: Model, dialect: Dialect, request: Request, tier: Tier, wanted: int | None = None) -> "ModelCall":
        cap = model.cap_for(request, wanted)
        return cls(model, dialect, request, tier, model.estimate(request), min(cap, dialect.max_output or cap))

    @property
    def size(self) -> int:
        return self.estimate + self.cap

    @property
    def booked(self) -> float:
        """What the provider counts against the tokens a minute, as far as that is known before the answer."""
        match self.model.profile.counts:
            case "larger":
                return max(self.estimate, self.cap)
            case "sum":
                return self.size
            case "used":
                return self.estimate + min(self.model.usual_output, self.cap)

    def body(self) -> Row:
        body = self.dialect.body(self.request, self.cap, self.model.params)
        body |= {"service_tier": "flex"} if self.tier == "flex" else {}
        return self.model.openings.marked(self.request, body) if self.dialect.cache_marks else body


@dataclass(frozen=True)
class Answer:
    call: ModelCall
    received: Received
    used: Used
    spent: Spent
    seconds: float | None  # unknown in a batch
    tier: str  # the one that was billed

    @classmethod
    def of(cls, call: ModelCall, received: Received, seconds: float | None) -> "Answer":
        used, price = read_usage(received, call.estimate), call.model.price
        named = "standard" if received.tier in (None, "default") else received.tier
        tier = "batch" if call.tier == "batch" else clip(named or "", 40)
        cost = price.at(tier).billed(used) if price else stated_cost(used, call.model.profile)
        return cls(call, received, used, Spent(call.model.name, used.input, used.output, cost), seconds, tier)

    def check_read_whole(self) -> None:
        model, read = self.call.model, self.used.input
        if was_cut(self.call.request, self.used, model.longest_read):
            raise Fault("too_long", f"The server read only {read} tokens of the prompt.", window=read)
        if self.used.reported and abs(read - model.window) <= 4:  # the prompt is denser than was estimated
            raise Fault("too_long", f"The prompt fills the whole window of {model.window} tokens.")

    @property
    def counted(self) -> int:
        """What the provider has counted against the tokens a minute."""
        match self.call.model.profile.counts:
            case "larger":
                return max(self.used.input, self.call.cap)
            case "sum":
                return self.used.input + self.call.cap
            case "used":
                return self.used.input + self.used.output

    @property
    def shows_thought(self) -> bool:
        message = self.received.message
        text = str(message.get("content") or "").lstrip()
        if self.received.finish == "length" and not text and not message.get("tool_calls"):
            return True
        if self.received.finish == "length" and self.used.output > 3 * weigh(message_text(message)) + 200:
            return True  # some servers hide it, and count it as plain output
        named = any(message.get(name) for name in ("reasoning_content", "reasoning", THOUGHT))
        return named or self.used.reasoning > 0 or text.startswith("<think")

    @property
    def was_spent_on_thought(self) -> bool:
        """It was cut off, and not because the answer itself is long."""
        mostly = not self.used.reasoning or 2 * self.used.reasoning > self.used.output
        return self.received.finish == "length" and self.shows_thought and mostly

    def paid(self) -> Paid:
        call, spent = self.call, self.spent
        reply = {"message": call.dialect.message(call.request, self.received.message), "finish": self.received.finish}
        tokens = {"input_tokens": spent.input_tokens, "output_tokens": spent.output_tokens}
        bill = {"model": spent.model, "cost_usd": spent.cost_usd, "seconds": self.seconds, "tier": self.tier}
        return Paid(clean(reply), tokens | bill)
