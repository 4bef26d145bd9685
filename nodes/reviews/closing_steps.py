"""The last steps of a plan that cannot be undone, such as mailing the report. The final check comes before them."""

from ...core.durable.active import ActiveRun
from ...core.runs.snapshot import Snapshot
from ...core.spec.jsons import digest
from ...core.store.records import StepRecord


def is_check_due(run: ActiveRun, snapshot: Snapshot) -> bool:
    """An edit or a fork that keeps a model's plan is spared it: the plan has been checked."""
    if snapshot.run.accepted or not run.model_name:
        return False
    if any(step.state == "rejected" or step.count("rejected") for step in snapshot.top):
        return False  # a person chose to fall short
    table = snapshot.run.brief and snapshot.run.brief.plan
    is_by_code = table and [step.id for step in table.steps] == [step.id for step in snapshot.top]
    return bool(snapshot.run.job.success_criteria) or (snapshot.run.plan_author == "model" and not is_by_code)


def closing_steps(run: ActiveRun, snapshot: Snapshot) -> list[StepRecord]:
    """Each makes one action, and only others like it come after it. None if there is nothing else to check."""
    closing: dict[str, StepRecord] = {}
    for step in reversed(snapshot.top):
        tool = run.services.toolbox.tools.get(step.spec.tool or "")
        acts = tool is not None and not step.spec.has_items and tool.acts(step.spec.args)
        if acts and all(later.id in closing for later in snapshot.dependants(step)):
            closing[step.id] = step
    return list(reversed(closing.values())) if len(closing) < len(snapshot.top) else []


def work_to_check(run: ActiveRun, snapshot: Snapshot) -> str:
    """A hash that changes whenever a step before them starts over."""
    closing = {step.id for step in closing_steps(run, snapshot)}
    return digest([(step.id, step.round) for step in snapshot.top if step.id not in closing])


def is_checked(run: ActiveRun, snapshot: Snapshot) -> bool:
    verdict = snapshot.run.final_check
    return verdict is not None and verdict["of"] == work_to_check(run, snapshot)


def held_for_check(run: ActiveRun, snapshot: Snapshot) -> list[StepRecord]:
    if not (snapshot.run.job.tools and is_check_due(run, snapshot)) or is_checked(run, snapshot):
        return []
    return [step for step in closing_steps(run, snapshot) if step.state == "pending"]
