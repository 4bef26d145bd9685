"""From a goal in words to a deliverable, criteria and constraints, asking the person if it is too vague to judge.

A goal that is one table gets its columns in the same call, and its plan from code.
"""

from dataclasses import dataclass
from typing import Any

from ...core.context.prompts import GUARD, tagged
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.durable.run_payer import gateway_for
from ...core.models.requests import system, user
from ...core.runs import memory
from ...core.runs.rules import rules_of
from ...core.runs.sight import hidden_in
from ...core.spec.errors import Failure
from ...core.spec.job import Brief, Plan
from ...core.spec.jsons import Row, clip
from ...core.spec.shapes import Shape, choice, listing, record, text
from ...core.spec.states import Stop
from ...core.spec.validation import Rules
from ...core.store import notes, runs
from ...core.store.database import Connection
from . import openings, plan_format, table_plan
from .overview import describe_job, describe_memories

QUESTIONS = 2

_BRIEF = Shape(
    record(
        {
            "deliverable": text(),
            "success_criteria": listing(text()),
            "constraints": listing(text()),
            "clear": {"type": "boolean"},
            "question": text(),
        }
    )
)
_PROMPT = """A person has given a goal and some inputs to an agent that will work unattended. Say what they are asking \
for, so that the work can be planned and later judged. Answer in JSON.

- `deliverable`: what they get at the end, in one sentence. A table or a report is a saved file.
- `success_criteria`: two to four things that can be checked on the finished result. Ask no more than the goal does.
- `constraints`: rules for the work that the goal itself states. Often there are none.
- `clear`: true if a sensible colleague would get on with it, choosing small details themselves. False only if you \
cannot tell what is wanted, so that any result could be the wrong one.
- `question`: if it is not clear, the one question that settles it; else ""."""
_OR_TABLE = f"""
- `form`: `table` if all that they want is one table with a row for every item of one input, each row filled from \
that item alone. `other` if the goal needs anything more: a report, totals, a ranking, a filter, a row for each of \
several things in an item, or a comparison between items. Then leave `columns` empty.
- {table_plan.COLUMNS}{table_plan.CHOICES}
- `format`: `xlsx`, unless they ask for CSV. For any other kind of file, `form` is `other`."""
_ONLY_TABLE = f"""A person wants a table with one row for each item of their input. Name its columns. Answer in JSON.

{table_plan.COLUMNS}

{table_plan.EXAMPLE}"""
_TABLES_ONLY = (
    "The model '{model}' plans only tables, so the goal was taken as one, with a row for each item and these columns: "
    "{columns}. For anything else, write a plan or name a stronger model."
)


class _BriefOrTable(Shape):
    def __init__(self, rules: Rules) -> None:
        table = table_plan.table_properties(rules.inputs, in_full=True)
        super().__init__(record(_BRIEF.schema["properties"] | {"form": choice("other", "table")} | table))

    def accept(self, value: object) -> Any:
        """What is said of a table matters only if the goal is one."""
        if isinstance(value, dict) and value.get("form") != "table":
            return _BRIEF.accept({name: value[name] for name in _BRIEF.schema["properties"] if name in value})
        return super().accept(value)


@dataclass(frozen=True)
class _Understanding:
    brief: Brief
    question: str | None = None


async def plans_only_tables(run: ActiveRun) -> bool:
    return (await gateway_for(run).open(run.model_name)).settings.plans == "tables"


async def settle_brief(run: ActiveRun) -> None:
    job, asked = run.record.job, list[str]()
    if await plans_only_tables(run):
        plan = await ask_for_table(await Caller.for_node(run, "plan", "brief"))
        understood = Brief(deliverable="A table with a row for each item.", plan=plan)
    elif job.deliverable and job.success_criteria:
        understood = job.brief
    else:
        understood = await _understand(run, asked)
    brief = Brief(
        deliverable=job.deliverable or understood.deliverable,
        success_criteria=job.success_criteria or understood.success_criteria,
        constraints=job.constraints or understood.constraints,
        plan=understood.plan,
    )

    async def save(conn: Connection) -> None:
        await runs.set_brief(conn, run.record.id, brief)
        for answer in asked:
            await notes.add(conn, run.record.id, "decision", "person", answer)

    await run.unless_edited("brief", save, run.record.edited_in)


