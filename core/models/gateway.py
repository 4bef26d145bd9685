"""The one way to a model. It chooses between the model and its fallback; an `Exchange` sees each request through."""

import contextlib
import time
from typing import NoReturn

from ..spec.errors import Refusal
from ..spec.job import Tier
from ..spec.jsons import Row
from ..spec.settings import Settings
from ..spec.states import Stop
from .catalog import Catalog
from .exchange import Exchange
from .faults import Fault
from .lines import LineDraft, LineExchange
from .model import Model
from .payer import Payer
from .probes import Prober
from .requests import Paid, Request
from .sender import CallSender, Down
from .window_search import ask_server


class Gateway:
    def __init__(self, catalog: Catalog, settings: Settings, payer: Payer, *, follows_limits: bool = False) -> None:
        self._catalog, self._settings, self._payer = catalog, settings, payer
        self._sender = CallSender(payer, follows_limits=follows_limits)

    async def open(self, name: str | None) -> Model:
        if name is None:
            self._payer.halt(Stop("paused", "provider", "This worker has no model. Set PERDURE_MODEL, then resume."))
        try:
            return await self._catalog.get(name)
        except Refusal as error:
            self._payer.halt(Stop("paused", "provider", str(error)))

    async def _open_to_pay(self, name: str | None) -> Model:
        """A job is checked when it is accepted, but this worker's settings may be others."""
        model = await self.open(name)
        problem = None if model.price else self._catalog.cost_limit_problem(model.name, self._payer.budget)
        if problem:
            self._payer.halt(Stop("paused", "provider", f"{problem} Then resume."))
        return model

    async def call(self, name: str | None, request: Request, tier: Tier = "standard") -> Paid:
        """A paid reply. Raises Failure for a fault of this request, and halts the run for a fault of the provider."""
        fallback = self._settings.fallback_model
        names = [name]
        if fallback and fallback != name:
            names = [fallback] if self._payer.is_short_of_money else [name, fallback]
        down: list[Model] = []
        for each in names:
            model = await self._open_to_pay(each)
            exchange = Exchange(self._catalog, self._settings, self._payer, self._sender, model, request)
            try:
                return (await exchange.answer(tier if each == name else "standard")).paid()
            except Down:
                down.append(model)
        self._sleep_through(down)

    async def ensure_tier(self, name: str | None, tier: Tier) -> None:
        """Pauses the run if the model's server lacks it."""
        model = await self.open(name)
        try:
            await Prober(self._settings, self._payer, self._sender).ensure_tier(model, tier)
        except Down:
            self._sleep_through([model])

    async def ask_for_window(self, name: str) -> None:
        """Now, and not only before the first long prompt."""
        model = await self.open(name)
        if model.context_window.is_to_be_asked:
            with contextlib.suppress(Fault):
                await ask_server(Prober(self._settings, self._payer, self._sender), model, model.dialect)

    async def draft_line(self, name: str | None, request: Request, terms: Row | None, fault: Row | None) -> LineDraft:
        """How to put the request in a batch, after its last line, if it had one, came back with that fault."""
        model = await self._open_to_pay(name)
        exchange = LineExchange(self._catalog, self._settings, self._payer, self._sender, model, request)
        try:
            return await exchange.draft(terms, fault)
        except Down:
            self._sleep_through([model])

    def _sleep_through(self, down: list[Model]) -> NoReturn:
        seconds = max(min(model.health.down_until for model in down) - time.monotonic(), 0.1)
        message = (
            f"The server of '{down[0].name}' is not answering ({down[0].health.complaint}). The run goes on by itself."
        )
        self._payer.halt(Stop("queued", "provider", message, seconds))
