"""From a goal in words to a deliverable, criteria and constraints, asking the person if it is too vague to judge."""

from ...core.context.prompts import GUARD, tagged
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.models.requests import system, user
from ...core.runs.rules import rules_of
from ...core.spec.job import Brief
from ...core.spec.jsons import clip
from ...core.spec.shapes import Shape, listing, record, text
from ...core.spec.states import Stop
from ...core.store import notes, runs
from ...core.store.database import Connection
from . import openings, plan_format
from .overview import describe_job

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


async def settle_brief(run: ActiveRun) -> None:
    job, asked = run.record.job, []
    if job.deliverable and job.success_criteria:
        await run.unless_edited(
            "brief", lambda conn: runs.set_brief(conn, run.record.id, job.brief), run.record.edited_in
        )
        return
    caller = await Caller.for_node(run, "plan", "brief")
    room = await caller.room()
    starts = await openings.as_first_shown(caller, lambda: openings.of_inputs(run, room // 8))
    sources = "\n".join([plan_format.describe_sources(rules_of(run.services, run.record), room), *starts])
    while True:
        messages = [system(_PROMPT, GUARD), user(describe_job(run.snapshot, room), tagged(sources, "inputs"), *asked)]
        read = await caller.answer("brief", messages, _BRIEF)
        if read["clear"] or not read["question"].strip() or len(asked) == QUESTIONS:
            break
        answered = await people.ask(run, "question", f"goal:{len(asked)}", {"question": read["question"]})
        if answered.decision == "reject":
            run.signal.halt(
                Stop("cancelled", "rejected", f"{answered.decided_by} declined to say what the goal means.")
            )
        question = clip(answered.request["question"], 300)
        asked.append(f"Asked “{question}”, the person answered: {answered.answer}")
    brief = Brief(
        deliverable=job.deliverable or read["deliverable"],
        success_criteria=job.success_criteria or read["success_criteria"][:8],
        constraints=job.constraints or read["constraints"][:8],
    )

    async def save(conn: Connection) -> None:
        await runs.set_brief(conn, run.record.id, brief)
        for answer in asked:
            await notes.add(conn, run.record.id, "decision", "person", answer)

    await run.unless_edited("brief", save, run.record.edited_in)
