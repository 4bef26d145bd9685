"""`subplan`: a supervisor expands a step into child steps, and later combines their summaries.

The children are steps of the run like any other. While they work, the supervisor's item waits and holds no slot.
"""

from dataclasses import replace

from ...core.context.folding import fold, stream
from ...core.context.prompts import prompt_for
from ...core.context.summaries import share_of, summarise
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.meter import over_budget
from ...core.runs import revisions
from ...core.runs.snapshot import load_snapshot
from ...core.spec.errors import Waiting
from ...core.spec.job import Plan
from ...core.spec.jsons import clip
from ...core.store import items, steps
from ...core.store.database import Connection
from ...core.store.records import StepRecord
from ...nodes.planning import plan_format

_EXPAND = (
    "You are a supervisor. Do not do the task: split it into a few child steps, which others will run, side by side "
    "where they do not depend on each other. They see nothing of this text but what you write into their actions. "
    "You will get their results and combine them, so add no step for that. But of a child with for_each you see only "
    "counts and samples: if you need more, follow it with a reduce or a query.{item}"
)
_ITEM = " Each child without for_each is shown the material below, and can name it as `item`."
_COMBINE = "You are a supervisor. The material is the results of the child steps that you planned. Answer from them."


async def subplan(attempt: Attempt) -> Outcome:
    prompt, room = await prompt_for(attempt), await attempt.room()
    rules = attempt.run.snapshot.rules(attempt.run.services.toolbox, attempt.step.record)
    messages = replace(prompt, material=clip(prompt.material, room // 2)).messages(
        role=_EXPAND.format(item=_ITEM if attempt.has_item else ""),
        answer=plan_format.manual(rules) + plan_format.ANSWER_WITH_STEPS,
        more=plan_format.describe_sources(rules, room // 2),
    )
    plan = await attempt.answer(
        "subplan", messages, plan_format.PLAN, check=lambda answer: plan_format.read_plan(answer, rules)
    )
    children = await _children(attempt, plan)
    summaries = [await summarise(attempt.run, child, share_of(3 * room, len(children))) for child in children]
    prompt = replace(prompt, task=f"{_COMBINE}\n\n{prompt.task}", label="results")
    return Outcome(await fold(attempt, prompt, stream(summaries), attempt.shape))


async def _children(attempt: Attempt, plan: Plan) -> list[StepRecord]:
    """This attempt's children once they have all ended. Until then it raises Waiting."""
    run, item, parent = attempt.run, attempt.item, attempt.step.record
    token, run_id = f"{item.round}:{item.attempt}", run.record.id
    path = f"{parent.id}[{item.key}]" if parent.spec.for_each else parent.id

    async def find_or_add(conn: Connection) -> list[StepRecord] | None:
        if not await items.is_current(conn, run_id, item):
            return None
        snapshot = await load_snapshot(conn, run_id)
        children = snapshot.children(parent, item.position)
        if not children or children[0].parent_attempt != token:
            earlier = snapshot.descendants(parent, [item.position])
            if len(snapshot.steps) - len(earlier) + len(plan.steps) > (run.meter.budget.max_steps or 0):
                run.halt(over_budget("max_steps", run.meter.budget))
            await revisions.remove_steps(conn, run_id, earlier)
            for position, step in enumerate(plan.steps):
                # A child's failure is for its supervisor to judge.
                spec = step.model_copy(
                    update={"on_failure": "continue", "reflect_after": False, "model": parent.spec.model}
                )
                origin = (parent.id, item.position, token)
                await steps.add(
                    conn, run_id, f"{path}/{step.id}", position, spec, reuse=item.reuse, trusted=False, parent=origin
                )
        elif all(child.settled for child in children):
            return children
        await items.hold(conn, run_id, item)
        return None

    children = await run.lease.write("children", find_or_add)
    if children is None:
        run.changed.set()
        raise Waiting
    return children
