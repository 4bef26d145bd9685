"""Measures of a single Perdure run: a very large one, its start, and its prompts."""

import dataclasses
import json
import time

from perdure.app.local.postgres import stop_postgres
from perdure.core.models.tokens import weigh, weigh_messages

from .contenders import Perdure, timed, warmed_up
from .plan import Figures, Plan, new_figures
from .rig import PERDURE, Process, Rig, Trial, until
from .workload import WARM_UP, Load, Row, message, number_in, plain_prompt


def size(rig: Rig, plan: Plan) -> Figures:
    """A table of 2,000 rows and one of 100,000, on a server and two workers. The large run's worker is killed."""
    figures = new_figures()
    for _ in range(plan.rounds):
        small = _table_run(rig, Load("small", plan.scaled(2000)), kill=False)
        large = _table_run(rig, Load("large", plan.scaled(100_000, at_least=1000)), kill=True)
        found = {f"small_{name}": value for name, value in small.items()}
        found |= {f"large_{name}": value for name, value in large.items()}
        # Without the reading of the table, whose fixed cost would make the small run look dear.
        found["cpu_growth"] = large["cpu_ms_per_item_once_begun"] / small["cpu_ms_per_item_once_begun"]
        found["memory_growth"] = large["worker_mb"] / small["worker_mb"]
        for figure, value in found.items():
            figures[figure]["perdure"].append(value)
    return figures


def _table_run(rig: Rig, load: Load, *, kill: bool) -> Row:
    table = "text\n" + "".join(f'"{message(number)}"\n' for number in load.numbers)
    with rig.trial() as trial:
        perdure = Perdure(trial, "--no-worker")
        workers = perdure.add_workers(2, worker_runs=1)
        _warm_up_both(perdure)
        rig.script(0)
        stored_before, found = _stored_bytes(trial), {}
        with trial.metered() as used:
            upload = perdure.call("POST", "/files", files={"file": ("messages.csv", table.encode())})
            perdure.begin(load, {"rows": upload["id"]})
            trial.wait("asked", 1)
            with trial.metered() as once_begun:
                if kill:
                    trial.wait("answered", load.count * 9 // 10)
                    found["takeover_seconds"] = _take_over(trial, workers)
                trial.wait("answered", load.count)
                perdure.finish(load)
        return found | {
            "items": load.count,
            "items_per_second": load.count / used["seconds"],
            "cpu_ms_per_item": 1000 * used["cpu"] / load.count,
            "cpu_ms_per_item_once_begun": 1000 * once_begun["cpu"] / load.count,
            "postgres_ms_per_item": 1000 * used["postgres_cpu"] / load.count,
            "worker_mb": max(worker.peak_mb for worker in workers.values()),
            "server_mb": perdure.process.peak_mb,
            "bytes_per_item": (_stored_bytes(trial) - stored_before) / load.count,
        }


def _warm_up_both(perdure: Perdure) -> None:
    """Each worker has room for one run, so each takes one of these."""
    perdure.trial.rig.script(0.3)
    loads = [dataclasses.replace(WARM_UP, name=f"warm-up-{number}") for number in range(2)]
    for load in loads:
        perdure.begin(load)
    for load in loads:
        perdure.finish(load)


def _stored_bytes(trial: Trial) -> int:
    """Tables and indexes as they lie on disk, with their dead rows."""
    return trial.sql("SELECT pg_database_size(current_database())")[0][0]


def _take_over(trial: Trial, workers: dict[int, Process]) -> float:
    ((holder,),) = trial.sql("SELECT worker_id FROM procrastinate_jobs WHERE status = 'doing'")
    killed_at = time.monotonic()
    workers[holder].kill()
    time.sleep(0.3)  # its last requests may still lie in the model server's sockets
    trial.wait("asked", trial.rig.count("asked") + 1)
    return time.monotonic() - killed_at


def start(rig: Rig, plan: Plan) -> Figures:
    """From `perdure run` to its first call, with a private database that is made, and is either up or stopped."""
    job_file, figures = rig.folder / "job.yaml", new_figures()
    job_file.write_text(json.dumps(Load("start", 3).job()))

    def first_call() -> float:
        rig.script(0)
        began = time.monotonic()
        command = rig.spawn([PERDURE, "run", str(job_file), "--fresh"], home=rig.home)
        try:
            until(lambda: command.popen.poll() is not None)
            command.check()
        finally:
            command.kill()
        return rig.calls()["asked"][0][1] - began

    first_call()  # makes the tables
    for _ in range(plan.rounds):
        figures["first_call_seconds"]["perdure"].append(first_call())
        stop_postgres(rig.home)
        figures["first_call_seconds_database_stopped"]["perdure"].append(first_call())
    return figures


def tokens(rig: Rig, _plan: Plan) -> Figures:
    """What Perdure's messages have beyond the loop's, by its own estimate of tokens. Both also send a schema."""
    with warmed_up(rig, "perdure") as perdure:
        timed(perdure, Load("tokens", 2))
    first, second = (sample["messages"] for sample in rig.calls()["samples"])
    text = message(number_in(json.dumps(first).encode()))
    whole, other = ("\n".join(each["content"] for each in messages) for messages in (first, second))
    differs_at = next(at for at, (a, b) in enumerate(zip(whole, other, strict=False)) if a != b)
    shared = min(differs_at, whole.index(text))
    return {
        "added_tokens": {"perdure": [weigh_messages(first) - weigh_messages(plain_prompt(text))]},
        "added_tokens_after_shared_part": {"perdure": [weigh(whole[shared:]) - weigh(text)]},
    }
