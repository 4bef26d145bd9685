"""Many runs at once: 200 active ones on two workers with default settings, beside 10,000 that wait for a person."""

import itertools
import statistics
import time
from collections import defaultdict

from .contenders import Perdure
from .plan import Figures, Plan, new_figures
from .rig import Rig, Trial
from .workload import WARM_UP, Load, Row

ITEMS = 200  # more than a run can finish while it is watched
TYPICAL_LATENCY = 2
WAITING = Load("waiting", 2, first=WARM_UP.first)


def rest(rig: Rig, plan: Plan) -> Figures:
    """The CPU of a server, two workers and Postgres at rest, without and with 10,000 waiting runs."""
    figures = new_figures()
    for _ in range(plan.rounds):
        with rig.trial() as trial:
            _with_a_waiting_run(trial)
            figures["idle_cpu_percent"]["perdure"].append(_idle_cpu(trial, plan))
            _copy_waiting_run(trial, plan.scaled(10_000))
            figures["idle_cpu_percent_with_waiting"]["perdure"].append(_idle_cpu(trial, plan))
    return figures


def crowd(rig: Rig, plan: Plan) -> Figures:
    """Fairness and the API's latency under load, beside the waiting runs."""
    figures, waiting = new_figures(), plan.scaled(10_000)
    for _ in range(plan.rounds):
        with rig.trial() as trial:
            perdure = _with_a_waiting_run(trial)
            _copy_waiting_run(trial, waiting)
            _finish_a_copy(perdure)
            found = {"waiting_runs": waiting} | _under_load(perdure, plan)
        for figure, value in found.items():
            figures[figure]["perdure"].append(value)
    return figures


def _with_a_waiting_run(trial: Trial) -> Perdure:
    trial.rig.script(0)
    perdure = Perdure(trial, "--no-worker")
    perdure.add_workers(2)
    perdure.call("POST", "/runs", json=WAITING.job() | {"approve_plan": True})
    perdure.at_rest(WAITING.name)
    return perdure


def _idle_cpu(trial: Trial, plan: Plan) -> float:
    """Of one core, for the server, both workers and Postgres."""
    with trial.metered() as used:
        time.sleep(plan.scaled(15))
    return 100 * used["cpu"] / used["seconds"]


def _copy_waiting_run(trial: Trial, copies: int) -> None:
    """Row by row, since starting each would take minutes."""
    tables = trial.sql(
        """SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
        WHERE table_schema = 'perdure' AND is_identity = 'NO' AND is_generated = 'NEVER' GROUP BY 1"""
    )
    columns = dict(tables)

    def copy(table: str, source: str, **changed: str) -> None:
        names = ", ".join(f'"{name}"' for name in columns[table])
        values = ", ".join(changed.get(name, f'old."{name}"') for name in columns[table])
        trial.sql(f"INSERT INTO {table} ({names}) SELECT {values} FROM {table} old, {source}")

    copy("runs", f"generate_series(1, {copies}) n", thread_id="'copy-' || n", lineage="md5(n::text)")
    new_runs = f"runs new WHERE new.thread_id <> '{WAITING.name}'"
    for table, names in tables:
        if table.startswith("checkpoint") and "thread_id" in names:
            copy(table, new_runs, thread_id="new.thread_id")
        elif "run_id" in names and table != "item_counts":  # a trigger keeps those
            copy(table, new_runs, run_id="new.id")
    trial.sql("VACUUM ANALYZE")  # or autovacuum would do it in the middle


def _finish_a_copy(perdure: Perdure) -> None:
    """Which shows that the copies are real waiting runs."""
    (approval,) = perdure.call("GET", "/runs/copy-1/approvals?status=pending")["data"]
    perdure.call("POST", f"/runs/copy-1/approvals/{approval['id']}", json={"decision": "approve"})
    perdure.finish(Load("copy-1", WAITING.count))


def _under_load(perdure: Perdure, plan: Plan) -> Row:
    trial = perdure.trial
    loads = [Load(f"active-{n}", ITEMS, 2, first=n * ITEMS) for n in range(plan.scaled(200, at_least=2))]
    trial.rig.script(TYPICAL_LATENCY)
    for load in loads:
        perdure.begin(load)
    waits: dict[str, list[float]] = {"status": [], "items": []}
    began, in_turn = time.monotonic(), itertools.cycle(loads)
    with trial.metered() as used:
        while time.monotonic() - began < plan.scaled(50, at_least=8):
            run = f"/runs/{next(in_turn).name}"
            for name, path in (("status", run), ("items", f"{run}/items?limit=100")):
                sent = time.monotonic()
                perdure.call("GET", path)
                waits[name].append(1000 * (time.monotonic() - sent))
                time.sleep(0.05)
    ended = time.monotonic()
    answered: dict[int, list[float]] = defaultdict(list)
    for number, at in trial.rig.calls()["answered"]:
        if began < at < ended:
            answered[number // ITEMS].append(at)
    served = [answered[number] for number in range(len(loads))]
    calls = [len(times) for times in served]
    return {
        "active_runs": len(loads),
        "starved_runs": calls.count(0),
        "fewest_calls_of_a_run": min(calls),
        "median_calls_of_a_run": statistics.median(calls),
        "longest_pause_seconds": max(b - a for times in served for a, b in itertools.pairwise([began, *times, ended])),
        "crowd_calls_per_second": sum(calls) / used["seconds"],
        "crowd_postgres_ms_per_call": 1000 * used["postgres_cpu"] / sum(calls),
        **{f"{name}_p95_ms": statistics.quantiles(each, n=20, method="inclusive")[-1] for name, each in waits.items()},
    }
