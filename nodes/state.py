"""What the graph saves, and what it is handed.

The checkpoint is a small record of the way that the run took. No node decides from it: the tables are the truth.
"""

from dataclasses import dataclass
from typing import Literal, TypedDict

from ..core.durable.active import ActiveRun
from ..core.durable.window import Window
from ..core.runs.snapshot import Snapshot
from ..core.spec.jsons import Row

STATE_VERSION = 1

Next = Literal["plan", "execute", "reflect", "replan", "wait", "finish"]


class RunState(TypedDict, total=False):
    version: int
    goal: str
    brief: Row | None
    plan: Row | None
    plan_version: int
    steps: dict[str, Row]
    decisions: list[str]
    usage: Row
    stop: Row | None
    next: Next


@dataclass(frozen=True)
class Drive:
    run: ActiveRun
    window: Window


def plan_state(snapshot: Snapshot) -> RunState:
    run = snapshot.run
    return {"brief": run.brief and run.brief.written(), "plan": run.plan, "plan_version": run.plan_version}


def progress_state(run: ActiveRun) -> RunState:
    steps = {step.id: {"status": step.status, **step.counts} for step in run.snapshot.top if step.state != "pending"}
    return {"steps": steps, "decisions": run.snapshot.noted("decision")[-20:], "usage": run.meter.usage}
