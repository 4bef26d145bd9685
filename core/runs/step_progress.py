"""Opening and settling a step, each inside the caller's transaction."""

from dataclasses import dataclass

from ..spec.errors import WrittenFailure
from ..spec.expressions import bare
from ..spec.jsons import Row
from ..spec.states import StepState
from ..store import events, inputs, redos, steps
from ..store.database import Connection
from ..store.moves import item_moves, step_moves, wait_moves
from ..store.records import StepRecord
from .snapshot import Snapshot, own_list

LONG_PLAN = 7
REVIEW_EVERY = 4
ITEMS_AT_ONCE = 2000


async def add_items(conn: Connection, snapshot: Snapshot, step: StepRecord) -> None:
    """Items that exist already stay as they are."""
    if source := snapshot.source(step):
        await item_moves.add_from_step(conn, snapshot.run.id, step, source.id)
    elif step.spec.has_items:
        await item_moves.add_from_input(conn, snapshot.run.id, step, snapshot.origin(step) or "")
    else:
        await item_moves.add_one(conn, snapshot.run.id, step)


def items_to_come(snapshot: Snapshot, step: StepRecord) -> int:
    """A step over a large input gets its items a share at a time, so that work begins at once and no lock is long."""
    profile = step.spec.for_each and snapshot.run.profile.get(bare(step.spec.for_each))
    return profile["count"] - step.total if profile else 0


async def add_share(conn: Connection, snapshot: Snapshot, step: StepRecord) -> None:
    most = max(ITEMS_AT_ONCE // step.spec.batch, 1) * step.spec.batch  # no batch is cut in two
    await item_moves.add_from_input(conn, snapshot.run.id, step, snapshot.origin(step) or "", most)


async def catch_up(conn: Connection, snapshot: Snapshot, step: StepRecord, source: StepRecord) -> None:
    """With a source that has ended."""
    await item_moves.add_from_step(conn, snapshot.run.id, step, source.id)
    await item_moves.leave_behind(conn, snapshot.run.id, step.id, source.id)


@dataclass(frozen=True)
class Listed:
    """What the expression in a step's `for_each` or `by` gave."""

    entries: list[Row]
    error: WrittenFailure | None = None
    same_as: str | None = None  # in place of the entries, the name of a dataset that has them


async def open_step(conn: Connection, snapshot: Snapshot, step: StepRecord, listed: Listed | None = None) -> None:
    run_id = snapshot.run.id
    if not await step_moves.move(conn, run_id, step.id, "open"):
        return
    if listed is not None:
        await item_moves.remove(conn, run_id, [step.id])
        if listed.same_as:
            await inputs.share(conn, run_id, listed.same_as, run_id, own_list(step))
        else:
            await inputs.add(conn, run_id, own_list(step), listed.entries)
        if listed.error:
            await item_moves.add_failed(conn, run_id, step, listed.error)
    is_large = items_to_come(snapshot, step) > ITEMS_AT_ONCE
    await (add_share(conn, snapshot, step) if is_large else add_items(conn, snapshot, step))
    await events.add(conn, run_id, "step.started", {"step": step.id})


async def settle(conn: Connection, snapshot: Snapshot, step: StepRecord, state: StepState) -> None:
    """The snapshot learns of it too, so that the steps that waited for this one can start from the same snapshot."""
    run_id, parent, position = snapshot.run.id, step.parent, step.parent_position
    if not await step_moves.move(conn, run_id, step.id, state):
        return
    step.state = state
    if state == "done":
        await redos.forget_answered(conn, run_id, step.id, snapshot.origin(step))
    if step.pilot:
        await steps.set_pilot(conn, run_id, [step.id], None)
    await events.add(conn, run_id, "step.ended", {"step": step.id, "status": step.status} | step.counts)
    if parent and position and await steps.children_settled(conn, run_id, parent, position):
        await wait_moves.release_at(conn, run_id, "children", (parent, position))


def has_ended(snapshot: Snapshot, step: StepRecord) -> bool:
    source = snapshot.source(step)
    is_unfinished = step.count("pending", "running", "waiting") or items_to_come(snapshot, step) > 0
    return not is_unfinished and (source is None or source.settled)


def is_review_point(snapshot: Snapshot, step: StepRecord) -> bool:
    """A fork or an edit that keeps a model's plan has had its reviews."""
    if step.result_reviewed or step.parent is not None or snapshot.run.plan_author == "parent":
        return False
    periodic = (
        snapshot.run.plan_author == "model" and len(snapshot.top) >= LONG_PLAN and step.position % REVIEW_EVERY == 0
    )
    return step.spec.reflect_after or (periodic and step is not snapshot.top[-1])


async def go_on_with(conn: Connection, snapshot: Snapshot, step: StepRecord) -> None:
    """After a review that changed nothing: the step is done, or carries on if it was stopped early."""
    source = snapshot.source(step)
    if has_ended(snapshot, step) and (source is None or step.total >= source.count("succeeded")):
        await settle(conn, snapshot, step, "done")
    else:
        await step_moves.move(conn, snapshot.run.id, step.id, "pending")
