"""Changing the rows of a thread's input in place, and starting over just their items. Callers hold the run's lock."""

from datetime import datetime

from ..cells import applicability
from ..runs import restarts
from ..runs.snapshot import Snapshot, load_snapshot
from ..spec import references
from ..spec.errors import Conflict, Invalid
from ..spec.jsons import Row, clip
from ..spec.transitions import ITEM_OUTDATE, ITEM_RESUBMIT
from ..store import calls, files, inputs, row_merges, signals
from ..store.database import Connection, plan_by_key
from ..store.moves import approval_moves, cell_moves, item_moves
from ..store.moves.item_moves import Restart
from ..store.records import StepRecord
from ..store.row_merges import Merged
from . import staleness


def id_column(profile: Row) -> str | None:
    """The column that may tell which row is which, where nobody has named a key."""
    return next((name for name in profile.get("columns") or () if name.strip().lower() == "id"), None)


async def merge(
    conn: Connection, run_id: int, name: str, draft: str, profile: Row, since: datetime, *, whole: bool = True,
    base: str | None = None,
) -> Merged:  # fmt: skip
    """Of the draft with this profile. See `row_merges.compare` for `whole` and `base`."""
    if await inputs.dataset_of(conn, run_id, draft) == await inputs.dataset_of(conn, run_id, name):
        return Merged([], [], [], [])
    column = id_column(profile)
    if column and not await inputs.is_shared(conn, run_id, draft):
        await row_merges.inherit_identities(conn, run_id, draft, run_id, name, column)
    if collisions := await row_merges.compare(conn, run_id, name, draft, whole=whole, base=base):
        keys = ", ".join(f"'{clip(key, 100)}'" for key in collisions)
        raise Conflict(
            f"In '{name}', someone else has replaced or removed {keys} since this job last ran.", "collision"
        )
    merged = await row_merges.apply(conn, run_id, name, draft, since)
    if whole and base is None:
        await row_merges.take_over_source(conn, run_id, name, draft)
    elif (key := await row_merges.duplicate_key(conn, run_id, name)) is not None:
        raise Invalid(
            f"'{name}' would have two rows with the key '{clip(key, 100)}'. Give rows an `id`.", "duplicate_key"
        )
    await plan_by_key(conn)
    return merged


def counts_of(merged: Merged) -> Row:
    return {"new": len(merged.new), "changed": len(merged.changed), "gone": len(merged.gone)}


def steps_over(snapshot: Snapshot, name: str) -> list[StepRecord]:
    """Sources before the steps that follow them."""
    found = [step for step in snapshot.top if step.spec.has_items and snapshot.origin(step) == name]
    return sorted(found, key=lambda step: len(snapshot.upstream(step)))


async def pass_on(conn: Connection, snapshot: Snapshot, name: str, merged: Merged) -> None:
    """Bring the items in step with the merged rows."""
    if merged == Merged([], [], [], []):
        return
    run_id, over = snapshot.run.id, steps_over(snapshot, name)
    stale: dict[str, restarts.Positions] = {}
    for step in over:
        stale[step.id] = merged.changed
        await _take_away(conn, snapshot, step, merged.gone)
        if merged.renumbered or merged.changed:
            await _renumber(conn, snapshot, step, name, [*merged.renumbered, *merged.changed])
        if any(path[0] == "key" for path in references.paths_read(step.spec)):
            stale[step.id] = restarts.joined(merged.changed, merged.renumbered)
        if merged.changed:
            await restarts.start_over(
                conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True, reads_again=True), merged.changed
            )
            await cell_moves.doubt_cells(conn, run_id, step.id, merged.changed, also_reviewed=False)
        if merged.new and snapshot.source(step) is None:
            await item_moves.add_in_gaps(conn, run_id, step.id, name, merged.new)
    readers = staleness.readers_of(snapshot, name)
    stale |= dict.fromkeys(step.id for step in readers)
    await restarts.outdate(conn, snapshot, stale, [step.id for step in readers if step.spec.by])
    for step_id, positions in (await applicability.audit(conn, await load_snapshot(conn, run_id))).items():
        if step_id in stale and (lapsed := sorted({*positions} & {*merged.changed})):
            await cell_moves.doubt_cells(conn, run_id, step_id, lapsed, also_reviewed=True)


async def _take_away(conn: Connection, snapshot: Snapshot, step: StepRecord, positions: list[int]) -> None:
    if positions:
        await approval_moves.withdraw(conn, snapshot.run.id, [step.id], positions)
        await files.outdate_artifacts(conn, snapshot.run.id, [step.id], positions)
        await restarts.remove_steps(conn, snapshot.run.id, snapshot.descendants(step, positions))
        await item_moves.remove(conn, snapshot.run.id, [step.id], positions)


async def _renumber(conn: Connection, snapshot: Snapshot, step: StepRecord, name: str, positions: list[int]) -> None:
    if moved := await item_moves.renumber(conn, snapshot.run.id, step.id, name, positions):
        await calls.renumber(conn, snapshot.run.id, step.id, moved)
        await signals.renumber_waits(conn, snapshot.run.id, step.id, moved)
        await approval_moves.renumber_answers(conn, snapshot.run.id, step.id, moved)
        if unfinished := await restarts.start_over(conn, snapshot, step, Restart(ITEM_RESUBMIT, reuse=True), moved):
            await approval_moves.withdraw(conn, snapshot.run.id, [step.id], unfinished)
