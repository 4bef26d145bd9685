"""Starting over just what depends on a change. Callers hold the run's row lock."""

from ..spec import references
from ..spec.transitions import ITEM_REDO, Move
from ..store import inputs, items, signals, steps
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves, step_moves
from ..store.records import StepRecord
from .snapshot import Snapshot, own_list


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
        await drop_items(conn, snapshot, reader, positions)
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
        await drop_items(conn, snapshot, dependant, affected)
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


async def drop_items(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: list[int] | None) -> None:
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
