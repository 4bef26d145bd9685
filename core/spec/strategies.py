"""What a strategy declares of itself. The strategies are in `graphs/strategies/`, and no other code names one."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .extras import Extra
from .job import Step


@dataclass(frozen=True)
class Strategy:
    name: str
    run: Callable[[Any], Awaitable[Any]]  # from an `Attempt` to its `Outcome`
    manual: str  # its line for the planner
    takes: tuple[str, ...] = ()  # its own among the step's options; another strategy's are refused
    needs: tuple[str, ...] = ()
    problems: Callable[[Step], Iterable[str]] = lambda _: ()
    calls_model: bool = True  # if not, it does just what the plan says: it is shown nothing, and no hint reaches it
    sees_plan: bool = False  # each item is told the goal and the other steps
    listens: bool = False  # it reads people's messages while it works
    nests: bool = False  # it makes child steps
    extra: Extra | None = None  # that it needs
    # Answers for the items of one `batch` together, before each is run on its own.
    share_out: Callable[[list[Any]], Awaitable[None]] | None = None


Strategies = Mapping[str, Strategy]  # cheapest first
