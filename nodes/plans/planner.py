"""Writing the first plan."""

from ...core.context.prompts import GUARD, tagged
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.models.requests import system, user
from ...core.runs import memory
from ...core.runs.rules import rules_of
from ...core.spec import references
from ...core.spec.errors import Failure
from ...core.spec.job import Plan
from ...core.spec.jsons import Row, show
from ...core.spec.shapes import Shape, listing, record, text
from ...core.spec.validation import Rules
from . import openings, plan_format
from .overview import describe_job, describe_memories

TRIES = 4

_PLAN = """You plan a job that an engine will run unattended, on inputs of any size. Use as few steps as the job \
needs, usually 3 to 15 and of about even size; a simple job takes 2. A step may use only the inputs, the tools below \
and what earlier steps made. End by saving the deliverable with write_table, write_file or write_chart.

{manual}

Answer in JSON: {{"steps": [...], "result": optionally the id of the step without for_each whose output best answers \
the goal}}. Leave out options that you do not need. If these inputs and tools cannot reach the goal, answer \
{{"steps": [], "impossible": what is missing}}."""
_SECOND_PASS = """Below is a plan whose steps run side by side unless one waits for another. A step sees only the \
results of the steps that it waits for. Find each step that needs another's result, or a file that it saves, and does \
not wait for it.

Answer in JSON: {"missing": [{"step": its id, "needs": the other's id}]}. Usually the list is empty."""
_MISSING = Shape(record({"missing": listing(record({"step": text(), "needs": text()}))}))


async def write_plan(run: ActiveRun) -> tuple[Plan, list[Row]]:
    """The plan, and the memories that the planner was shown."""
    caller = await Caller.for_node(run, "plan", "plan")
    rules, room = rules_of(run.services, run.record), await caller.room()
    recalled = await caller.choose("memories", lambda: run.lease.read(memory.recall, run.record))
    if run.record.brief and run.record.brief.plan:
        return run.record.brief.plan, recalled
    sources = [plan_format.describe_sources(rules, room // 2), *await openings.of_inputs(run, room // 8)]
    sources += await openings.of_connections(caller, room // 8)
    messages = [
        system(_PLAN.format(manual=plan_format.manual(rules)), GUARD),
        user(
            describe_job(run.snapshot, room),
            tagged("\n".join(sources), "inputs"),
            describe_memories(recalled, room),
        ),
    ]

    def read(answer: Row) -> Plan:
        return plan_format.read_plan(answer, rules)

    plan = await caller.answer("plan", messages, plan_format.plan_shape(rules, room), tries=TRIES, check=read)
    return await _with_missing_dependencies(caller, plan, rules), recalled


async def _with_missing_dependencies(caller: Caller, plan: Plan, rules: Rules) -> Plan:
    ids = [step.id for step in plan.steps]
    if all(set(ids[:index]) <= set(references.needs(step, ids)) for index, step in enumerate(plan.steps)):
        return plan  # every step waits for all before it already
    shown = "\n".join(
        show(step.model_dump(include={"id", "action", "for_each", "over", "tool", "args"}, exclude_defaults=True))
        + f" waits for: {', '.join(references.needs(step, ids)) or 'nothing'}"
        for step in plan.steps
    )

    def add(answer: Row) -> Plan:
        needed = {name: [pair["needs"] for pair in answer["missing"] if pair["step"] == name] for name in ids}
        steps = [
            s.model_copy(update={"depends_on": list(dict.fromkeys(s.depends_on + needed[s.id]))}) for s in plan.steps
        ]
        return plan_format.checked(steps, plan.result, rules)

    try:
        return await caller.answer("dependencies", [system(_SECOND_PASS), user(shown)], _MISSING, tries=2, check=add)
    except Failure:
        return plan  # it was valid without the second opinion
