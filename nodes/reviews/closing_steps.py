"""The last steps of a plan that cannot be undone, such as mailing the report. The final check comes before them."""

from ...core.durable.active import ActiveRun
from ...core.runs.snapshot import Snapshot
from ...core.spec.job import Step
from ...core.spec.jsons import Row, digest
from ...core.store.records import StepRecord

_MODELS_CHOICE = {"method": "POST"}  # arguments with which any tool acts that can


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
    """Each only acts, and only others like it come after it. None if there is nothing else to check."""
    acting = [step for step in snapshot.top if step.spec.tool and _acts(run, step.spec.tool, step.spec.args)]
    closing = _last_of(snapshot, acting)
    waiting = [step for step in snapshot.top if step not in closing and _may_wait(run, step.spec)]

    def would_be_held_up(step: StepRecord) -> bool:
        """One row's wait must not keep the other rows from acting."""
        return step.spec.has_items and any(
            other.spec.has_items or other.id not in snapshot.ancestors(step) for other in waiting
        )

    closing = _last_of(snapshot, [step for step in closing if not would_be_held_up(step)])
    return closing if len(closing) < len(snapshot.top) else []


def _acts(run: ActiveRun, name: str, args: Row) -> bool:
    tool = run.services.toolbox.tools.get(name)
    return tool is not None and tool.acts(args)


def _last_of(snapshot: Snapshot, steps: list[StepRecord]) -> list[StepRecord]:
    """Those on which none but others of them depend."""
    last = {step.id: step for step in steps}
    while early := [step for step in last.values() if any(each.id not in last for each in snapshot.dependants(step))]:
        for step in early:
            del last[step.id]
    return list(last.values())


def _may_wait(run: ActiveRun, step: Step) -> bool:
    """Whether it is planned to stop for a person, a signal or a time."""
    if step.on_failure == "ask" or step.code or "wait" in step.tool_names:
        return True
    grants = {name: grant for name, grant in run.record.job.tools.items() if name in step.tool_names}
    if step.tool:
        return any(grant.approval == "always" and _acts(run, name, step.args) for name, grant in grants.items())
    return any(grant.approval != "unattended" and _acts(run, name, _MODELS_CHOICE) for name, grant in grants.items())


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
