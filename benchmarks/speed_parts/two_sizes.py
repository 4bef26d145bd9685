"""One measure at 10,000 rows and at ten times that."""

from collections.abc import Callable

from .plan import Figures, Plan, new_figures
from .rig import Rig, Trial
from .workload import Row


def at_two_sizes(rig: Rig, plan: Plan, name: str, measure: Callable[[Trial, int], Row]) -> Figures:
    figures = new_figures()
    for _ in range(plan.rounds):
        for size in (10_000, 100_000):
            with rig.trial() as trial:
                found = measure(trial, plan.scaled(size, at_least=100))
            for figure, value in found.items():
                figures[f"{name}_{figure}_at_{size}"]["perdure"].append(value)
    return figures
