"""The measures that Perdure and its peers all take."""

import time
from collections import Counter

from .contenders import start, timed, warmed_up
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .workload import Load


def cpu(rig: Rig, plan: Plan) -> Figures:
    """CPU for an item, with a model that answers at once. Ratios are taken within each round."""
    load, figures = Load("cpu", plan.scaled(1500)), new_figures()
    for name in plan.turns():
        with warmed_up(rig, name) as contender:
            used = timed(contender, load)
        figures["cpu_ms_per_item"][name].append(1000 * used["cpu"] / load.count)
        figures["postgres_ms_per_item"][name].append(1000 * used["postgres_cpu"] / load.count)
    costs = dict(figures["cpu_ms_per_item"])
    for name, own in costs.items():
        if "loop" in costs:
            figures["cpu_over_loop"][name] = [a / b for a, b in zip(own, costs["loop"], strict=True)]
        if "perdure" in costs and name != "perdure":
            figures["perdure_cpu_over_peer"][name] = [a / b for a, b in zip(costs["perdure"], own, strict=True)]
    return figures


def wall(rig: Rig, plan: Plan) -> Figures:
    """Wall time over that of a scheduler that costs nothing, with uneven latencies."""
    loads = [Load("narrow", plan.scaled(512), 32, 0.45), Load("wide", plan.scaled(768), 256, 2)]
    figures = new_figures()
    for name in plan.turns():
        with warmed_up(rig, name) as contender:
            for load in loads:
                seconds = timed(contender, load)["seconds"]
                figures[f"wall_over_ideal_{load.in_flight}"][name].append(seconds / load.ideal_seconds())
    return figures


def crash(rig: Rig, plan: Plan) -> Figures:
    """The calls that are made again after kill -9 at half-way."""
    load, figures = Load("crash", plan.scaled(256, at_least=128), 32, 0.5), new_figures()
    for name in plan.turns():
        with warmed_up(rig, name) as victim:
            rig.script(load.typical_latency)
            victim.begin(load)
            victim.trial.wait("answered", load.count // 2)
            victim.process.kill()
            killed_at = time.monotonic()
            if rig.count("answered") >= load.count:
                raise RuntimeError(f"{name} had finished before it was killed.")
            successor = start(victim.trial, name)
            successor.begin(load)
            successor.finish(load)
        calls = rig.calls()
        finished = {number for number, at in calls["answered"] if at < killed_at}
        repeated = {number for number, times in Counter(number for number, _ in calls["asked"]).items() if times > 1}
        figures["finished_before_kill"][name].append(len(finished))
        figures["finished_calls_paid_again"][name].append(len(repeated & finished))
        figures["all_calls_paid_again"][name].append(len(calls["asked"]) - load.count)
    return figures
