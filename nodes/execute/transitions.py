"""A step's changes of state, each inside the caller's transaction."""

from ...core.board import Board, own_list
from ...core.records import Row, StepRecord, StepState
from ...core.store import events, inputs, items, steps
from ...core.store.database import Connection

LONG_PLAN = 7
REVIEW_EVERY = 4


async def add_items(conn: Connection, board: Board, step: StepRecord) -> None:
    """Items that exist already stay as they are."""
    if source := board.source(step):
        await items.add_from_step(conn, board.run.id, step, source.id)
    elif step.spec.for_each:
        await items.add_from_input(conn, board.run.id, step, board.origin(step) or "")
    else:
        await items.add_one(conn, board.run.id, step)


async def open_step(conn: Connection, board: Board, step: StepRecord, listed: list[Row] | Row | None = None) -> None:
    """`listed` is the entries that the step's expression gave, or the error that it gave instead."""
    if listed is not None:
        await items.remove(conn, board.run.id, [step.id])
        if isinstance(listed, list):
            await inputs.add(conn, board.run.id, own_list(step), listed)
        else:
            await items.add_failed(conn, board.run.id, step, listed)
    await add_items(conn, board, step)
    await steps.set_state(conn, board.run.id, step.id, "open")
    await events.add(conn, board.run.id, "step.started", {"step": step.id})


async def settle(conn: Connection, board: Board, step: StepRecord, state: StepState) -> None:
    run_id = board.run.id
    await steps.set_state(conn, run_id, step.id, state)
    step.state = state
    await events.add(conn, run_id, "step.ended", {"step": step.id, "status": step.status} | step.counts)
    if (
        step.parent
        and step.parent_position
        and await steps.children_settled(conn, run_id, step.parent, step.parent_position)
    ):
        await items.release(conn, run_id, step.parent, step.parent_position)


def has_ended(board: Board, step: StepRecord) -> bool:
    source = board.source(step)
    return not step.count("pending", "running", "waiting") and (source is None or source.settled)


def is_review_point(board: Board, step: StepRecord) -> bool:
    """A fork that keeps a model's plan has had its reviews."""
    if step.result_reviewed or step.parent is not None or board.run.plan_author == "parent":
        return False
    periodic = board.run.plan_author == "model" and len(board.top) >= LONG_PLAN and step.position % REVIEW_EVERY == 0
    return step.spec.reflect_after or (periodic and step is not board.top[-1])


async def go_on_with(conn: Connection, board: Board, step: StepRecord) -> None:
    """After a review that changed nothing: the step is done, or carries on if it was stopped early."""
    source = board.source(step)
    if has_ended(board, step) and (source is None or step.total >= source.count("succeeded")):
        await settle(conn, board, step, "done")
    else:
        await steps.set_state(conn, board.run.id, step.id, "pending")
