"""What the graph saves, and what it is handed.

The checkpoint is a small record of the way that the run took. No node decides from it: the tables are the truth.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from ..core.durable.active import ActiveRun
from ..core.durable.window import Window
from ..core.runs.snapshot import Snapshot
from ..core.spec.jsons import Row

STATE_VERSION = 1
STEPS_SAVED = 50  # or the checkpoints of a long plan would grow by its square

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


@dataclass
class Drive:
    """What the nodes share while a worker takes the graph to its next rest."""

    run: ActiveRun
    window: Window
    idle: bool = False  # execute found nothing that can be done until somebody acts
    looked: int = 0  # execute has made every move that the snapshot with this stamp allowed
    _done: set[object] = field(default_factory=set)

    async def once(self, chore: Callable[[ActiveRun], Awaitable[object]]) -> None:
        if chore not in self._done:
            await chore(self.run)
            self._done.add(chore)


def plan_state(snapshot: Snapshot) -> RunState:
    run = snapshot.run
    return {"brief": run.brief and run.brief.written(), "plan": run.plan, "plan_version": run.plan_version}


def progress_state(run: ActiveRun) -> RunState:
    begun = [step for step in run.snapshot.top if step.state != "pending"][-STEPS_SAVED:]
    steps = {step.id: {"status": step.status, **step.counts} for step in begun}
    usage = run.meter.usage.model_dump(exclude={"by_model"})
    return {"steps": steps, "decisions": run.snapshot.noted("decision")[-20:], "usage": usage}
