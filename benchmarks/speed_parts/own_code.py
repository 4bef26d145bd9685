"""A user's own agent beside stock LangGraph, and items that wait for the world."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Iterator

from .contenders import Peer, Perdure, perdure_warmed_up
from .plan import Figures, Plan, new_figures
from .rig import Rig, Trial
from .workload import AGENT_TURNS, WARM_UP, Load

_TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('perdure', 'public')"


class PerdureAgent(Perdure):
    def __init__(self, trial: Trial) -> None:
        super().__init__(trial, tools=f"{__package__}.agent")
        self.asked_about = 0

    def begin(self, load: Load, source: None = None) -> None:
        step = {"id": "help", "action": "See to it.", "for_each": "messages", "strategy": "code", "code": "agent"}
        step |= {"args": {"messages": ["{{ item }}"]}, "tools": ["look_up", "send_voucher"]}
        grants = {"look_up": {}, "send_voucher": {"approval": "unattended"}}
        self.call("POST", "/runs", json=load.job() | {"plan": {"steps": [step]}, "tools": grants})

    def finish(self, load: Load) -> None:
        """Where an action's outcome is unknown, looks at the receiver and answers, as a person would."""
        while self.at_rest(load.name)["status"] == "waiting":
            received = {number for number, _ in self.trial.rig.calls()["acted"]}
            for doubt in self.call("GET", f"/runs/{load.name}/approvals", params={"status": "pending"})["data"]:
                decision = "done" if doubt["request"]["args"]["order"] in received else "redo"
                self.call("POST", f"/runs/{load.name}/approvals/{doubt['id']}", json={"decision": decision})
                self.asked_about += 1
        super().finish(load)


class StockAgent(Peer):
    asked_about = 0

    def __init__(self, trial: Trial) -> None:
        self.trial, self.process = trial, trial.spawn(sys.executable, "-m", f"{__package__}.agent", trial.url)


AGENTS = {"perdure": PerdureAgent, "langgraph": StockAgent}


@contextlib.contextmanager
def _warmed_up(rig: Rig, name: str) -> Iterator[PerdureAgent | StockAgent]:
    with rig.trial("migrated" if name == "perdure" else "template0") as trial:
        contender = AGENTS[name](trial)
        rig.script(0)
        contender.begin(WARM_UP)
        contender.finish(WARM_UP)
        yield contender


def _bytes_stored(trial: Trial) -> int:
    """With indexes, and without dead rows."""
    ((tables,),) = trial.sql(f"SELECT string_agg(oid::regclass::text, ', ') {_TABLES}")
    trial.sql(f"VACUUM FULL {tables}")
    return int(trial.sql(f"SELECT sum(pg_total_relation_size(oid)) {_TABLES}")[0][0])


def agent(rig: Rig, plan: Plan) -> Figures:
    """One tool-using agent in Perdure and with LangGraph's checkpointer: CPU and bytes stored."""
    count, figures = plan.scaled(200, at_least=64), new_figures()
    for name in (name for name in plan.turns() if name in AGENTS):
        with _warmed_up(rig, name) as contender:
            trial, load = contender.trial, Load("whole", count)
            before = _bytes_stored(trial)
            rig.script(0)
            with trial.metered() as used:
                contender.begin(load)
                trial.wait("answered", AGENT_TURNS * count)
                contender.finish(load)
            figures["agent_cpu_ms_per_item"][name].append(1000 * used["cpu"] / count)
            figures["agent_postgres_ms_per_item"][name].append(1000 * used["postgres_cpu"] / count)
            figures["agent_bytes_per_item"][name].append((_bytes_stored(trial) - before) / count)
    if len(costs := figures["agent_cpu_ms_per_item"]) == len(AGENTS):
        figures["agent_cpu_over_langgraph"]["perdure"] = [
            own / stock for own, stock in zip(costs["perdure"], costs["langgraph"], strict=True)
        ]
    return figures


def killed(rig: Rig, plan: Plan) -> Figures:
    """What that agent repeats after kill -9 at half-way."""
    load, figures = Load("killed", plan.scaled(200, at_least=64), 32, 2), new_figures()
    for name in (name for name in plan.turns() if name in AGENTS):
        with _warmed_up(rig, name) as victim:
            for figure, value in _killed_half_way(victim, name, load).items():
                figures[figure][name].append(value)
    return figures


def _killed_half_way(victim: PerdureAgent | StockAgent, name: str, load: Load) -> dict[str, float]:
    trial, rig, needed = victim.trial, victim.trial.rig, AGENT_TURNS * load.count
    rig.script(load.typical_latency)
    victim.begin(load)
    trial.wait("answered", needed // 2)
    victim.process.kill()
    killed_at = time.monotonic()
    if rig.count("answered") >= needed:
        raise RuntimeError(f"{name} had finished before it was killed.")
    successor = AGENTS[name](trial)
    successor.begin(load)
    successor.finish(load)
    calls = rig.calls()
    asked, acted = (Counter(number for number, _ in calls[event]) for event in ("asked", "acted"))
    if acted.keys() != set(load.numbers):
        raise RuntimeError(f"{name} sent vouchers for {len(acted)} of {load.count} orders.")
    left = "item_states" if name == "perdure" else "public.checkpoints WHERE starts_with(thread_id, 'killed')"
    return {
        "agent_finished_calls_paid_again": sum(asked[n] > 1 for n, at in calls["answered"] if at < killed_at),
        "agent_all_calls_paid_again": asked.total() - needed,
        "agent_actions_repeated": acted.total() - load.count,
        "agent_actions_asked_about": successor.asked_about,
        "agent_checkpoints_left": trial.sql(f"SELECT count(*) FROM {left}")[0][0],
    }


def waiting(rig: Rig, plan: Plan) -> Figures:
    """What items cost that wait for a signal: at rest, after a restart, and when it comes."""
    load, figures = Load("waiting", plan.scaled(10_000, at_least=20)), new_figures()
    step = {"id": "paid", "action": "Wait for it.", "for_each": "messages", "strategy": "tool", "tool": "wait"}
    step["args"] = {"signal": "paid", "timeout_seconds": 7 * 86_400}

    def at_rest(figure: str) -> None:
        with trial.metered() as used:
            time.sleep(max(10 * plan.scale, 1))
        figures[figure]["perdure"].append(100 * used["cpu"] / used["seconds"])

    def signal(status: str, **to: str) -> None:
        perdure.call("POST", f"/runs/{load.name}/signals", json={"name": "paid"} | to)
        perdure.expect(load.name, status)

    for _ in range(plan.rounds):
        with perdure_warmed_up(rig) as perdure:
            trial = perdure.trial
            at_rest("no_waiting_cpu_percent")
            with trial.metered() as parking:
                perdure.run_through(load.job() | {"plan": {"steps": [step]}}, "waiting")
            perdure.process.kill()
            perdure = Perdure(trial)
            at_rest("waiting_cpu_percent")
            signal("waiting", key="1")  # the new process's first run
            with trial.metered() as ten:
                for key in range(2, 12):
                    signal("waiting", key=str(key))
            with trial.metered() as waking:
                signal("succeeded")
            perdure.finish(load)
        figures["one_signal_cpu_ms"]["perdure"].append(1000 * ten["cpu"] / 10)
        figures["wait_cpu_ms_per_item"]["perdure"].append(1000 * (parking["cpu"] + waking["cpu"]) / load.count)
    return figures
