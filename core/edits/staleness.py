"""What an edit redoes. Every kind of edit asks here, and `runs/restarts.py` passes the answer on to later steps.

| What has changed | What starts over |
|---|---|
| What a step asks, or its `basis` | All its items |
| Only how a step is run or paid for, or a grant of its tools | Its unfinished items |
| A row | That row's items, and the steps that read its input as a whole |
| The night | The steps with one item, and those whose tools read the outside world |

Starting over is not paying again: an item takes from the journal whatever it asks as before.
"""

from ..runs.snapshot import Snapshot
from ..services import Services
from ..spec import references
from ..spec.job import Step
from ..spec.jsons import digest
from ..store.records import RunRecord, StepRecord

# These decide how a step is run or paid for, and nothing of a result that it has.
_MANNER = {
    "batch", "confirm", "learn", "max_attempts", "max_calls", "max_turns", "on_failure", "reflect_after", "tier",
    "timeout_seconds",
}  # fmt: skip


def asks_otherwise(old: Step, new: Step) -> bool:
    return old.model_dump(exclude=_MANNER) != new.model_dump(exclude=_MANNER)


def lists_otherwise(old: Step, new: Step) -> bool:
    """Whether its items are other ones."""
    groups = (old.by, old.over) != (new.by, new.over) and (old.by or new.by)
    return old.for_each != new.for_each or bool(groups)


def is_reshaped(old: Step, new: Step) -> bool:
    """Whether earlier results cannot stand beside new ones."""

    def shape(step: Step) -> tuple[object, ...]:
        fields = step.fields and [(each.name, each.type, each.fields, step.wants_quote(each)) for each in step.fields]
        return step.over, fields, step.output_schema, step.tool, step.code

    return shape(old) != shape(new)


def reads_today(step: Step) -> bool:
    return any(path[0] == "today" for path in references.paths_read(step))


def basis_of(run: RunRecord, step: Step, services: Services) -> str:
    """A hash of what the step's results depend on, apart from the step itself and what it runs over."""
    strategy, parts = services.strategies[step.strategy], {}
    if strategy.calls_model or step.judge or step.code:
        parts["model"] = step.model or run.job.model
        parts["constraints"] = (run.brief or run.job).constraints
        if strategy.sees_plan or not step.has_items:
            parts["goal"] = run.job.goal
    if reads_today(step):
        parts["today"] = run.today
    own_code = [f"code {step.code}", *(f"tool {name}" for name in step.tool_names)]
    return digest(parts, [(run.code or {}).get(name) for name in own_code])


def reads_outside(step: Step, services: Services) -> bool:
    """Whether a tool may tell it something else tonight, although its row is the same."""
    tools = [tool for name in step.tool_names if (tool := services.toolbox.tools.get(name))]
    outside = [tool for tool in tools if tool.is_outside]
    return any(step.tool is None or not tool.acts(step.args) for tool in outside)


def readers_of(snapshot: Snapshot, name: str) -> list[StepRecord]:
    """The steps that read an input as a whole, or may."""

    def reads_it(step: Step) -> bool:
        whole = references.source_expressions(step.model_copy(update={"for_each": None}))
        named = name in [*whole, *references.reads_whole(step)] or references.tool_reads(step, name)
        return named or any(tool in references.READS_INPUTS for tool in step.tools)

    def is_open_ended(step: StepRecord) -> bool:
        return any(name in references.source_expressions(child.spec) for child in snapshot.descendants(step))

    return [step for step in snapshot.top if reads_it(step.spec) or is_open_ended(step)]
