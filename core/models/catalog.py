"""The models that a process knows. What is learned of their servers is shared with all workers."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ..spec.job import Budget
from ..spec.jsons import Row, digest
from ..spec.settings import ModelSettings, Settings
from ..store import models
from ..store.database import Database
from .context_window import ContextWindow
from .model import Model
from .prices import Price, hosted_listing, nominal_window, price_of
from .profiles import OPENAI, PROFILES, provider_of


@dataclass(frozen=True)
class BuiltIn:
    """The models that run on this machine, for nothing."""

    has: Callable[[str], bool]
    start: Callable[[str], Awaitable[ModelSettings | None]]  # gives how to reach it, or None for any other name


def _facts_key(name: str, settings: ModelSettings) -> str:
    """A change to what was learned under starts afresh."""
    told = settings.model_dump(include={"context_tokens", "provider", "api", "reasoning_effort", "params"})
    return f"{name} at {settings.base_url} with {digest(told)}"


def _window_of(name: str, settings: ModelSettings, facts: Row) -> ContextWindow:
    listing, provider = hosted_listing(name, settings), provider_of(settings)
    if provider == "ollama":  # it serves any model with a window of its own choosing
        listing = None
    published = listing and listing.model.context_window
    return ContextWindow(
        configured=settings.context_tokens,
        published=published,
        met=facts.get("window"),
        is_to_be_asked=published is None,
        may_cut=PROFILES[provider].may_cut_prompts and listing is None and not settings.context_tokens,
    )


class Catalog:
    def __init__(self, settings: Settings, db: Database, built_in: BuiltIn | None = None) -> None:
        self._settings, self._db, self._built_in = settings, db, built_in
        self._models: dict[str, Model] = {}
        self._opening = asyncio.Lock()

    def price(self, name: str) -> Price | None:
        return price_of(name, self.settings_for(name))

    def _is_built_in(self, name: str) -> bool:
        return self._built_in is not None and self._built_in.has(name)

    def takes_one_call_at_a_time(self, name: str) -> bool:
        own = self._settings.models.get(name)
        return self._is_built_in(name) or (own is not None and own.max_in_flight == 1)

    @property
    def built_in_servers(self) -> list[ModelSettings]:
        """Of those that have been started."""
        return [model.settings for name, model in self._models.items() if self._is_built_in(name)]

    def cost_limit_problem(self, name: str, budget: Budget) -> str | None:
        """Why a limit that the job or the settings state cannot be kept. Nobody has stated the built-in default."""
        if budget.max_cost_usd is None and self._settings.budget.max_cost_usd is None:
            return None
        if self.price(name) or self._is_built_in(name):
            return None
        limit = "The settings' max_cost_usd" if budget.max_cost_usd is None else "max_cost_usd"
        return (
            f"{limit} cannot be kept, since the model '{name}' has no known price. Set input_usd_per_million and "
            f'output_usd_per_million under [models."{name}"] in perdure.toml, to 0 if it is free.'
        )

    def settings_for(self, name: str) -> ModelSettings:
        """Its own, over those for all models."""
        shared = self._settings
        own = shared.models.get(name, ModelSettings())
        general = ModelSettings(
            base_url=shared.openai_base_url or OPENAI,
            api_key=None if own.base_url else shared.openai_api_key,  # a key goes only to the server it was set for
            context_tokens=shared.context_tokens,
            reasoning_effort=shared.reasoning_effort,
            call_timeout=shared.call_timeout,
            rpm=shared.rpm,
            tpm=shared.tpm,
        )
        return general.model_copy(update=own.model_dump(exclude_unset=True))

    def server_of(self, name: str) -> str:
        """Names its address. Only a worker with the same one can see to a batch."""
        return digest((self.settings_for(name).base_url or OPENAI).rstrip("/"))

    async def get(self, name: str) -> Model:
        if name not in self._models:
            async with self._opening:
                if name not in self._models:
                    self._models[name] = await self._open(name)
        return self._models[name]

    async def _open(self, name: str) -> Model:
        from .chat import Chat

        settings = self.settings_for(name)
        started = await self._built_in.start(name) if self._built_in else None
        if started:
            settings = settings.model_copy(update=started.model_dump(exclude_unset=True))
        stated = settings.model_copy(
            update={"context_tokens": settings.context_tokens or nominal_window(name, settings)}
        )
        facts = await self._db.patiently(lambda: self._db.read(models.facts, _facts_key(name, stated)))
        chat = Chat(name, settings, PROFILES[provider_of(settings)], direct=started is not None)
        window = _window_of(name, settings, facts)
        if started:
            window.is_to_be_asked = False
        return Model(name, stated, self.price(name), chat, facts, window)

    async def remember(self, model: Model) -> None:
        """Share what has been learned of its server with all workers."""
        key = _facts_key(model.name, model.settings)
        await self._db.patiently(lambda: self._db.read(models.learn, key, model.facts))

    async def close(self) -> None:
        for model in self._models.values():
            await model.chat.close()
