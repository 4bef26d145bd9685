"""The budget. A call is reserved durably before it is sent, and settled from its usage; a lost one stays charged."""

import asyncio
import math
import secrets
import time
from dataclasses import dataclass, replace

from ..models.payer import Spent
from ..models.prices import Price
from ..spec.errors import Interruption
from ..spec.job import Budget
from ..spec.jsons import digest
from ..spec.resources.runs import Usage
from ..spec.states import Stop, Wait
from ..store import batch_lines
from ..store import usage as stored
from ..store.database import Connection
from ..store.usage import Charge, Increments, Reserved, add_charge
from .crash_points import Write
from .lease import Lease
from .stop_signal import StopSignal

SMALLEST_OUTPUT = 256


class HeldForBatches(Interruption):
    """The budget is short only by what is reserved for batches, most of which will come back."""


def over_budget(limit: str, budget: Budget) -> Stop:
    return Stop(
        "paused", "budget", f"The run stopped short of {limit} ({getattr(budget, limit):g}). Resume it with more."
    )


def _confirmed(usage: Usage) -> dict[str, float]:
    tokens = usage.input_tokens + usage.output_tokens
    return {"max_calls": usage.calls, "max_tokens": tokens, "max_cost_usd": usage.cost_usd or 0}


def limit_exceeded(budget: Budget, usage: Usage, tokens: int, cost: float) -> str | None:
    """The name of the limit that one more call of this size would pass."""
    more = {
        "max_calls": usage.unconfirmed_calls + 1,
        "max_tokens": usage.unconfirmed_tokens + tokens,
        "max_cost_usd": usage.unconfirmed_cost_usd + cost,
    }
    for name, spent in _confirmed(usage).items():
        limit = getattr(budget, name)
        if limit is not None and spent + more[name] > limit:
            return name
    return None


@dataclass(frozen=True, slots=True)
class Hold:
    """The reservation of a call that this worker has in flight."""

    meter: "Meter"
    reserved: Reserved
    output_tokens: int

    def settle(self, spent: Spent) -> None:
        self.meter.charge(Charge(spent.model, 1, spent.input_tokens, spent.output_tokens, spent.cost_usd))
        self.release()

    def release(self) -> None:
        self.meter.free(self.reserved)
        self.meter.landed()

    def lose(self) -> None:
        self.meter.write_off(self.reserved)
        self.meter.landed()


