"""Making a plan the run's own. Callers hold the run's row lock."""

from collections.abc import Collection

from ..cells import applicability
from ..runs.restarts import drop_items, remove_steps, reopen
from ..runs.snapshot import Snapshot, load_snapshot
from ..spec.job import Plan, Step
from ..spec.jsons import Row
from ..spec.transitions import ITEM_REVISE
from ..store import corrections as stored_corrections
from ..store import events, notices, runs, steps
from ..store.database import Connection
from ..store.moves import item_moves
from ..store.records import PlanAuthor, StepRecord
from .plan_notices import notices_on


def _output_of(step: Step) -> tuple[object, ...]:
    """What must stay the same for earlier results to stand."""
    fields = step.fields and [(each.name, each.type, each.fields, step.wants_quote(each)) for each in step.fields]
    return step.for_each, step.over, step.by, fields, step.output_schema, step.tool, step.code


async def revise_step(
    conn: Connection, snapshot: Snapshot, old: StepRecord, new: Step, *, trusted: bool, redo: bool
) -> None:
    await steps.rewrite(conn, snapshot.run.id, old.id, new, trusted=trusted)
    reshaped = _output_of(old.spec) != _output_of(new)
    if redo or reshaped or (not new.has_items and old.count("succeeded")):
        await drop_items(conn, snapshot, old, None)
        await reopen(conn, snapshot, old, None)
    else:
        await reopen(conn, snapshot, old, await item_moves.start_over(conn, snapshot.run.id, old.id, ITEM_REVISE))


async def adopt(
    conn: Connection, run_id: int, plan: Plan, author: PlanAuthor, reason: str | None = None, redo: Collection[str] = ()
) -> None:
    """Make this the run's plan. Of a changed `for_each` step succeeded items stay, unless `redo` or a new shape."""
    snapshot = await load_snapshot(conn, run_id)
    trusted = author in ("caller", "person")
    old = {step.id: step for step in snapshot.top}
    new = {step.id: step for step in plan.steps}
    changes = {
        "added": [name for name in new if name not in old],
        "changed": [name for name in new if name in old and new[name] != old[name].spec],
        "removed": [name for name in old if name not in new],
    }
    for name in changes["changed"]:
        await revise_step(conn, snapshot, old[name], new[name], trusted=trusted, redo=name in redo)
    for name in changes["removed"]:
        await remove_steps(conn, run_id, [old[name], *snapshot.descendants(old[name])])
    for name in changes["added"]:
        reuse = bool(snapshot.run.ancestors or any(step.total for step in old.values()))
        await steps.add(conn, run_id, name, 0, new[name], reuse=reuse, trusted=trusted)
    await steps.reorder(conn, run_id, list(new))
    version = await steps.add_plan(conn, run_id, plan, author, reason, changes)
    await events.add(conn, run_id, "plan.adopted", {"version": version, "author": author, "reason": reason} | changes)
    await _carry_over(conn, run_id, snapshot.run.plan or await _parents_plan(conn, snapshot))


async def _parents_plan(conn: Connection, snapshot: Snapshot) -> Row | None:
    return await runs.plan_of(conn, snapshot.run.ancestors[-1]) if snapshot.run.ancestors else None


async def _carry_over(conn: Connection, run_id: int, earlier_plan: Row | None) -> None:
    """Fit people's corrections to the new plan, and tell them what they may not expect of it."""
    snapshot = await load_snapshot(conn, run_id)
    before = {step.id: step for step in Plan.model_validate(earlier_plan).steps} if earlier_plan else {}
    await applicability.follow_renames(conn, snapshot, before)
    await applicability.audit(conn, snapshot)
    for code, message in notices_on(snapshot, before, await stored_corrections.fields(conn, run_id)):
        await notices.add(conn, run_id, code, message)
