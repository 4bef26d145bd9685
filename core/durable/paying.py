"""A run as the payer of model calls."""

import asyncio
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NoReturn

from ..models.catalog import Price
from ..models.gateway import Gateway
from ..models.payer import Reservation
from ..spec.states import Stop
from .active import ActiveRun
from .deadline import clock_stopped


def gateway_for(run: ActiveRun, request_hash: str | None = None) -> Gateway:
    return Gateway(run.services.models, run.services.settings, _RunPays(run, request_hash))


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
    def call_slots(self) -> asyncio.Semaphore:
        return self.run.call_slots

    async def reserve(self, input_tokens: int, cap: int, price: Price | None) -> Reservation:
        return await self.run.meter.reserve(input_tokens, cap, price, self.request_hash)

    async def pace(self, name: str, seconds: float) -> None:
        await self.run.pace(name, seconds)

    async def sleep(self, seconds: float) -> None:
        await self.run.signal.sleep(seconds)

    def off_the_clock(self) -> AbstractContextManager[object]:
        return clock_stopped()

    def halt(self, stop: Stop) -> NoReturn:
        self.run.signal.halt(stop)
