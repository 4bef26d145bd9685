"""The budget. A call is reserved durably before it is sent, and settled from its usage; a lost one stays charged."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from ..models.catalog import Price
from ..models.payer import Spent
from ..spec.job import Budget
from ..spec.jsons import Row
from ..spec.states import Stop
from .lease import Lease

SMALLEST_OUTPUT = 256
NO_USAGE: Row = {
    "calls": 0, "input_tokens": 0, "output_tokens": 0, "cost_usd": None, "seconds": 0.0,
    "unconfirmed_calls": 0, "unconfirmed_tokens": 0, "unconfirmed_cost_usd": 0.0,
}  # fmt: skip


@dataclass(frozen=True)
class Hold:
    meter: "Meter"
    input_tokens: int
    output_tokens: int
    cost: float

    def settle(self, spent: Spent) -> None:
        self.meter.settle(self, spent.input_tokens, spent.output_tokens, spent.cost_usd)

    def release(self) -> None:
        self.meter.release(self)

    def lose(self) -> None:
        self.meter.lose()


def over_budget(limit: str, budget: Budget) -> Stop:
    return Stop(
        "paused", "budget", f"The run stopped short of {limit} ({getattr(budget, limit):g}). Resume it with more."
    )


class Meter:
    def __init__(
        self, lease: Lease, usage: Row, budget: Budget, proceed: Callable[[], None], halt: Callable[[Stop], NoReturn]
    ) -> None:
        self.budget = budget
        self._lease, self._proceed, self._halt = lease, proceed, halt
        self._usage = NO_USAGE | usage
        self._started = time.monotonic() - self._usage["seconds"]
        self._holds = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def usage(self) -> Row:
        return self._usage | {"seconds": round(time.monotonic() - self._started, 3)}

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() - self._started >= (self.budget.max_seconds or float("inf"))

    @property
    def degraded(self) -> bool:
        share = self.budget.degrade_at or 1
        limits = self.budget.model_dump()
        return any(limits[name] and spent >= share * limits[name] for name, spent in self._confirmed().items())

    def _confirmed(self) -> dict[str, float]:
        usage = self._usage
        tokens = usage["input_tokens"] + usage["output_tokens"]
        return {"max_calls": usage["calls"], "max_tokens": tokens, "max_cost_usd": usage["cost_usd"] or 0}

    def _exceeded_by(self, hold: Hold) -> str | None:
        usage = self._usage
        more = {
            "max_calls": usage["unconfirmed_calls"] + 1,
            "max_tokens": usage["unconfirmed_tokens"] + hold.input_tokens + hold.output_tokens,
            "max_cost_usd": usage["unconfirmed_cost_usd"] + hold.cost,
        }
        for name, spent in self._confirmed().items():
            if (limit := getattr(self.budget, name)) is not None and spent + more[name] > limit:
                return name
        return None

    async def reserve(self, input_tokens: int, cap: int, price: Price | None) -> Hold:
        """Wait for calls in flight if the budget is short. The last calls may get a lower output cap."""
        async with self._queue:
            while True:
                self._proceed()
                hold = Hold(self, input_tokens, cap, price.of(input_tokens, cap) if price else 0)
                limit = self._exceeded_by(hold)
                if limit is None:
                    break
                if self._holds:
                    self._freed.clear()
                    await self._freed.wait()
                elif cap // 2 >= SMALLEST_OUTPUT:
                    cap //= 2
                else:
                    self._halt(over_budget(limit, self.budget))
        self._holds += 1
        self._charge(hold, 1)
        self._lease.put_usage("reservation", self.usage)
        try:
            await self._lease.flush()
            await self._lease.confirm()
        except BaseException:
            self.release(hold)
            raise
        return hold

    def settle(self, hold: Hold, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        usage = self._usage
        usage["calls"] += 1
        usage["input_tokens"] += input_tokens
        usage["output_tokens"] += output_tokens
        if cost is not None:
            usage["cost_usd"] = round((usage["cost_usd"] or 0) + cost, 12)
        self.release(hold)

    def release(self, hold: Hold) -> None:
        """The call is answered, or was surely not billed."""
        self._charge(hold, -1)
        self._lease.put_usage(None, self.usage)
        self.lose()

    def lose(self) -> None:
        """The call may have been billed, so its reservation stays."""
        self._holds -= 1
        self._freed.set()

    def _charge(self, hold: Hold, sign: int) -> None:
        usage = self._usage
        usage["unconfirmed_calls"] += sign
        usage["unconfirmed_tokens"] += sign * (hold.input_tokens + hold.output_tokens)
        usage["unconfirmed_cost_usd"] = max(round(usage["unconfirmed_cost_usd"] + sign * hold.cost, 12), 0)
