"""One model as a process knows it: its settings, its price, its server's health, and what has been learned of it."""

import asyncio
import dataclasses
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..spec.jsons import Row
from ..spec.settings import ModelSettings
from .context_window import ASSUMED, ContextWindow
from .dialect import Dialect
from .faults import Fault
from .output_needs import OutputNeeds
from .prices import Price
from .profiles import PROFILES, is_billed_for_caching, is_known_to_reason, provider_of
from .prompt_cache import Openings
from .requests import Request
from .throttle import Throttle
from .tokens import count_images
from .usage import Used

if TYPE_CHECKING:
    from .chat import Chat

OUTPUT_TOKENS = 4096
REASONING_TOKENS = 25_000  # what OpenAI advises to leave for thought and answer


@dataclass
class Health:
    calm_at: float = 0  # no call starts before this
    last_success: float = 0
    answered_from: float = 0  # when the latest call began that was answered
    outages: int = 0  # in a row
    down_until: float = 0
    complaint: str = ""
    turned_away: tuple[float, Fault] | None = None  # the last probe that was refused, and when it began
    probing: asyncio.Lock = dataclasses.field(default_factory=asyncio.Lock)

    def succeeded(self, began: float) -> None:
        self.last_success, self.outages, self.down_until = time.monotonic(), 0, 0
        self.answered_from = max(self.answered_from, began)


class Model:
    def __init__(
        self, name: str, settings: ModelSettings, price: Price | None, chat: "Chat", facts: Row, window: ContextWindow
    ) -> None:
        self.name, self.settings, self.price, self.chat = name, settings, price, chat
        self.provider = provider_of(settings)
        self.profile = profile = PROFILES[self.provider]
        # Journalled requests depend on it, so nothing that is learned changes it.
        self.stated_window = settings.context_tokens or ASSUMED
        self.context_window = window
        self.price_step = price.listing.step if price else math.inf
        reasons = is_known_to_reason(name) or settings.reasoning_effort not in (None, "none")
        thinks = reasons and settings.reasoning_effort != "none"
        self.output_cap: int = facts.get("output_cap", REASONING_TOKENS if thinks else OUTPUT_TOKENS)
        initial = Dialect(
            api=settings.api or (profile.reasoning_api if reasons else "chat"),
            cap_name="max_completion_tokens" if is_billed_for_caching(name) else profile.cap_name,
            cache_marks=profile.cache_marks and is_billed_for_caching(name),
        )
        learned = {name: value for name, value in facts.get("dialect", {}).items() if hasattr(initial, name)}
        self.dialect = dataclasses.replace(initial, **learned)
        effort = {"reasoning_effort": settings.reasoning_effort} if settings.reasoning_effort else {}
        self.params = effort | settings.params
        self.health, self.throttle, self.openings = Health(), Throttle(), Openings()
        self.slots = asyncio.Semaphore(settings.max_in_flight or 1_000_000)
        self.gate, self.call_ended = asyncio.Lock(), asyncio.Event()  # where calls wait for the throttle
        self.tiers = {"standard"}  # those that its server has been seen to have
        self.proven_forms: set[str] = set()
        self.ratio = 1.15  # real tokens to one of weight, kept on the high side
        self.longest_read = 0  # of the prompts that the server read whole
        self.largest_answered = 0  # a prompt with its output cap
        self.usual_output, self.output_needs = 200.0, OutputNeeds()
        self.was_throttled = False
        self.token_debt = 0.0  # used beyond what was booked against tokens a minute

    @property
    def facts(self) -> Row:
        facts = {"output_cap": self.output_cap, "dialect": dataclasses.asdict(self.dialect)}
        return facts | ({"window": self.context_window.met} if self.context_window.met else {})

    @property
    def window(self) -> int:
        return self.context_window.size

    def output_room(self, cut_offs: int = 0) -> int:
        """What every request leaves free for the answer."""
        return min(self.wanted_output(cut_offs), self.window // (2 if cut_offs else 4))

    def wanted_output(self, cut_offs: int) -> int:
        wanted = (self.settings.output_tokens or self.output_cap) << min(cut_offs, 3)
        return min(wanted, self.dialect.max_output or wanted)

    def modest_output(self, request: Request) -> int | None:
        """A cap below the usual one, where tokens a minute are short and such requests need less."""
        if self.settings.output_tokens or request.cut_offs or not self.is_short_of_tokens:
            return None
        cap = self.output_needs.cap_for(request)
        return cap if cap and cap < self.wanted_output(0) else None

    @property
    def is_short_of_tokens(self) -> bool:
        return bool(self.settings.tpm or self.throttle.tokens.limit or self.was_throttled)

    def largest_prompt(self, cut_offs: int = 0) -> int:
        """By weight."""
        return int((self.window - self.output_room(cut_offs)) / self.ratio)

    def room(self, cut_offs: int = 0) -> int:
        """The weight of the largest prompt at the ordinary price."""
        return int(min(self.largest_prompt(cut_offs), self.price_step / self.ratio))

    def room_for(self, request: Request) -> int:
        """What cannot be read in parts, or only by repeating much of it, goes whole at the higher price."""
        room = self.room(request.cut_offs)
        if request.weight > room and request.weight - request.divisible_weight > room / 8:
            return self.largest_prompt(request.cut_offs)
        return room

    def estimate(self, request: Request) -> int:
        return int(request.weight * self.ratio)

    def cap_for(self, request: Request, wanted: int | None = None) -> int:
        """As much of the wanted output as the window leaves, with a margin for the estimate's error."""
        left = max(self.window - self.estimate(request) * 11 // 10 - 100, self.output_room(request.cut_offs))
        return min(wanted or self.wanted_output(request.cut_offs), left)

    def observe(self, request: Request, used: Used) -> None:
        # Below 200, the server's own template dominates. What a picture costs says nothing of text.
        if request.weight >= 200 and not any(map(count_images, request.messages)):
            self.ratio = min(max(1.0, self.ratio * 0.99, 1.05 * used.input / request.weight), 3)
            self.longest_read = max(self.longest_read, used.input)
        self.output_needs.note(request, used.output)
        self.usual_output += (used.output - self.usual_output) / 10
