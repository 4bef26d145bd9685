"""The model's half of `perdure doctor`: one structured call and one tool call, through the gateway that runs use."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import NoReturn

from ...core.models.gateway import Gateway
from ...core.models.model import Model
from ...core.models.payer import Spent
from ...core.models.prices import Price
from ...core.models.requests import Request, read_json, system, usable_message, user
from ...core.models.throttle import Throttle
from ...core.services import Services
from ...core.spec.errors import Failure, Unavailable
from ...core.spec.job import Budget
from ...core.spec.shapes import Shape, record, text
from ...core.spec.states import Stop

SECONDS = 120
_SHAPE = Shape(record({"colour": text()}))
_STRUCTURED = Request(
    "doctor", [system('Answer in JSON: {"colour": one word}.'), user("What colour is grass?")], _SHAPE.as_object
)
_WITH_TOOL = Request(
    "doctor",
    [system("Answer by calling the tool."), user("Look up the word 'oak'.")],
    tools=[{"name": "look_up", "description": "Look a word up.", "parameters": record({"word": text()})}],
)


@dataclass(frozen=True)
class _Unlimited:
    output_tokens: int

    def settle(self, spent: Spent) -> None: ...

    def release(self) -> None: ...

    def lose(self) -> None: ...


class _OperatorPays:
    """No run, and so no budget and no pace."""

    thread_id = "doctor"
    is_short_of_money = False
    budget = Budget()
    call_slots = contextlib.nullcontext()

    def __init__(self) -> None:
        self.notices: set[str] = set()

    async def reserve(self, input_tokens: int, cap: int, least: int, price: Price | None) -> _Unlimited:
        return _Unlimited(cap)

    def heed(self, throttle: Throttle) -> None: ...

    async def pace(self, name: str, seconds: float) -> None: ...

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def off_the_clock(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    async def notice(self, code: str, message: str) -> None:
        self.notices.add(message)

    def halt(self, stop: Stop) -> NoReturn:
        cause = (stop.message or "").rpartition("). ")[0]  # without what it says of the run
        raise Unavailable(f"{cause}). Check OPENAI_API_KEY, OPENAI_BASE_URL, PERDURE_MODEL and the quota.")


async def describe_working(services: Services, name: str) -> str:
    """Raises a Refusal that says what to fix."""
    model = await services.models.get(name)
    payer = _OperatorPays()
    problem = services.models.cost_limit_problem(name, payer.budget)
    if problem:
        raise Unavailable(problem)
    gateway = Gateway(services.models, services.settings.model_copy(update={"fallback_model": None}), payer)
    try:
        async with asyncio.timeout(SECONDS):
            answer = usable_message((await gateway.call(name, _STRUCTURED)).reply)
            _SHAPE.from_object(read_json(answer.get("content")))
            turn = usable_message((await gateway.call(name, _WITH_TOOL)).reply)
            await gateway.ask_for_window(name)
    except TimeoutError:
        raise Unavailable(f"{name} did not answer in {SECONDS} s. Check OPENAI_BASE_URL.") from None
    except Failure as failure:
        raise Unavailable(f"{name} fails a simple request. {failure}") from None
    return "\n       ".join(
        [f"{name} answers", *_facts(model, called_tool=bool(turn.get("tool_calls"))), *payer.notices]
    )


def _facts(model: Model, *, called_tool: bool) -> list[str]:
    dialect = model.dialect
    tools = "native" if dialect.offers_tools(_WITH_TOOL) else "described in the prompt"
    price = model.price and "${:g} in and ${:g} out, for a million tokens".format(*model.price.per_million())
    return [
        f"API: {dialect.api} (provider: {model.provider})",
        f"window: {model.window:,} tokens ({model.context_window.origin}); output cap: {model.wanted_output(0):,}",
        f"output mode: {dialect.mode_for(_STRUCTURED)}",
        f"tools: {tools}" + ("" if called_tool else ", but it called none when told to, so `react` steps may fail"),
        f"price: {price or 'unknown, so no cost limit can be kept'}",
        *(["its maker has announced its shutdown: choose a newer model"] if model.chat.is_deprecated else []),
    ]
