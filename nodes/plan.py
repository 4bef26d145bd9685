"""The plan node: understand the goal, write a plan unless the caller gave one, and have it approved if asked."""

from ..core.durable import people
from ..core.durable.active import ActiveRun
from ..core.durable.meter import over_budget
from ..core.edits import adoption
from ..core.spec.job import Plan
from ..core.spec.states import Stop
from ..core.store import notes, runs, steps
from ..core.store.database import Connection
from .connections import read_connections
from .plans.goal import settle_brief
from .plans.planner import write_plan
from .reality import check_reality
from .state import Drive, RunState, plan_state


async def plan(drive: Drive) -> RunState:
    run = drive.run
    run.signal.proceed()
    await run.refresh()
    await read_connections(run)
    await drive.once(check_reality)
    has_new_goal = run.record.job.plan is None and bool(run.snapshot.open_replans)
    if run.record.brief is None and (run.record.plan is None or has_new_goal):
        await settle_brief(run)
        await run.refresh()
    if run.record.plan is None:
        await _adopt_first(run)
    if run.record.awaits_plan_approval:
        await _have_approved(run)
    return plan_state(run.snapshot) | {"next": "execute"}


async def _adopt_first(run: ActiveRun) -> None:
    edited_in = run.record.edited_in
    written, recalled = await write_plan(run)
    if len(written.steps) > (run.meter.budget.max_steps or 0):
        run.signal.halt(over_budget("max_steps", run.meter.budget))

    async def save(conn: Connection) -> None:
        await adoption.adopt(conn, run.services, run.record.id, written, "model")
        for memory in recalled:
            await notes.add(conn, run.record.id, "recalled", "perdure", f"{memory['id']}: {memory['text']}")

    await run.unless_edited("plan", save, edited_in)
    await run.refresh()


async def _have_approved(run: ActiveRun) -> None:
    record = run.record
    subject = "first plan" if record.plan_version == 1 else f"plan {record.plan_version}"
    decided = await people.ask(run, "plan", subject, {"plan": record.plan})
    if decided.decision == "reject":
        run.signal.halt(Stop("cancelled", "rejected", f"{decided.decided_by} rejected the plan."))
    approved = Plan.model_validate(decided.args or record.plan)

    async def save(conn: Connection) -> None:
        if decided.args:
            await adoption.adopt(conn, run.services, record.id, approved, "person", f"Edited by {decided.decided_by}.")
        await steps.set_trusted(conn, record.id, [step.id for step in approved.steps])
        await runs.approve_plan(conn, record.id)

    await run.unless_edited("plan", save, record.edited_in)
    await run.refresh()