async def _shown(caller: Caller, rules: Rules, *, with_memories: bool, with_openings: bool = True) -> list[str | None]:
    run, room = caller.run, await caller.room()
    starts = await openings.as_first_shown(caller, lambda: openings.of_inputs(run, room // 8)) if with_openings else []
    sources = "\n".join([plan_format.describe_sources(rules, room, hidden_in(run.snapshot)), *starts])
    recalled = (
        await caller.choose("memories", lambda: run.lease.read(memory.recall, run.record)) if with_memories else []
    )
    return [describe_job(run.snapshot, room), tagged(sources, "inputs"), describe_memories(recalled, room)]


async def _understand(run: ActiveRun, asked: list[str]) -> Brief:
    """Adds the person's answers to `asked`."""
    caller, rules = await Caller.for_node(run, "plan", "brief"), rules_of(run.services, run.record)

    async def may_be_table() -> bool:
        # A granted tool is there to be used, and a call that an earlier release paid for is not asked again.
        return bool(rules.inputs) and not rules.grants and not caller.journal.has_paid

    offers_table = await caller.choose("offers table", may_be_table)
    prompt, shape = (_PROMPT + _OR_TABLE, _BriefOrTable(rules)) if offers_table else (_PROMPT, _BRIEF)
    shown = await _shown(caller, rules, with_memories=offers_table)

    def read(answer: Row) -> _Understanding:
        if not answer["clear"] and answer["question"].strip() and len(asked) < QUESTIONS:
            return _Understanding(Brief(), answer["question"])
        plan = table_plan.table_plan(answer, rules, shares_calls=True) if answer.get("form") == "table" else None
        criteria, constraints = answer["success_criteria"][:8], answer["constraints"][:8]
        return _Understanding(
            Brief(deliverable=answer["deliverable"], success_criteria=criteria, constraints=constraints, plan=plan)
        )

    while True:
        understood = await caller.answer("brief", [system(prompt, GUARD), user(*shown, *asked)], shape, check=read)
        if understood.question is None:
            return understood.brief
        answered = await people.ask(run, "question", f"goal:{len(asked)}", {"question": understood.question})
        if answered.decision == "reject":
            run.signal.halt(
                Stop("cancelled", "rejected", f"{answered.decided_by} declined to say what the goal means.")
            )
        question = clip(answered.request["question"], 300)
        asked.append(f"Asked “{question}”, the person answered: {answered.answer}")


async def ask_for_table(caller: Caller, *more: str) -> Plan:
    """A weak model cannot tell a memo from a table, so it is not asked to."""
    run, rules = caller.run, rules_of(caller.run.services, caller.run.record)
    if not rules.inputs:
        message = f"The model '{caller.model}' plans only tables, and the job has no input to make one of."
        raise Failure("goal", "impossible", f"{message} Write a plan, or name a stronger model.", final=True)
    # Shown how a document begins, it names columns that fit that one alone.
    shown = await _shown(caller, rules, with_memories=True, with_openings=False)
    messages = [system(_ONLY_TABLE, GUARD), user(*shown, *more)]
    shape = Shape(record(table_plan.table_properties(rules.inputs, in_full=False)))
    plan: Plan = await caller.answer(
        "brief", messages, shape, check=lambda answer: table_plan.table_plan(answer, rules, shares_calls=False)
    )
    columns = ", ".join(field.name for field in plan.steps[0].fields or [])
    await run.notice("tables_only", _TABLES_ONLY.format(model=caller.model, columns=columns))
    return plan
