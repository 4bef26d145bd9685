"""A model's answer to a replan: some new, changed and removed steps, which are checked and merged into the plan."""

from dataclasses import dataclass

from ...core.edits import staleness
from ...core.runs.sight import hidden_in
from ...core.runs.snapshot import Snapshot
from ...core.spec import references
from ...core.spec.errors import Failure
from ...core.spec.hidden_columns import HiddenColumns
from ...core.spec.job import Plan, Step
from ...core.spec.jsons import Row, clip, show
from ...core.spec.shapes import Lenient, listing, text
from ...core.spec.validation import Rules
from ...core.store.records import ReplanRequest
from ...core.tools.artifacts import WRITES
from . import plan_format
from .step_schema import with_steps


@dataclass(frozen=True)
class ReworkedPlan:
    plan: Plan
    reason: str
    redo: list[str]


def patch_shape(rules: Rules, snapshot: Snapshot, room: int) -> Lenient:
    properties = {"reason": text(), "steps": {}, "remove": listing(text()), "redo": listing(text())}
    properties["impossible"] = text()
    answer = {"type": "object", "properties": properties, "required": ["reason", "steps", "remove"]}
    return Lenient(with_steps(answer, rules, plan_format.manual(rules), room, [step.id for step in snapshot.top]))


def read_patch(answer: Row, snapshot: Snapshot, rules: Rules, note: ReplanRequest) -> ReworkedPlan:
    """A `Failure` tells the model what to mend."""
    hidden, by_person = hidden_in(snapshot), note.asked_by == "person"
    changed = {step.id: hidden.kept_from(step) for step in plan_format.read_steps(answer, snapshot.plan)}
    removed, redo = ([show(name) for name in answer.get(key) or []] for key in ("remove", "redo"))
    if not changed and not removed:
        plan_format.heed_impossible(answer)
    try:
        merged = _merged(snapshot, changed, removed)
    except Failure as bad_expression:
        raise plan_format.invalid(bad_expression) from None
    plan = plan_format.checked(merged, snapshot.plan.result if snapshot.plan.result not in removed else None, rules)
    # A person may release a column, by naming it in their instruction.
    named = references.tables_named(note.text, set[str]().union(*hidden.by_input.values())) if by_person else []
    plan_format.refuse_exposure(plan.steps, hidden, named)
    kept = {step.id: step for step in plan.steps}
    touched = [step.id for step in snapshot.top if step.settled and kept.get(step.id) != step.spec]
    if touched and not by_person:
        raise plan_format.invalid(f"Finished steps must stay as they are: {', '.join(touched)}. Add new ones instead.")
    if plan == snapshot.plan and not by_person:
        raise plan_format.invalid("That changes nothing. Change the plan, or say why the goal is impossible.")
    redo += [step.id for step in snapshot.top if step.id in kept and kept[step.id].fields != step.spec.fields]
    redo = touched + redo if by_person else []
    redo += _left_holding(snapshot, rules, hidden, [step for step in plan.steps if step.id not in redo], plan)
    return ReworkedPlan(plan, clip(show(answer.get("reason") or note.text), 500), redo)


def _left_holding(
    snapshot: Snapshot, rules: Rules, hidden: HiddenColumns, repairs: list[Step], plan: Plan
) -> list[str]:
    """The steps whose kept results may hold a hidden column that nothing in the new plan would tell of.

    They must be redone, or models would be shown those results. A step that may have acted is refused instead.
    """
    after, found = hidden.beside(plan.steps), []
    for step in repairs:
        old = snapshot.steps.get(step.id)
        if old is None or old.spec == step or not old.count("succeeded"):
            continue
        is_redone = staleness.is_reshaped(old.spec, step) or staleness.lists_otherwise(old.spec, step)
        if is_redone or not (dropped := hidden.held_by(old.spec) - after.held_by(step)):
            continue
        tools = [rules.toolbox.tools.get(name) for name in old.spec.tool_names]
        if old.spec.code or any(tool and tool.acts(old.spec.args) for tool in tools):
            raise plan_format.invalid(
                f"The step '{step.id}' has finished items whose results may hold the column '{min(dropped)}', which "
                "this job keeps from models. The changed step must still use that column."
            )
        found.append(step.id)
    return found


def _overwritten(snapshot: Snapshot, step: Step) -> list[str]:
    """The finished steps whose file a new step saves again. Unless it comes after them, that is a conflict."""
    name = step.args.get("name") if step.tool in WRITES and step.id not in snapshot.steps else None
    writers = [old.spec for old in snapshot.top if old.settled and old.spec.tool in WRITES]
    return [old.id for old in writers if name and old.args.get("name") == name and old.id not in step.depends_on]


def _merged(snapshot: Snapshot, changed: dict[str, Step], removed: list[str]) -> list[Step]:
    """The changed plan, each step after those that it needs. A model can lift no `confirm`, nor pick a model."""
    old = {step.id: step for step in snapshot.plan.steps}
    lost_a_gate = any(old[name].confirm and not snapshot.steps[name].settled for name in removed if name in old)
    for name, step in changed.items():
        confirm = step.confirm or (old[name].confirm if name in old else lost_a_gate)
        kept = {"confirm": confirm} | (old[name].payment if name in old else {})
        changed[name] = step.model_copy(update=kept | {"depends_on": step.depends_on + _overwritten(snapshot, step)})
    by_id = {name: step for name, step in (old | changed).items() if name in changed or name not in removed}
    ordered: dict[str, Step] = {}
    entered: set[str] = set()

    def place(name: str) -> None:
        if name not in entered:
            entered.add(name)
            for need in references.needs(by_id[name], list(by_id)):
                place(need)
            ordered[name] = by_id[name]

    for name in by_id:
        place(name)
    return list(ordered.values())
