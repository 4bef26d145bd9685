"""A step's changes of state, each inside the caller's transaction."""

from ...core.runs.snapshot import Snapshot, own_list
from ...core.spec.jsons import Row
from ...core.spec.states import StepState
from ...core.store import events, inputs, items, steps
from ...core.store.database import Connection
from ...core.store.records import StepRecord

LONG_PLAN = 7
REVIEW_EVERY = 4


async def add_items(conn: Connection, snapshot: Snapshot, step: StepRecord) -> None:
    """Items that exist already stay as they are."""
    if source := snapshot.source(step):
        await items.add_from_step(conn, snapshot.run.id, step, source.id)
    elif step.spec.for_each:
        await items.add_from_input(conn, snapshot.run.id, step, snapshot.origin(step) or "")
    else:
        await items.add_one(conn, snapshot.run.id, step)


async def open_step(
    conn: Connection, snapshot: Snapshot, step: StepRecord, listed: list[Row] | Row | None = None
) -> None:
    """`listed` is the entries that the step's expression gave, or the error that it gave instead."""
    if listed is not None:
        await items.remove(conn, snapshot.run.id, [step.id])
        if isinstance(listed, list):
            await inputs.add(conn, snapshot.run.id, own_list(step), listed)
        else:
            await items.add_failed(conn, snapshot.run.id, step, listed)
    await add_items(conn, snapshot, step)
    await steps.set_state(conn, snapshot.run.id, step.id, "open")
    await events.add(conn, snapshot.run.id, "step.started", {"step": step.id})


async def settle(conn: Connection, snapshot: Snapshot, step: StepRecord, state: StepState) -> None:
    run_id = snapshot.run.id
    await steps.set_state(conn, run_id, step.id, state)
    step.state = state
    await events.add(conn, run_id, "step.ended", {"step": step.id, "status": step.status} | step.counts)
    if (
        step.parent
        and step.parent_position
        and await steps.children_settled(conn, run_id, step.parent, step.parent_position)
    ):
        await items.release(conn, run_id, step.parent, step.parent_position)


def has_ended(snapshot: Snapshot, step: StepRecord) -> bool:
    source = snapshot.source(step)
    return not step.count("pending", "running", "waiting") and (source is None or source.settled)


def is_review_point(snapshot: Snapshot, step: StepRecord) -> bool:
    """A fork that keeps a model's plan has had its reviews."""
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
        await steps.set_state(conn, snapshot.run.id, step.id, "pending")
