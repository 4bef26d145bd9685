"""The replan node: change the unfinished part of the plan, and keep finished work."""

from functools import partial

from ..core.context.prompts import GUARD, tagged
from ..core.context.summaries import share_of, summarise
from ..core.durable import people
from ..core.durable.active import ActiveRun
from ..core.durable.caller import Caller
from ..core.durable.meter import over_budget
from ..core.edits import adoption, descriptions
from ..core.models.requests import system, user
from ..core.runs import memory, restarts
from ..core.runs.rules import rules_of
from ..core.runs.sight import hidden_in
from ..core.runs.snapshot import Snapshot, load_snapshot
from ..core.runs.step_progress import go_on_with
from ..core.spec.errors import Failure
from ..core.spec.job import Plan, Step
from ..core.spec.jsons import clip
from ..core.spec.shapes import describe
from ..core.spec.states import Stop
from ..core.spec.transitions import ITEM_RETRY
from ..core.store import items, notes, revisions, runs, steps
from ..core.store.database import Connection
from ..core.store.moves.item_moves import Restart
from ..core.store.records import PlanAuthor, ReplanRequest, StepRecord
from .plans import openings, plan_format
from .plans.goal import ask_for_table, plans_only_tables
from .plans.overview import describe_job, written_out
from .plans.plan_patches import ReworkedPlan, patch_shape, read_patch
from .state import Drive, RunState, plan_state

RESULTS_SHOWN = 12
_PROMPT = """A job is under way, and its plan must change. Change no more than is needed. {scope}

{manual}

Answer in JSON. `reason`: what you change and why, in one sentence. `steps`: only the new and the changed steps, each \
in full; one with an existing id replaces that step. A changed step runs again for its failed and unfinished items, \
and for all of them if it has only one, or its `fields` or `for_each` change. To add or reword a column, change only \
`fields`: the other columns are then kept, whereas a new `action` pays for them all again. `remove`: the ids of steps \
to drop.{redo} If nothing can reach the goal, leave those empty and give `impossible`: why."""
_SCOPES = {
    "step": "Repair the step named below and, if need be, what follows it. Finished steps stay as they are.",
    "all": "You may rework everything that is not finished. Finished steps stay as they are; build on their results.",
    "person": "Follow the person's instruction. Change a finished step only if you must: it is then redone.",
}
_REDO = " `redo`: the ids of changed steps whose succeeded items the instruction wants done again."


async def replan(drive: Drive) -> RunState:
    run = drive.run
    await drive.window.drain()  # so that the model is shown a state that stands still
    run.signal.proceed()
    snapshot = await run.refresh()
    run.begin_anew_if_edited()
    if snapshot.open_replans:
        await _carry_out(run, snapshot, snapshot.open_replans[0])
    return plan_state(await run.refresh()) | {"next": "execute"}


async def _carry_out(run: ActiveRun, snapshot: Snapshot, note: ReplanRequest) -> None:
    budget = run.meter.budget
    made = sum(not other.open and other.asked_by != "person" for other in snapshot.replans)
    if note.asked_by != "person" and made >= (budget.max_replans or 0):
        run.signal.halt(over_budget("max_replans", budget))
    subject = f"replan {note.id} of plan {snapshot.run.plan_version}"
    try:
        reworked: ReworkedPlan | None = await _revise(run, snapshot, note, subject)
    except Failure as failure:
        if note.asked_by != "person":
            raise
        # The run is as sound as it was, but must not go on as if the instruction had been followed.
        await run.change(snapshot, "replan", lambda conn: _close(conn, snapshot, note))
        message = f"The instruction could not be followed. {failure} Give another, or resume with the plan as it is."
        run.signal.halt(Stop("paused", "failures", message))
    author: PlanAuthor = "model"
    if len(snapshot.steps) - len(snapshot.top) + len(reworked.plan.steps) > (budget.max_steps or 0):
        run.signal.halt(over_budget("max_steps", budget))
    if snapshot.run.job.approve_plan:
        request = {"plan": reworked.plan.written(), "reason": reworked.reason}
        decided = await people.ask(run, "plan", subject, request)
        approved = Plan.model_validate(decided.args or decided.request["plan"])
        reworked = None if decided.decision == "reject" else ReworkedPlan(approved, reworked.reason, reworked.redo)
        author = "person"

    async def save(conn: Connection) -> None:
        await _close(conn, snapshot, note)
        troubled = snapshot.steps.get(note.step or "")
        if reworked:
            await _learn(conn, snapshot, troubled and troubled.spec, reworked.plan)
            await _adopt(conn, run, snapshot, reworked, author)
        if reworked and note.asked_by == "person":
            await notes.add(conn, snapshot.run.id, "decision", note.author, note.text)
        now = await load_snapshot(conn, snapshot.run.id)
        step = now.steps.get(note.step or "")
        if step and step.state == "review":  # the new plan has left it as it was
            how = Restart(ITEM_RETRY, reuse=False, reads_again=True)
            retried = await restarts.retry_items(conn, now, step, how) if reworked else 0
            if not retried:
                await go_on_with(conn, now, step)

    await run.change(snapshot, "replan", save)


