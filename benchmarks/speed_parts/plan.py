"""What a measure is asked for, and the shape of what it answers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

# For each figure and each contender, one value a round.
Figures = dict[str, dict[str, list[float]]]


def new_figures() -> Figures:
    return defaultdict(lambda: defaultdict(list))


@dataclass(frozen=True)
class Plan:
    rounds: int
    scale: float
    contenders: list[str]

    def scaled(self, count: int, at_least: int = 1) -> int:
        return max(round(count * self.scale), at_least)

    def turns(self) -> Iterator[str]:
        """Every contender in every round, in alternating order, so that a drift of the machine falls on all."""
        for number in range(self.rounds):
            yield from self.contenders[:: -1 if number % 2 else 1]
