"""What a step's model sees of an item, and what no model of a run may see."""

from dataclasses import dataclass

from ..spec import references
from ..spec.errors import WrittenFailure
from ..spec.expressions import bare
from ..spec.hidden_columns import HiddenColumns
from ..spec.jinja import without_cause
from ..spec.job import Step
from ..store.records import StepRecord
from .snapshot import Snapshot

# The errors of an action on rows that quote none of their values.
WITHOUT_VALUES = ("approval_expired", "connection_not_allowed", "missing_key", "rows_changed", "unknown_source")


@dataclass(frozen=True)
class Sight:
    """Without a `show`, a step sees the result of the step before it, and whatever that step was shown."""

    chain: list[StepRecord]  # the steps that the item has come through, nearest first
    results: int  # it sees the results of this many of them
    picker: Step | None = None  # and then what this step's `show` picks
    sees_input: bool = False  # or the whole row or file
    is_released: bool = False  # as work that was stored by an earlier release was shown it

    @property
    def is_only_result(self) -> bool:
        return self.results == 1 and not (self.picker or self.sees_input)


def _with_item(snapshot: Snapshot, step: StepRecord) -> list[StepRecord]:
    """The step, and the supervisors whose item it shares."""
    if step.spec.has_items or step.parent is None:
        return [step]
    return [step, *_with_item(snapshot, snapshot.steps[step.parent])]


def holder_of(snapshot: Snapshot, step: StepRecord) -> StepRecord:
    """The step whose `for_each` gives this one its item."""
    return _with_item(snapshot, step)[-1]


def chain_of(snapshot: Snapshot, step: StepRecord) -> list[StepRecord]:
    return snapshot.upstream(holder_of(snapshot, step))


def sight_of(snapshot: Snapshot, step: StepRecord) -> Sight:
    chain = chain_of(snapshot, step)
    for sharing in _with_item(snapshot, step):
        if sharing.spec.show:
            return Sight(chain, 0, sharing.spec)
    for results, earlier in enumerate(chain, 1):
        if earlier.spec.show:
            return Sight(chain, results, earlier.spec)
        # A tool may be there to shorten or redact, so only a step that must quote looks past it.
        if earlier.spec.for_each is None or not (earlier.spec.asks_model or step.spec.quotes):
            return Sight(chain, results)
    return Sight(chain, len(chain), sees_input=True)


def released_sight(step: Step, sight: Sight) -> Sight:
    return Sight(sight.chain, 1, sees_input=step.quotes, is_released=True)


def is_written_by_model(snapshot: Snapshot, step: StepRecord) -> bool:
    steps = {name: each.spec for name, each in snapshot.visible(step).items()}
    return references.is_written_by_model(step.spec, steps, snapshot.run.profile)


def hidden_in(snapshot: Snapshot) -> HiddenColumns:
    """Nothing is hidden in a plan that is all a model's: that model has seen the inputs."""
    given = snapshot.run.job.plan
    steps = {step.id: step for step in given.steps} if given else {}
    replaced = [steps[step.id] for step in snapshot.top if step.id in steps and not step.trusted]
    if given or any(step.trusted for step in snapshot.top):
        steps |= {step.id: step.spec for step in snapshot.top}
    return HiddenColumns(steps, snapshot.run.profile, replaced)


def as_if_on_top(snapshot: Snapshot, child: Step, supervisor: StepRecord) -> Step:
    """A subplan's step, with the source and the `show` of the item that it shares."""
    if child.has_items:
        return child
    sharing = [each.spec for each in _with_item(snapshot, supervisor)]
    shown = next((each.show for each in [child, *sharing] if each.show), [])
    is_shown = child.asks_model or child.judge
    return child.model_copy(update={"for_each": sharing[-1].for_each, "show": shown if is_shown else []})


def hidden_around(snapshot: Snapshot, step: StepRecord) -> HiddenColumns:
    """Also knows the steps of the subplans that this one is in."""
    if step.parent is None:
        return hidden_in(snapshot)
    supervisor = snapshot.steps[step.parent]
    siblings = snapshot.children(supervisor, step.parent_position or 0)
    return hidden_around(snapshot, supervisor).beside(
        as_if_on_top(snapshot, each.spec, supervisor) for each in siblings
    )


def held_by(snapshot: Snapshot, step: StepRecord) -> set[str]:
    """The hidden columns whose values may be in the step's results, errors or files."""
    if step.spec.asks_model:
        return set()
    return hidden_around(snapshot, step).held_by(_on_top(snapshot, step))


def is_disguised_in(snapshot: Snapshot, step: StepRecord) -> bool:
    """Whether taking columns out of the step's results by name may leave hidden values there."""
    return hidden_around(snapshot, step).is_disguised_in(_on_top(snapshot, step))


def tested_by(snapshot: Snapshot, step: StepRecord) -> set[str]:
    """The hidden columns whose values may be in the error of one of the step's expressions, or of its database."""
    return hidden_around(snapshot, step).tested_by(_on_top(snapshot, step))


def safe_columns(snapshot: Snapshot, step: StepRecord) -> set[str] | None:
    """Of the rows that the step's items came from, if any other may be a hidden column under a new name."""
    return hidden_around(snapshot, step).safe_columns(_on_top(snapshot, step))


def _on_top(snapshot: Snapshot, step: StepRecord) -> Step:
    return step.spec if step.parent is None else as_if_on_top(snapshot, step.spec, snapshot.steps[step.parent])


def error_as_told(snapshot: Snapshot, step: StepRecord, error: WrittenFailure) -> str:
    """For a model. A tool's message may repeat a hidden column's value, and so may an expression's."""
    if held_by(snapshot, step):
        return error["code"]
    if tested_by(snapshot, step):
        is_of_database = step.spec.tool == "write_rows" and error["code"] not in (*WITHOUT_VALUES, "expression")
        return error["code"] if is_of_database or error["code"] == "not_a_list" else without_cause(error["message"])
    return error["message"]


def hidden_behind(snapshot: Snapshot, step: StepRecord) -> set[str] | None:
    """The hidden columns of the step's rows. None if a tool made the rows, and such values may be under any name."""
    first = snapshot.first_of_chain(step).spec
    hidden = hidden_in(snapshot)
    name = bare(first.for_each or "")
    if name in snapshot.run.profile:
        return hidden.by_input.get(name, set())
    return None if hidden.passed_to(first) else set()
