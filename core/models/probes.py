"""Telling a request's fault from the server's or the account's by experiment: one minimal call, which all share."""

import time
from dataclasses import replace
from typing import NoReturn

from ..spec.backoff import backoff
from ..spec.job import Tier
from ..spec.jsons import clean, clip
from ..spec.settings import Settings
from ..spec.states import Stop
from .adaptations import as_told
from .batch_api import BatchApi
from .calls import Answer, ModelCall
from .dialect import Dialect
from .faults import Fault
from .model import Model
from .payer import Payer
from .requests import Request, user
from .sender import CallSender, Down

PROBE = Request("probe", [user("Answer with the word OK.")])
PROBE_TOKENS = 16


class Prober:
    def __init__(self, settings: Settings, payer: Payer, sender: CallSender) -> None:
        self._settings, self._payer, self._sender = settings, payer, sender

    def complaint(self, fault: Fault) -> str:
        return clip(clean(self._settings.redact(str(fault))), 500)

    def pause(self, model: Model, fault: Fault) -> NoReturn:
        advice = "Check the key, the quota and the name" if fault.status not in (0, 407) else "Mend that"
        message = f"'{model.name}' cannot be used ({self.complaint(fault)}). {advice}, then resume."
        self._payer.halt(Stop("paused", "provider", message))

    def lacks(self, model: Model, tier: Tier, cause: str) -> NoReturn:
        message = (
            f"The server of '{model.name}' has no tier '{tier}' that Perdure can use ({cause}). "
            'Edit the job with {"tier": "standard"}, or use another server and resume.'
        )
        self._payer.halt(Stop("paused", "provider", message))

    def go_down(self, model: Model, fault: Fault) -> Down:
        health = model.health
        if health.down_until <= time.monotonic():
            seconds = backoff(4 * self._settings.backoff_seconds, health.outages, 30)
            health.down_until = time.monotonic() + min(max(fault.retry_after or 0, seconds), 3600)
            health.outages += 1
            health.complaint = self.complaint(fault)
        return Down()

    async def await_recovery(self, model: Model) -> None:
        async with model.health.probing:
            if model.health.outages:
                await self._probe(model, model.dialect)

    async def ensure_answering(self, model: Model, dialect: Dialect, since: float) -> None:
        """Return if the server answers a call that began after then. Else the run pauses, or the server is Down."""
        health = model.health
        async with health.probing:
            if health.answered_from > since:
                return
            if health.turned_away and health.turned_away[0] > since:
                self.pause(model, health.turned_away[1])
            await self._probe(model, dialect)

    async def ensure_tier(self, model: Model, tier: Tier) -> None:
        """Return if the server has it. Else the run pauses, or the server is Down."""
        if tier in model.tiers:
            return
        async with model.health.probing:
            if tier not in model.tiers:
                if getattr(model.profile, tier) is None:
                    self.lacks(model, tier, f"its provider is {model.provider}")
                await (self._try_flex(model) if tier == "flex" else self._try_batches(model))
                model.tiers.add(tier)

    async def _try_flex(self, model: Model) -> None:
        try:
            if (await self.ask(model, model.dialect, PROBE, "flex")).received.tier is None:
                self.lacks(model, "flex", "it ignores `service_tier`, so each call would cost the full price")
        except Fault as fault:
            if fault.kind == "unusable":
                self.pause(model, fault)
            if fault.kind == "broken":
                raise self.go_down(model, fault) from None
            if fault.kind == "refused":
                await self._probe(model, model.dialect)
                self.lacks(model, "flex", self.complaint(fault))

    async def _try_batches(self, model: Model, tries: int = 3) -> None:
        try:
            await BatchApi(model.chat).check()
        except Fault as fault:
            if fault.kind == "unusable" and fault.status not in (404, 405):
                self.pause(model, fault)
            if fault.kind == "throttled" or (fault.kind == "broken" and fault.status not in (500, 501)):
                raise self.go_down(model, fault) from None
            if fault.status == 500 and tries > 1:  # an outage, or how some gateways say that they have none
                await self._payer.sleep(self._settings.backoff_seconds)
                return await self._try_batches(model, tries - 1)
            if fault.status == 500:
                await self._probe(model, model.dialect)
            self.lacks(model, "batch", self.complaint(fault))

    async def _probe(self, model: Model, dialect: Dialect) -> None:
        health, began = model.health, time.monotonic()
        if health.down_until > began:
            raise Down
        try:
            await self.ask(model, dialect, PROBE)
        except Fault as fault:
            if fault.kind in ("throttled", "broken"):
                raise self.go_down(model, fault) from None
            if fault.kind in ("unusable", "refused", "too_long"):
                health.turned_away = began, fault
                self.pause(model, fault)
            health.succeeded(began)

    async def ask(self, model: Model, dialect: Dialect, request: Request, tier: Tier = "standard") -> Answer:
        """For a few tokens of answer, which nobody reads."""
        dialect = replace(dialect, cache_marks=False)
        while True:
            try:
                return await self._sender.send(ModelCall.of(model, dialect, request, tier, PROBE_TOKENS))
            except Fault as fault:
                adapted = fault.kind == "refused" and as_told(dialect, request, fault.body, str(fault), proven=True)
                if not adapted:
                    raise
                dialect = adapted
