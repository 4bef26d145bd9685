"""Changing a plan or a result, and starting over just what depends on the change. Callers hold the run's row lock."""

from collections.abc import Collection

from ..spec import references
from ..spec.job import Plan, Step
from ..spec.jsons import Row
from ..spec.transitions import ITEM_REDO, ITEM_REVISE, Move
from ..store import corrections as stored_corrections
from ..store import events, inputs, items, notices, runs, signals, steps
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves, step_moves
from ..store.records import PlanAuthor, StepRecord
from . import corrections
from .plan_notices import notices_on
from .snapshot import Snapshot, load_snapshot, own_list


async def remove_steps(conn: Connection, run_id: int, gone: list[StepRecord]) -> None:
    if gone:
        ids = [step.id for step in gone]
        await approval_moves.withdraw(conn, run_id, ids)
        await item_moves.remove(conn, run_id, ids)
        await inputs.remove(conn, run_id, [own_list(step) for step in gone])
        await steps.remove(conn, run_id, ids)


async def reopen(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: list[int] | None) -> None:
    """These items of the step, or all, have changed or will: start over whatever was made from them."""
    await approval_moves.withdraw(conn, snapshot.run.id, [step.id], positions)
    await step_moves.reopen(conn, snapshot.run.id, step.id)
    await reopen_dependants(conn, snapshot, step, positions)


async def reopen_readers_of_states(conn: Connection, snapshot: Snapshot, step: StepRecord, position: int) -> bool:
    """An item's cells have new states and the same values. Returns whether any step minds."""
    readers = [other for other in snapshot.dependants(step) if references.reads_states(other.spec)]
    for reader in readers:
        positions = [position] if snapshot.follows(reader, step) else None
        await _drop_items(conn, snapshot, reader, positions)
        await reopen(conn, snapshot, reader, positions)
    return bool(readers)


async def reopen_dependants(
    conn: Connection, snapshot: Snapshot, step: StepRecord, positions: list[int] | None
) -> None:
    run_id = snapshot.run.id
    await remove_steps(conn, run_id, snapshot.descendants(step, positions))
    # A step can be reached by many paths. None, for all its items, outranks positions and is visited once.
    stale: dict[str, list[int] | None] = {}
    frontier = [(step, positions)]
    while frontier:
        changed, where = frontier.pop()
        for dependant in snapshot.dependants(changed):
            affected = where if snapshot.follows(dependant, changed) else None
            if dependant.id not in stale or (affected is None and stale[dependant.id] is not None):
                stale[dependant.id] = affected
                frontier.append((dependant, affected))
    for step_id, affected in stale.items():
        dependant = snapshot.steps[step_id]
        await approval_moves.withdraw(conn, run_id, [step_id], affected)
        await _drop_items(conn, snapshot, dependant, affected)
        await remove_steps(conn, run_id, snapshot.descendants(dependant, affected))
        await step_moves.reopen(conn, run_id, step_id)
    if step.parent is not None and step.parent_position is not None:
        await _recombine(conn, snapshot, snapshot.steps[step.parent], step.parent_position)


async def _recombine(conn: Connection, snapshot: Snapshot, parent: StepRecord, position: int) -> None:
    """A child's result has changed, so its supervisor combines them again. The children stay."""
    if attempt := await item_moves.recombine(conn, snapshot.run.id, parent.id, position):
        await steps.hand_children_to(conn, snapshot.run.id, parent.id, position, attempt)
    below = {step.id for step in snapshot.descendants(parent)}
    kept = [step for step in snapshot.steps.values() if step.id not in below]
    await reopen(conn, Snapshot(snapshot.run, kept), parent, [position])


async def _drop_items(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: list[int] | None) -> None:
    await item_moves.remove(conn, snapshot.run.id, [step.id], positions)
    if positions is None:
        await inputs.remove(conn, snapshot.run.id, [own_list(step)])


async def retry_items(
    conn: Connection,
    snapshot: Snapshot,
    step: StepRecord,
    move: Move,
    keys: list[str] | None = None,
    hint: str | None = None,
) -> int:
    positions = await item_moves.start_over(conn, snapshot.run.id, step.id, move, keys=keys, hint=hint)
    if positions and move is ITEM_REDO:  # it waits and asks anew, as it pays anew
        await signals.forget_waits(conn, snapshot.run.id, step.id, positions)
        await approval_moves.retire_answers(conn, snapshot.run.id, step.id, positions)
    if positions:
        await reopen(conn, snapshot, step, positions)
    return len(positions)


async def read_again(conn: Connection, snapshot: Snapshot, step: StepRecord, keys: list[str] | None) -> int:
    """Start over the results that lack a scanned part. Only what then reads differently is paid for."""
    if positions := await items.lacking_ocr(conn, snapshot.run.id, step.id):
        positions = await item_moves.start_over(
            conn, snapshot.run.id, step.id, ITEM_REDO, keys=keys, positions=positions, reuse=True
        )
    if positions:
        await reopen(conn, snapshot, step, positions)
    return len(positions)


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
        await _drop_items(conn, snapshot, old, None)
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
    await corrections.follow_renames(conn, snapshot, before)
    await corrections.audit(conn, snapshot)
    for code, message in notices_on(snapshot, before, await stored_corrections.fields(conn, run_id)):
        await notices.add(conn, run_id, code, message)
