"""Where a whole step waits for a person: before it starts, and after its pilot."""

from ...core.control.edits import take_back_trial
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.edits import adoption
from ...core.runs.snapshot import Snapshot
from ...core.runs.step_progress import add_items, items_to_come, settle
from ...core.spec.job import Step
from ...core.spec.states import Stop
from ...core.store import runs, steps
from ...core.store.database import Connection
from ...core.store.moves import approval_moves, item_moves
from ...core.store.records import ApprovalRecord, StepRecord
from .forecast import pilot_report


async def _edit(
    conn: Connection, run: ActiveRun, snapshot: Snapshot, step: StepRecord, decided: ApprovalRecord
) -> None:
    edited, run_id = Step.model_validate(decided.args), snapshot.run.id
    if step.parent is not None:
        return await adoption.revise_child(conn, run.services, run_id, step, edited)
    plan = snapshot.plan.replacing(step.id, edited)
    await adoption.adopt(conn, run.services, run_id, plan, "person", f"Edited by {decided.decided_by}.")
    await runs.approve_plan(conn, run_id)


async def confirm(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    subject = f"confirm {step.id}, version {step.version}, round {step.round}"
    decided = await people.ask(
        run, "plan", subject, {"step": step.spec.written()} | snapshot.run.shown_check, step=step.id
    )

    async def save(conn: Connection) -> None:
        if decided.decision == "reject":
            await add_items(conn, snapshot, step)
            await item_moves.reject_all(conn, snapshot.run.id, step.id)
            await settle(conn, snapshot, step, "rejected")
            return
        if decided.args:
            await _edit(conn, run, snapshot, step, decided)
        await steps.confirm(conn, snapshot.run.id, step.id)

    await run.change(snapshot, "verdict", save)


def pilot_end(snapshot: Snapshot, step: StepRecord) -> int | None:
    """The last position that the step may do before a person has seen it. Items that `where` skips do not count."""
    standing = step.pilot_standing
    holds_back = standing and (standing.has_more or snapshot.is_on_trial or items_to_come(snapshot, step) > 0)
    return standing.end if standing and holds_back else None


def pilot_is_done(snapshot: Snapshot, step: StepRecord) -> bool:
    return bool(step.pilot_standing and pilot_end(snapshot, step) and not step.pilot_standing.unfinished)


async def show_pilot(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    subject, run_id = f"pilot {step.id}, version {step.version}, round {step.round}", snapshot.run.id
    report = await run.lease.read(pilot_report, run, snapshot, step, pilot_end(snapshot, step) or 0)
    decided = await people.ask(run, "pilot", subject, report, step=step.id)
    if decided.decision == "reject" and not snapshot.is_on_trial:
        run.signal.halt(Stop("cancelled", "rejected", f"{decided.decided_by} rejected the pilot of '{step.id}'."))

    async def save(conn: Connection) -> None:
        if decided.decision == "approve":
            await steps.set_pilot(conn, run_id, [step.id], None)
        elif decided.decision == "reject":
            await take_back_trial(conn, run.services, run_id, decided.decided_by or "")
        elif Step.model_validate(decided.args) == step.spec:
            await approval_moves.retire(conn, decided.id)  # only `approve` approves, so they are asked again
        else:
            await _edit(conn, run, snapshot, step, decided)

    await run.change(snapshot, "verdict", save)
