"""What a run's plan, or the subplan of one of its steps, may use."""

from ..services import Services
from ..spec.connections import usable_in
from ..spec.validation import Rules
from ..store.records import RunRecord, StepRecord
from .snapshot import Snapshot


def rules_of(services: Services, run: RunRecord) -> Rules:
    connections = usable_in(run.workspace, services.settings.connections)
    toolbox = services.toolbox.of_workspace(run.workspace)
    stored = tuple(step.get("expected_output") for step in run.plan["steps"]) if run.plan else ()
    return Rules(run.profile, toolbox, services.strategies, run.job.tools, connections, stored)


def rules_inside(services: Services, snapshot: Snapshot, step: StepRecord | None) -> Rules:
    if step is None:
        return rules_of(services, snapshot.run)
    around = rules_inside(services, snapshot, snapshot.steps.get(step.parent or ""))
    return around.for_children(step.spec, {name: need.spec for name, need in snapshot.outer(step).items()})