async def _adopt(
    conn: Connection, run: ActiveRun, snapshot: Snapshot, reworked: ReworkedPlan, author: PlanAuthor
) -> None:
    run_id, plan = snapshot.run.id, reworked.plan
    repairs = [step.id for step in plan.steps if step.id not in reworked.redo]
    await adoption.adopt(conn, run.services, run_id, plan, author, reworked.reason, repairs)
    await revisions.describe(conn, run_id, descriptions.of_plan(snapshot.plan.steps, plan.steps))
    if author == "person":
        await runs.approve_plan(conn, run_id)


async def _close(conn: Connection, snapshot: Snapshot, note: ReplanRequest) -> None:
    await notes.close_replan(conn, snapshot.run.id, note.id)
    if note.step:
        await steps.count_review(conn, snapshot.run.id, note.step)


async def _learn(conn: Connection, snapshot: Snapshot, failed: Step | None, plan: Plan) -> None:
    kinds = await items.failure_kinds(conn, snapshot.run.id, failed.id) if failed else []
    if failed and kinds:
        new = next((step.written() for step in plan.steps if step.id == failed.id), None)
        changed = new and [name for name in new if new[name] != failed.written().get(name)]
        repair = f"changing its {', '.join(changed)}" if changed else "changing other steps" if new else "replacing it"
        codes = ", ".join(kind.error["code"] for kind in kinds)
        await memory.remember(
            conn,
            snapshot.run,
            "lesson",
            f"A step ({memory.sketch(failed)}) failed with {codes}; the replan tried {repair}.",
        )


async def _revise(run: ActiveRun, snapshot: Snapshot, note: ReplanRequest, subject: str) -> ReworkedPlan:
    caller = await Caller.for_node(run, "replan", subject)
    rules, room, by_person = rules_of(run.services, run.record), await caller.room(), note.asked_by == "person"
    if by_person and snapshot.run.job.plan is None and await plans_only_tables(run):
        fields = [field for step in snapshot.plan.steps for field in step.fields or []]
        now = f"The table has these columns. Keep those that need no change, word for word:\n{describe(fields)}"
        table = await ask_for_table(caller, now, f"The person's instruction: {note.text}")
        return ReworkedPlan(table, clip(note.text, 500), [step.id for step in table.steps])
    # People go on correcting while the model thinks or its plan awaits approval, and that must not buy it again.
    progress = await caller.choose("progress", lambda: _progress(run, snapshot, room, note.step))
    prompt = _PROMPT.format(
        scope=_SCOPES["person" if by_person else note.scope],
        manual=plan_format.manual(rules),
        redo=_REDO if by_person else "",
    )
    sources = [plan_format.describe_sources(rules, room // 4, hidden_in(snapshot))]
    sources += await openings.of_connections(caller, room // 10)
    troubled = snapshot.steps.get(note.step or "")
    starts = await openings.as_first_shown(caller, lambda: _openings(run, troubled, room // 10))
    shown = user(
        describe_job(snapshot, room),
        tagged("\n".join(sources), "inputs"),
        *progress,
        *starts,
        f"The person's instruction: {note.text}" if by_person else tagged(note.text, "why the plan must change"),
    )

    shape, read = patch_shape(rules, snapshot, room), partial(read_patch, snapshot=snapshot, rules=rules, note=note)
    return await caller.answer("replan", [system(prompt, GUARD), shown], shape, tries=4, check=read)


async def _progress(run: ActiveRun, snapshot: Snapshot, room: int, troubled: str | None) -> list[str]:
    finished = [step for step in snapshot.top if step.settled or (step.state == "review" and step.count("succeeded"))]
    finished = finished[-RESULTS_SHOWN:]
    results = [await summarise(run, step, share_of(room // 3, len(finished))) for step in finished]
    plan = f"The plan:\n{written_out(snapshot, room // 2, troubled)}"
    return [plan, tagged("\n".join(results), "results so far")] if results else [plan]


async def _openings(run: ActiveRun, troubled: StepRecord | None, chars: int) -> list[str]:
    if troubled and troubled.count("failed"):
        return await openings.of_failures(run, troubled, chars)
    starts = await openings.of_inputs(run, chars)
    return [tagged("\n".join(starts), "documents")] if starts else []
