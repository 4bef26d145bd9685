"""The models that a process knows. What is learned of their servers is shared with all workers."""

import asyncio
from collections.abc import Awaitable, Callable

from ..spec.jsons import digest
from ..spec.settings import ModelSettings, Settings
from ..store import models
from ..store.database import Database
from .model import Model
from .prices import Price, price_of, published_window
from .profiles import OPENAI, PROFILES, provider_of

__all__ = ["OPENAI", "Catalog", "Price"]

# Starts a built-in server for a model's name and returns how to reach it, or returns None for any other name.
Starter = Callable[[str], Awaitable[ModelSettings | None]]


def _facts_key(name: str, settings: ModelSettings) -> str:
    """A change to what was learned under starts afresh."""
    told = settings.model_dump(include={"context_tokens", "provider", "api", "reasoning_effort", "params"})
    return f"{name} at {settings.base_url} with {digest(told)}"


class Catalog:
    def __init__(self, settings: Settings, db: Database, starter: Starter | None = None) -> None:
        self._settings, self._db, self._starter = settings, db, starter
        self._models: dict[str, Model] = {}
        self._opening = asyncio.Lock()

    def price(self, name: str) -> Price | None:
        return price_of(name, self.settings_for(name))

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
        settings.context_tokens = settings.context_tokens or published_window(name, settings)
        if started := await self._starter(name) if self._starter else None:
            settings = settings.model_copy(update=started.model_dump(exclude_unset=True))
        facts = await self._db.patiently(lambda: self._db.read(models.facts, _facts_key(name, settings)))
        chat = Chat(name, settings, PROFILES[provider_of(settings)], direct=started is not None)
        return Model(name, settings, self.price(name), chat, facts)

    async def remember(self, model: Model) -> None:
        """Share what has been learned of its server with all workers."""
        key = _facts_key(model.name, model.settings)
        await self._db.patiently(lambda: self._db.read(models.learn, key, model.facts))

    async def close(self) -> None:
        for model in self._models.values():
            await model.chat.close()
