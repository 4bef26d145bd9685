"""A database in another zone. What counts there is how many round trips follow one another."""

import sys
import time
from collections.abc import Callable

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from .contenders import Perdure
from .growth import job_of, reading
from .plan import Figures, Plan, new_figures
from .rig import Rig
from .workload import action_step

ROUND_TRIP = 0.02


def far(rig: Rig, plan: Plan) -> Figures:
    """Wall time with 20 ms to the database and back: 200 actions beside 200 calls, and deciding 100 approvals."""
    figures, count, act = new_figures(), plan.scaled(200), action_step(rig.receiver_url)
    with rig.trial() as trial:
        server = conninfo_to_dict(trial.url)
        address = str(server["host"]), str(server.get("port", 5432))
        relay = trial.spawn(sys.executable, "-m", f"{__package__}.slow_relay", *address, str(ROUND_TRIP / 2))
        url = make_conninfo(trial.url, host="127.0.0.1", port=relay.logged("listening")["port"])
        perdure = Perdure(trial, database_url=url)
        unasked = {"http_request": {"approval": "never"}}
        perdure.run_through(job_of("warm-up", 32, reading(), act, tools=unasked))
        for number in range(plan.rounds):
            calls = _seconds(perdure.run_through, job_of(f"calls-{number}", count, reading()))
            actions = _seconds(perdure.run_through, job_of(f"actions-{number}", count, act, tools=unasked))
            found = {"far_calls_seconds": calls, "far_actions_seconds": actions}
            found["far_actions_over_calls"] = actions / calls
            found |= _approvals(perdure, f"approvals-{number}", plan.scaled(100))
            for figure, value in found.items():
                figures[figure]["perdure"].append(value)
    return figures


def _approvals(perdure: Perdure, name: str, count: int) -> dict[str, float]:
    step, tools = action_step(perdure.trial.rig.receiver_url), {"http_request": {"approval": "always"}}
    asking = _seconds(perdure.run_through, job_of(name, count, step, tools=tools), "waiting")
    ids = [each["id"] for each in perdure.call("GET", f"/runs/{name}/approvals", params={"limit": 1000})["data"]]
    deciding = _seconds(perdure.call, "POST", f"/runs/{name}/approvals", json={"ids": ids, "decision": "approve"})
    perdure.expect(name, "succeeded")
    return {"far_asking_seconds": asking, "far_deciding_seconds": deciding}


def _seconds(work: Callable[..., object], *args: object, **named: object) -> float:
    began = time.monotonic()
    work(*args, **named)
    return time.monotonic() - began
