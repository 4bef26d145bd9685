"""The largest batch that a provider takes."""

import csv
import io

from .contenders import Perdure
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .workload import Load, message

SIGNATURE = " Sent from the front desk of a fictional shop." * 22  # so that the batch's file is near its limit too


def batch(rig: Rig, plan: Plan) -> Figures:
    """50,000 rows of 1 kB with `tier: batch`, in one `perdure serve`."""
    figures, load, table = new_figures(), Load("batch", plan.scaled(50_000)), io.StringIO()
    csv.writer(table).writerows([["text"], *([message(number) + SIGNATURE] for number in load.numbers)])
    with rig.trial() as trial:
        perdure = Perdure(trial, batch_poll_seconds=max(120 * plan.scale, 1))  # a run gathers for five of these
        rig.script(0)
        with trial.metered() as used:
            upload = perdure.call("POST", "/files", files={"file": ("messages.csv", table.getvalue().encode())})
            perdure.run_through(load.job({"rows": upload["id"]}) | {"tier": "batch"})
        perdure.finish(load)
        requests, size = max(rig.calls()["batches"])
        found = {
            "batch_mb": perdure.process.peak_mb,
            "batch_cpu_ms_per_item": 1000 * used["cpu"] / load.count,
            "batch_calls_per_item": rig.count("asked") / load.count,
            "largest_batch_requests": requests,
            "largest_batch_file_mb": size / 1e6,
        }
    for figure, value in found.items():
        figures[figure]["perdure"].append(value)
    return figures
