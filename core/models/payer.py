"""What the gateway needs of whoever a call is made for. It knows no more of runs than this."""

from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from typing import NoReturn, Protocol

from ..spec.job import Budget
from ..spec.states import Stop
from .prices import Price
from .throttle import Throttle


@dataclass(frozen=True)
class Spent:
    """What the provider bills for one answered call."""

    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


class Reservation(Protocol):
    """The share of a budget that is held for one call, until just one of these is called."""

    @property
    def output_tokens(self) -> int:
        """The cap that the budget allows."""
        ...

    def settle(self, spent: Spent) -> None: ...

    def release(self) -> None:
        """The call was surely not billed."""

    def lose(self) -> None:
        """The call may have been billed, so it stays charged."""


class Payer(Protocol):
    @property
    def thread_id(self) -> str: ...

    @property
    def is_short_of_money(self) -> bool:
        """Whether to use the fallback model."""
        ...

    @property
    def budget(self) -> Budget:
        """The limits that were stated for it."""
        ...

    @property
    def call_slots(self) -> AbstractAsyncContextManager[object]:
        """Held for each call in flight."""
        ...

    async def reserve(self, input_tokens: int, cap: int, least: int, price: Price | None) -> Reservation:
        """The cap may be lowered, but not below `least`."""
        ...

    def heed(self, throttle: Throttle) -> None:
        """Keep enough calls coming to fill it."""
        ...

    async def pace(self, name: str, seconds: float) -> None: ...

    async def sleep(self, seconds: float) -> None: ...

    def off_the_clock(self) -> AbstractContextManager[object]:
        """Time spent in here does not count against the item's limit."""
        ...

    async def notice(self, code: str, message: str) -> None:
        """Tell the run's owner, once."""

    def halt(self, stop: Stop) -> NoReturn: ...
