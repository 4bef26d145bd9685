"""Jobs of awkward shapes, each at one size and at ten times that. What is paid for should follow the work."""

from collections.abc import Callable

from .contenders import Perdure, perdure_warmed_up
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .workload import Load, Row, action_step, message

WAKES = 10


def job_of(name: str, count: int, *steps: Row, **more: object) -> Row:
    budget = {"max_steps": 10**5, "max_calls": 10**6, "max_tokens": 10**10, "max_cost_usd": 10**6}
    return Load(name, count).job() | {"plan": {"steps": steps}, "budget": budget} | more


def reading(**more: object) -> Row:
    return Load("", 0).job()["plan"]["steps"][0] | more


def _subplan(name: str, count: int) -> Row:
    """Each item gets two child steps, one after the other."""
    return job_of(name, count, reading(strategy="subplan"))


def _chain(name: str, count: int) -> Row:
    steps = [{"id": f"s{n}", "action": message(n), "depends_on": [f"s{n - 1}"] if n else []} for n in range(count)]
    return job_of(name, 1, *steps)


def _side_by_side(name: str, count: int) -> Row:
    return job_of(name, 1, *({"id": f"s{n}", "action": message(n)} for n in range(count)))


def _where(name: str, count: int) -> Row:
    """The list is as long as the input, and lets a hundredth of it pass."""
    listing = {"id": "pick", "action": f"List {count} keys.", "fields": [{"name": "wanted", "type": "list"}]}
    return job_of(name, count, listing, reading(where="key in steps.pick.wanted"))


SHAPES: dict[str, tuple[Callable[[str, int], Row], int]] = {
    "subplan": (_subplan, 50),
    "chain": (_chain, 50),
    "side_by_side": (_side_by_side, 50),
    "where": (_where, 2000),
}


def growth(rig: Rig, plan: Plan) -> Figures:
    """CPU at ten times the size: subplans, a chain, independent steps, `where` over a list, and waking a run."""
    figures = new_figures()
    for _ in range(plan.rounds):
        for shape in [*SHAPES, "wake"]:
            with perdure_warmed_up(rig) as perdure:
                small, large = (_cpu_of(perdure, plan, shape, times) for times in (1, 10))
            figures[f"{shape}_small_cpu_seconds"]["perdure"].append(small)
            figures[f"{shape}_large_cpu_seconds"]["perdure"].append(large)
            figures[f"{shape}_growth"]["perdure"].append(large / small)
    return figures


def _cpu_of(perdure: Perdure, plan: Plan, shape: str, times: int) -> float:
    if shape == "wake":
        return _cpu_of_a_wake(perdure, f"wake-{times}", times * plan.scaled(2000, at_least=WAKES))
    make, count = SHAPES[shape]
    with perdure.trial.metered() as used:
        perdure.run_through(make(f"{shape}-{times}", times * plan.scaled(count)))
    return used["cpu"]


def _cpu_of_a_wake(perdure: Perdure, name: str, count: int) -> float:
    """A few items spread over the step wait for a person, and all the others have ended."""
    step = action_step(perdure.trial.rig.receiver_url) | {"where": f"key | int % {count // WAKES} == 0"}
    perdure.run_through(job_of(name, count, step, tools={"http_request": {"approval": "always"}}), "waiting")
    _last, *approvals = perdure.call("GET", f"/runs/{name}/approvals")["data"]
    with perdure.trial.metered() as used:
        for approval in approvals:
            perdure.call("POST", f"/runs/{name}/approvals/{approval['id']}", json={"decision": "approve"})
            perdure.expect(name, "waiting")
    return used["cpu"] / len(approvals)


def calls(rig: Rig, _plan: Plan) -> Figures:
    """Calls for a `reduce` and again after one correction, and for 50 rows of 500 that pass `where` at batch 50."""
    summing = {"id": "sum", "action": "Sum up.", "strategy": "reduce", "over": "read"}
    with perdure_warmed_up(rig, context_tokens=2048) as perdure:
        rig.script(0)
        perdure.run_through(job_of("reduce", 1000, reading(), summing))
        found = {"reduce_calls": rig.count("asked") - 1000}
        rig.script(0)
        correction = {"step": "read", "key": "500", "output": {"order": 499, "mood": "cross about the dent"}}
        perdure.call("PATCH", "/runs/reduce/items", json=correction)
        perdure.expect("reduce", "succeeded")
        found["reduce_calls_after_correction"] = rig.count("asked")
    with perdure_warmed_up(rig) as perdure:
        rig.script(0)
        perdure.run_through(job_of("sifted", 500, reading(batch=50, where="key | int % 10 == 0")))
        found["sifted_batch_calls"] = rig.count("asked")
    return {figure: {"perdure": [value]} for figure, value in found.items()}
