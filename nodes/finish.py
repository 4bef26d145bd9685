"""The finish node: name the run's result, and remember a plan that worked."""

from ..core import memory
from ..core.board import Board, load_board
from ..core.records import StepRecord
from ..core.store import effects, items, runs
from ..core.store.database import Connection
from .state import Drive, RunState, progress_state


async def finish(drive: Drive) -> RunState:
    run = drive.run
    await drive.window.drain()

    async def save(conn: Connection) -> None:
        board = await load_board(conn, run.record.id)
        step = _result_step(board, await effects.steps_that_acted(conn, board.run.lineage))
        found = await items.page(conn, board.run.id, step.id, None, 0, 1, "succeeded") if step else []
        await runs.set_result(conn, board.run.id, found[0]["output"] if found else None)
        if run.stop and run.stop.status == "succeeded" and board.run.plan_author == "model":
            await memory.remember(conn, board.run, "plan", memory.outline(board.plan))

    await run.lease.write("result", save)
    await run.refresh()
    return progress_state(run)


def _result_step(board: Board, acted: set[str]) -> StepRecord | None:
    if board.run.plan and board.plan.result:
        return board.steps[board.plan.result]
    candidates = [
        s for s in board.top if not s.spec.for_each and s.id not in acted and not s.count("rejected", "skipped")
    ]
    return next((step for step in reversed(candidates) if step.state not in ("rejected", "skipped")), None)
