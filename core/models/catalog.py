"""The models that a process knows: their settings, prices, health, and what has been learned of their servers."""

import asyncio
import dataclasses
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from ..spec.jsons import Row
from ..spec.settings import ModelSettings, Settings
from ..store import models
from ..store.database import Database
from .dialect import Dialect

if TYPE_CHECKING:
    from .chat import Chat

OPENAI = "https://api.openai.com/v1"
ASSUMED_WINDOW = 32_768
OUTPUT_TOKENS = 4096
CALL_TIMEOUT = 300.0

# Starts a built-in server for a model's name and returns how to reach it, or returns None for any other name.
Starter = Callable[[str], Awaitable[ModelSettings | None]]


@dataclass(frozen=True)
class Price:
    """Dollars a token."""

    input: float
    output: float
    cached_input: float

    def of(self, input_tokens: int, output_tokens: int, cached: int = 0) -> float:
        return (input_tokens - cached) * self.input + cached * self.cached_input + output_tokens * self.output


@cache
def _published(name: str) -> tuple[Price | None, int | None]:
    from genai_prices import Usage, calc_price

    try:
        plain = calc_price(Usage(input_tokens=1000, output_tokens=1000), name)
        cached = calc_price(Usage(input_tokens=1000, cache_read_tokens=1000), name)
    except LookupError:
        return None, None
    rates = (float(cost) / 1000 for cost in (plain.input_price, plain.output_price, cached.input_price))
    return Price(*rates), plain.model.context_window


@dataclass
class Health:
    calm_at: float = 0  # no call starts before this
    last_success: float = 0
    outages: int = 0  # in a row
    down_until: float = 0
    complaint: str = ""
    probing: asyncio.Lock = dataclasses.field(default_factory=asyncio.Lock)

    def succeeded(self) -> None:
        self.last_success, self.outages, self.down_until = time.monotonic(), 0, 0


class Model:
    def __init__(self, name: str, settings: ModelSettings, price: Price | None, chat: "Chat", facts: Row) -> None:
        self.name, self.settings, self.price, self.chat = name, settings, price, chat
        self.stated_window = settings.context_tokens or ASSUMED_WINDOW
        self.window: int = min(self.stated_window, facts.get("window", self.stated_window))
        initial = {"cap_name": "max_completion_tokens"} if settings.base_url == OPENAI else {}
        self.dialect = Dialect(**initial | facts.get("dialect", {}))
        self.health = Health()
        self.slots = asyncio.Semaphore(settings.max_in_flight or 1_000_000)
        self.ratio = 1.15  # real tokens to one of weight, kept on the high side
        self.longest_read = 0  # of the prompts that the server read whole
        self.usual_output = 200.0
        self.token_debt = 0.0  # used beyond what was booked against tokens a minute

    @property
    def facts(self) -> Row:
        return {"window": self.window, "dialect": dataclasses.asdict(self.dialect)}

    def output_room(self, cut_offs: int = 0) -> int:
        """What every request leaves free for the answer."""
        return min(self.wanted_output(cut_offs), self.window // (2 if cut_offs else 4))

    def wanted_output(self, cut_offs: int) -> int:
        wanted = (self.settings.output_tokens or OUTPUT_TOKENS) << min(cut_offs, 3)
        return min(wanted, self.dialect.max_output or wanted)

    def room(self, cut_offs: int = 0) -> int:
        """The weight of the largest prompt."""
        return int((self.window - self.output_room(cut_offs)) / self.ratio)

    def observe(self, weight: int, input_tokens: int, output_tokens: int) -> None:
        if weight >= 200:  # below that, the server's own template dominates
            self.ratio = min(max(1.0, self.ratio * 0.99, 1.05 * input_tokens / weight), 3)
            self.longest_read = max(self.longest_read, input_tokens)
        self.usual_output += (output_tokens - self.usual_output) / 10


def facts_key(name: str, settings: ModelSettings) -> str:
    return f"{name} at {settings.base_url} with {settings.context_tokens}"


class Catalog:
    def __init__(self, settings: Settings, db: Database, starter: Starter | None = None) -> None:
        self._settings, self._db, self._starter = settings, db, starter
        self._models: dict[str, Model] = {}
        self._opening = asyncio.Lock()

    def price(self, name: str) -> Price | None:
        own = self._settings.models.get(name, ModelSettings())
        if own.input_usd_per_million is None or own.output_usd_per_million is None:
            return _published(name)[0]
        return Price(own.input_usd_per_million / 1e6, own.output_usd_per_million / 1e6, own.input_usd_per_million / 1e6)

    async def get(self, name: str) -> Model:
        if name not in self._models:
            async with self._opening:
                if name not in self._models:
                    self._models[name] = await self._open(name)
        return self._models[name]

    async def _open(self, name: str) -> Model:
        from .chat import Chat

        shared = self._settings
        own = shared.models.get(name, ModelSettings())
        general = ModelSettings(
            base_url=shared.openai_base_url or OPENAI,
            api_key=None if own.base_url else shared.openai_api_key,  # a key goes only to the server it was set for
            context_tokens=shared.context_tokens or _published(name)[1],
            call_timeout=shared.call_timeout,
            rpm=shared.rpm,
            tpm=shared.tpm,
        )
        started = await self._starter(name) if self._starter else None
        settings = general.model_copy(
            update=own.model_dump(exclude_unset=True) | (started.model_dump(exclude_unset=True) if started else {})
        )
        facts = await self._db.patiently(lambda: self._db.read(models.facts, facts_key(name, settings)))
        return Model(name, settings, self.price(name), Chat(name, settings.base_url or OPENAI, settings.api_key), facts)

    async def remember(self, model: Model) -> None:
        """Share what has been learned of its server with all workers."""
        key = facts_key(model.name, model.settings)
        await self._db.patiently(lambda: self._db.read(models.learn, key, model.facts))

    async def close(self) -> None:
        for model in self._models.values():
            await model.chat.close()
