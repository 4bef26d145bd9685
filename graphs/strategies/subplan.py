"""`subplan`: a supervisor expands a step into child steps, and later combines their summaries.

The children are steps of the run like any other. While they work, the supervisor's item waits and holds no slot.
"""

from dataclasses import replace

from ...core.context.fold_tree import fold, stream
from ...core.context.prompts import Prompt, prompt_for
from ...core.context.summaries import share_of, summarise
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.meter import over_budget
from ...core.runs import restarts
from ...core.runs.rules import rules_inside
from ...core.runs.sight import as_if_on_top, hidden_around
from ...core.runs.snapshot import load_snapshot
from ...core.spec.errors import Halted, Waiting
from ...core.spec.job import Plan
from ...core.spec.jsons import Row, clip, digest
from ...core.spec.states import Wait
from ...core.spec.strategies import Strategy
from ...core.store import items, redos, runs, steps
from ...core.store.database import Connection
from ...core.store.moves import wait_moves
from ...core.store.records import StepRecord, attempt_name
from ...nodes.plans import plan_format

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
    children = await attempt.run.lease.read(steps.children, attempt.run.record.id, *attempt.item.place)
    planned = bool(children) and children[0].parent_attempt == _token(attempt)
    if not (planned and all(child.settled for child in children)):
        children = await _children(attempt, None if planned else await _plan(attempt, prompt, room))
    summaries = [await summarise(attempt.run, child, share_of(3 * room, len(children))) for child in children]
    prompt = replace(prompt, task=f"{_COMBINE}\n\n{prompt.task}", label="results")
    return Outcome(await fold(attempt, prompt, stream(summaries), attempt.shape))


def _token(attempt: Attempt) -> str:
    return attempt_name(attempt.item.round, attempt.item.attempt)


async def _plan(attempt: Attempt, prompt: Prompt, room: int) -> Plan:
    rules = rules_inside(attempt.run.services, attempt.run.snapshot, attempt.step.record)
    snapshot, supervisor = attempt.run.snapshot, attempt.step.record
    hidden = hidden_around(snapshot, supervisor)
    messages = replace(prompt, material=clip(prompt.material, room // 2)).messages(
        role=_EXPAND.format(item=_ITEM if attempt.has_item else ""),
        answer=plan_format.manual(rules) + plan_format.ANSWER_WITH_STEPS,
        more=plan_format.describe_sources(rules, room // 2, hidden),
    )

    def read(answer: Row) -> Plan:
        plan = plan_format.read_plan(answer, rules)
        children = [hidden.kept_from(child) for child in plan.steps]
        plan_format.refuse_exposure([as_if_on_top(snapshot, child, supervisor) for child in children], hidden)
        return Plan(steps=children, result=plan.result)

    return await attempt.answer("subplan", messages, plan_format.plan_shape(rules, room), check=read)


async def _children(attempt: Attempt, plan: Plan | None) -> list[StepRecord]:
    """This attempt's children once they have all ended. Until then it raises Waiting. `plan` makes them."""
    run, item, parent = attempt.run, attempt.item, attempt.step.record
    token, run_id = _token(attempt), run.record.id
    # A step's id is part of several indexes, whose entries are shorter than a key may be.
    name = item.key if len(item.key.encode()) <= 500 else f"{item.key[:100]}~{digest(item.key)[:12]}"
    path = f"{parent.id}[{name}]" if parent.spec.for_each else parent.id

    async def find_or_add(conn: Connection) -> list[StepRecord] | None:
        if not await items.is_current(conn, run_id, item):
            return None
        children = await steps.children(conn, run_id, parent.id, item.position)
        if plan and not (children and children[0].parent_attempt == token):
            earlier = (await load_snapshot(conn, run_id)).descendants(parent, [item.position]) if children else []
            if (await runs.vitals(conn, run_id)).steps - len(earlier) + len(plan.steps) > (
                run.meter.budget.max_steps or 0
            ):
                run.signal.halt(over_budget("max_steps", run.meter.budget))
            await restarts.remove_steps(conn, run_id, earlier)
            for position, step in enumerate(plan.steps):
                # A child's failure is for its supervisor to judge.
                spec = step.model_copy(update={"on_failure": "continue", "reflect_after": False, **parent.spec.payment})
                origin = (parent.id, item.position, token)
                await steps.add(
                    conn, run_id, f"{path}/{step.id}", position, spec, reuse=item.reuse, trusted=False, parent=origin
                )
                if item.redone_in:
                    await redos.add_child(conn, run_id, f"{path}/{step.id}", item.redone_in)
        elif not children:
            raise Halted  # a person has removed them, and the item plans anew
        elif all(child.settled for child in children):
            return children
        await wait_moves.park(conn, run_id, item, Wait("children"))
        return None

    children = await run.lease.write("children", find_or_add)
    if children is None:
        run.signal.notify()
        raise Waiting
    return children


STRATEGY = Strategy(
    "subplan",
    subplan,
    "a supervisor splits it into child steps, with its `tools`, when it is reached. For a large, vague step.",
    takes=("tools",),
    nests=True,
)
