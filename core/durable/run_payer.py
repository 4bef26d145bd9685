"""A run as the payer of model calls."""

import asyncio
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from typing import NoReturn

from ..models.gateway import Gateway
from ..models.payer import Reservation
from ..models.prices import Price
from ..models.throttle import Throttle
from ..spec.job import Budget, Tier
from ..spec.states import Stop
from .active import ActiveRun
from .deadline import clock_stopped


def gateway_for(run: ActiveRun, request_hash: str | None = None) -> Gateway:
    return Gateway(
        run.services.models, run.services.settings, _RunPays(run, request_hash), follows_limits=run.follows_limits
    )


async def ensure_tiers(run: ActiveRun) -> None:
    """Before the run's first call, so that it pays for nothing if a later step could not be done."""
    if run.tiers_checked:
        return
    job, strategies = run.record.job, run.services.strategies
    wanted: list[tuple[str | None, Tier]] = [] if run.record.plan else [(run.model_name, job.tier)]
    for spec in (step.spec for step in run.snapshot.top if not step.settled):
        if spec.judge or (spec.strategy in strategies and strategies[spec.strategy].calls_model):
            wanted.extend(product(spec.models(run.model_name), [spec.tier or job.tier]))
    for model, tier in dict.fromkeys(wanted):
        if tier != "standard":
            await gateway_for(run).ensure_tier(model, tier)
    run.tiers_checked = True


@dataclass(frozen=True, slots=True)
class _RunPays:
    run: ActiveRun
    request_hash: str | None

    @property
    def thread_id(self) -> str:
        return self.run.record.thread_id

    @property
    def is_short_of_money(self) -> bool:
        return self.run.meter.degraded

    @property
    def budget(self) -> Budget:
        return self.run.record.budget

    @property
    def call_slots(self) -> asyncio.Semaphore:
        return self.run.call_slots

    async def reserve(self, input_tokens: int, cap: int, least: int, price: Price | None) -> Reservation:
        return await self.run.meter.reserve(input_tokens, cap, least, price, self.request_hash)

    def heed(self, throttle: Throttle) -> None:
        self.run.throttles.add(throttle)

    async def pace(self, name: str, seconds: float) -> None:
        await self.run.pace(name, seconds)

    async def sleep(self, seconds: float) -> None:
        await self.run.signal.sleep(seconds)

    def off_the_clock(self) -> AbstractContextManager[object]:
        return clock_stopped()

    async def notice(self, code: str, message: str) -> None:
        await self.run.notice(code, message)

    def halt(self, stop: Stop) -> NoReturn:
        self.run.signal.halt(stop)
