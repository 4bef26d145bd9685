"""Open event streams on which nothing happens, as from consoles that were left open."""

import contextlib
import time

import httpx2

from .contenders import Perdure
from .plan import Figures, Plan, new_figures
from .rig import Rig, Trial
from .workload import Load


def streams(rig: Rig, plan: Plan) -> Figures:
    """The CPU of a server and Postgres at rest, without and with 500 idle event streams, each on a run of its own."""
    figures, count = new_figures(), plan.scaled(500)
    for _ in range(plan.rounds):
        with rig.trial() as trial, contextlib.ExitStack() as stack:
            perdure = Perdure(trial, "--no-worker")
            for number in range(count):
                perdure.begin(Load(f"idle-{number}", 1))
            trial.sql("VACUUM ANALYZE")  # or autovacuum would do it in the middle
            without = _cpu_percent(trial, plan.scaled(3))
            url, unlimited = perdure.process.logged("listening")["url"], httpx2.Limits(max_connections=None)
            http = stack.enter_context(httpx2.Client(base_url=url, limits=unlimited, timeout=60, trust_env=False))
            opened = [stack.enter_context(http.stream("GET", f"/v1/runs/idle-{n}/events")) for n in range(count)]
            chunks = [response.raise_for_status().iter_text() for response in opened]
            if not all("run.queued" in next(each) for each in chunks):
                raise RuntimeError("A stream did not begin with its run's first event.")
            beside = _cpu_percent(trial, plan.scaled(20))  # two rounds of signs of life
        figures["idle_streams"]["perdure"].append(count)
        figures["idle_server_cpu_percent"]["perdure"].append(without)
        figures["idle_streams_cpu_percent"]["perdure"].append(beside)
    return figures


def _cpu_percent(trial: Trial, seconds: float) -> float:
    with trial.metered() as used:
        time.sleep(seconds)
    return 100 * used["cpu"] / used["seconds"]