class Meter:
    """Keeps the stored totals in memory, and writes each change to them as an increment."""

    def __init__(self, lease: Lease, signal: StopSignal, usage: Usage, budget: Budget) -> None:
        self.budget = budget
        self._lease, self._signal, self._usage = lease, signal, usage
        self._started = time.monotonic() - usage.seconds
        self._in_flight = 0
        self._queue = asyncio.Lock()
        self._landed = asyncio.Event()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 3)

    @property
    def usage(self) -> Usage:
        return self._usage.model_copy(update={"seconds": self.seconds})

    @property
    def out_of_time(self) -> bool:
        return self.seconds >= (self.budget.max_seconds or float("inf"))

    @property
    def degraded(self) -> bool:
        share = self.budget.degrade_at or 1
        limits = self.budget.model_dump()
        return any(limits[name] and spent >= share * limits[name] for name, spent in _confirmed(self._usage).items())

    def save_time(self) -> None:
        self._increments(None)

    async def reload(self) -> None:
        """Take in what has been settled from outside."""

        async def read(conn: Connection) -> None:
            self._usage = (await stored.of_runs(conn, [self._lease.run_id]))[self._lease.run_id]
            unwritten = self._lease.unwritten_usage
            for charge in unwritten.charges:
                add_charge(self._usage, charge)
            for reserved in unwritten.reserved.values():
                self._count(reserved, 1)
            for reserved in unwritten.freed:
                self._count(reserved, -1)

        await self._lease.write("waking", read)

    def _increments(self, name: Write | None) -> Increments:
        return self._lease.put_usage(name, self.seconds)

    @property
    def wait_for_money(self) -> Wait:
        reason = "The rest of the budget is reserved for batches that are out."
        return Wait("batch", f"budget {digest(self.budget.written())}", reason)

    async def _admit(self, input_tokens: int, cap: int, least: int, price: Price | None) -> int:
        """The cap that the budget allows. If it is short, what is out comes back first, and then the cap is lowered."""
        async with self._queue:
            reloaded = False
            while True:
                self._signal.proceed()
                cost = price.of(input_tokens, cap) if price else 0
                limit = limit_exceeded(self.budget, self._usage, input_tokens + cap, cost)
                if limit is None:
                    return cap
                if self._in_flight:
                    self._landed.clear()
                    await self._landed.wait()
                elif self._usage.unconfirmed_calls and not reloaded:
                    await self._lease.flush()
                    if await self._lease.read(batch_lines.any_unanswered, self._lease.run_id):
                        raise HeldForBatches
                    await self.reload()  # a batch may just have been settled
                    reloaded = True
                elif cap > least:
                    cap = max(cap // 2, least)
                else:
                    self._signal.halt(over_budget(limit, self.budget))

    def _book(
        self, input_tokens: int, cap: int, price: Price | None, lease_id: int | None, request: str | None
    ) -> Reserved:
        cost = price.of(input_tokens, cap) if price else 0
        reserved = Reserved(secrets.randbits(63), lease_id, request, input_tokens + cap, cost)
        self._count(reserved, 1)
        self._increments("reservation").reserved[reserved.id] = reserved
        return reserved

    async def set_aside(
        self, input_tokens: int, cap: int, least: int, price: Price | None, among: int
    ) -> tuple[int, int]:
        """For a line of a batch, which is to be put before the next await. Returns the reservation and its cap.

        Whole caps for all would send a job in many waves, a day each, so a short budget is shared `among` the items.
        """
        spent, budget = _confirmed(self._usage), self.budget
        tokens, money = (
            math.inf if limit is None else (limit - spent[name]) / among
            for name, limit in (("max_tokens", budget.max_tokens), ("max_cost_usd", budget.max_cost_usd))
        )
        while cap > least and (input_tokens + cap > tokens or (price and price.of(input_tokens, cap) > money)):
            cap = max(cap // 2, least)
        cap = await self._admit(input_tokens, cap, least, price)
        return self._book(input_tokens, cap, price, None, None).id, cap

    async def reserve(self, input_tokens: int, cap: int, least: int, price: Price | None, request: str | None) -> Hold:
        cap = await self._admit(input_tokens, cap, max(least, SMALLEST_OUTPUT), price)
        hold = Hold(self, self._book(input_tokens, cap, price, self._lease.lease_id, request), cap)
        self._in_flight += 1
        try:
            await self._lease.flush()
            await self._lease.confirm()
        except BaseException:
            hold.release()
            raise
        return hold

    def charge(self, charge: Charge) -> None:
        add_charge(self._usage, charge)
        self._increments(None).charges.append(charge)

    def free(self, reserved: Reserved) -> None:
        self._count(reserved, -1)
        self._increments(None).free(reserved)

    def write_off(self, reserved: Reserved) -> None:
        """It stays charged, but no longer as a call in flight, for which a fork would wait."""
        lost, increments = replace(reserved, id=secrets.randbits(63), lease_id=None), self._increments(None)
        increments.free(reserved)
        increments.reserved[lost.id] = lost

    def landed(self) -> None:
        self._in_flight -= 1
        self._landed.set()

    def _count(self, reserved: Reserved, sign: int) -> None:
        usage = self._usage
        usage.unconfirmed_calls += sign
        usage.unconfirmed_tokens += sign * reserved.tokens
        usage.unconfirmed_cost_usd = max(round(usage.unconfirmed_cost_usd + sign * reserved.cost_usd, 12), 0)
