"""The execute node: open the steps that are ready, keep the window supplied, and close the ones that have ended.

It returns to the graph when a step ends or needs judgement, or when nothing is left that can be done.
"""

from ...core.board import Board
from ...core.durable.active import ActiveRun
from ...core.durable.window import FAILURES_IN_A_ROW, NO_END, Feed, Window
from ...core.errors import Waiting
from ...core.records import StepRecord, StepState, Stop
from ...core.store import items, steps
from ..reality import check_reality
from ..state import Drive, RunState, progress_state
from . import gates
from .opening import list_for, load_step
from .transitions import add_items, has_ended, is_review_point, open_step, settle


async def execute(drive: Drive) -> RunState:
    run, window = drive.run, drive.window
    await check_reality(run)
    run.idle = ended = False
    while True:
        run.changed.clear()
        window.raise_error()
        run.proceed()
        activity = window.activity if window.quiet else None
        board = await run.refresh()
        run.proceed()
        if board.run.wake != run.seen_wake:  # a person may have changed any item, so every search starts anew
            window.offer({})
            run.seen_wake = board.run.wake
        if board.open_replans:
            break
        before = {step.id: step.settled for step in board.top}
        if await _advance(run, window, board):
            ended = ended or any(step.settled != before[step.id] for step in board.top)
            continue
        await _supply(run, window, board)
        run.idle = window.quiet and window.activity == activity
        if ended or run.idle or board.to_review:
            break
        if not window.quiet:
            await run.changed.wait()
    return progress_state(run) | {"next": "reflect"}


async def _advance(run: ActiveRun, window: Window, board: Board) -> bool:
    """Make the moves that this board allows. Returns whether there were any."""
    moved = False
    for step in board.steps.values():
        if step.asking or step.state not in ("pending", "open"):
            continue
        move = _start if step.state == "pending" else _watch
        try:
            if not await move(run, window, board, step):
                continue
        except Waiting:
            pass
        moved = True
        if step.spec.confirm or gates.pilot_size(board, step):
            break  # a person's edit may have changed other steps
    return moved


def _is_ready(board: Board, step: StepRecord) -> bool:
    if step.parent is not None and board.steps[step.parent].state != "open":
        return False

    def lets_follow(need: StepRecord) -> bool:
        # A batch is formed from all of its source.
        held_back = step.spec.batch > 1 or need.spec.reflect_after or gates.pilot_size(board, need)
        return need.state == "open" and not held_back and board.follows(step, need)

    return all(need.settled or lets_follow(need) for need in board.needs(step))


def _was_declined(step: StepRecord) -> bool:
    return step.state in ("rejected", "skipped") or (not step.spec.for_each and step.count("rejected") > 0)


async def _start(run: ActiveRun, window: Window, board: Board, step: StepRecord) -> bool:
    if not _is_ready(board, step):
        return False
    if any(map(_was_declined, board.needs(step))):
        await _settle(run, window, board, step, "skipped")
    elif step.spec.confirm and not step.confirmed:
        await gates.confirm(run, board, step)
    else:
        listed = await list_for(run, board, step)
        window.feeds.pop(step.id, None)
        await run.change(board, "step_open", lambda conn: open_step(conn, board, step, listed))
    return True


async def _watch(run: ActiveRun, window: Window, board: Board, step: StepRecord) -> bool:
    spec, feed, source = step.spec, window.feeds.get(step.id), board.source(step)
    if spec.on_failure == "abort" and step.count("failed"):
        run.halt(Stop("failed", "aborted", f"The step '{step.id}' failed: {await _first_error(run, step)}"))
    if feed and feed.failing and (step.count("pending") or (source and not source.settled)):
        if spec.on_failure != "reflect" or not run.model_name:
            cause = await _first_error(run, step)
            run.halt(Stop("paused", "failures", f"{FAILURES_IN_A_ROW} items of '{step.id}' failed in a row: {cause}"))
        if window.busy(step.id):
            return False
        await _send_to_review(run, board, step)
    elif gates.pilot_is_done(board, step):
        await gates.show_pilot(run, board, step)
    elif not has_ended(board, step):
        return False
    elif source and step.total < source.count("succeeded"):
        window.feeds.pop(step.id, None)
        await run.change(board, "step_open", lambda conn: add_items(conn, board, step))
    elif (step.count("failed") and spec.on_failure == "reflect") or is_review_point(board, step):
        await _send_to_review(run, board, step)
    else:
        await _settle(run, window, board, step, "done")
    return True


async def _send_to_review(run: ActiveRun, board: Board, step: StepRecord) -> None:
    await run.change(board, "step_close", lambda conn: steps.set_state(conn, board.run.id, step.id, "review"))


async def _settle(run: ActiveRun, window: Window, board: Board, step: StepRecord, state: StepState) -> None:
    await run.change(board, "step_close", lambda conn: settle(conn, board, step, state))
    if step.parent and step.parent_position:
        window.rewind(step.parent, step.parent_position)


async def _first_error(run: ActiveRun, step: StepRecord) -> str:
    failures = await run.lease.read(items.failure_kinds, run.record.id, step.id)
    return max(failures, key=lambda failure: failure["items"])["error"]["message"] if failures else "see its items"


async def _supply(run: ActiveRun, window: Window, board: Board) -> None:
    feeds: dict[str, Feed] = {}
    for step in board.steps.values():
        if step.state != "open" or step.asking:
            continue
        feed, until, source = window.feeds.get(step.id), gates.pilot_end(board, step) or NO_END, board.source(step)
        if feed is None or (feed.step.record.round, feed.until) != (step.round, until):
            feed = Feed(await load_step(run, board, step), until)
        sealed = source is None or source.settled
        feed.reported = feed.reported and feed.sealed == sealed
        feed.sealed = sealed
        feeds[step.id] = feed
    window.offer(feeds)
