"""The execute node: open the steps that are ready, keep the window supplied, and close the ones that have ended.

It returns to the graph when a step ends or needs judgement, or when nothing is left that can be done.
"""

from ...core.durable.active import ActiveRun
from ...core.durable.window import FAILURES_IN_A_ROW, NO_END, Feed, Window
from ...core.runs.snapshot import Snapshot
from ...core.spec.errors import Waiting
from ...core.spec.states import StepState, Stop
from ...core.store import items, steps
from ...core.store.records import StepRecord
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
        snapshot = await run.refresh()
        run.proceed()
        if snapshot.run.wake != run.seen_wake:  # a person may have changed any item, so every search starts anew
            window.offer({})
            run.seen_wake = snapshot.run.wake
        if snapshot.open_replans:
            break
        before = {step.id: step.settled for step in snapshot.top}
        if await _advance(run, window, snapshot):
            ended = ended or any(step.settled != before[step.id] for step in snapshot.top)
            continue
        await _supply(run, window, snapshot)
        run.idle = window.quiet and window.activity == activity
        if ended or run.idle or snapshot.to_review:
            break
        if not window.quiet:
            await run.changed.wait()
    return progress_state(run) | {"next": "reflect"}


async def _advance(run: ActiveRun, window: Window, snapshot: Snapshot) -> bool:
    """Make the moves that this snapshot allows. Returns whether there were any."""
    moved = False
    for step in snapshot.steps.values():
        if step.asking or step.state not in ("pending", "open"):
            continue
        move = _start if step.state == "pending" else _watch
        try:
            if not await move(run, window, snapshot, step):
                continue
        except Waiting:
            pass
        moved = True
        if step.spec.confirm or gates.pilot_size(snapshot, step):
            break  # a person's edit may have changed other steps
    return moved


def _is_ready(snapshot: Snapshot, step: StepRecord) -> bool:
    if step.parent is not None and snapshot.steps[step.parent].state != "open":
        return False

    def lets_follow(need: StepRecord) -> bool:
        # A batch is formed from all of its source.
        held_back = step.spec.batch > 1 or need.spec.reflect_after or gates.pilot_size(snapshot, need)
        return need.state == "open" and not held_back and snapshot.follows(step, need)

    return all(need.settled or lets_follow(need) for need in snapshot.needs(step))


def _was_declined(step: StepRecord) -> bool:
    return step.state in ("rejected", "skipped") or (not step.spec.for_each and step.count("rejected") > 0)


async def _start(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord) -> bool:
    if not _is_ready(snapshot, step):
        return False
    if any(map(_was_declined, snapshot.needs(step))):
        await _settle(run, window, snapshot, step, "skipped")
    elif step.spec.confirm and not step.confirmed:
        await gates.confirm(run, snapshot, step)
    else:
        listed = await list_for(run, snapshot, step)
        window.feeds.pop(step.id, None)
        await run.change(snapshot, "step_open", lambda conn: open_step(conn, snapshot, step, listed))
    return True


async def _watch(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord) -> bool:
    spec, feed, source = step.spec, window.feeds.get(step.id), snapshot.source(step)
    if spec.on_failure == "abort" and step.count("failed"):
        run.halt(Stop("failed", "aborted", f"The step '{step.id}' failed: {await _first_error(run, step)}"))
    if feed and feed.failing and (step.count("pending") or (source and not source.settled)):
        if spec.on_failure != "reflect" or not run.model_name:
            cause = await _first_error(run, step)
            run.halt(Stop("paused", "failures", f"{FAILURES_IN_A_ROW} items of '{step.id}' failed in a row: {cause}"))
        if window.busy(step.id):
            return False
        await _send_to_review(run, snapshot, step)
    elif gates.pilot_is_done(snapshot, step):
        await gates.show_pilot(run, snapshot, step)
    elif not has_ended(snapshot, step):
        return False
    elif source and step.total < source.count("succeeded"):
        window.feeds.pop(step.id, None)
        await run.change(snapshot, "step_open", lambda conn: add_items(conn, snapshot, step))
    elif (step.count("failed") and spec.on_failure == "reflect") or is_review_point(snapshot, step):
        await _send_to_review(run, snapshot, step)
    else:
        await _settle(run, window, snapshot, step, "done")
    return True


async def _send_to_review(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    await run.change(snapshot, "step_close", lambda conn: steps.set_state(conn, snapshot.run.id, step.id, "review"))


async def _settle(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord, state: StepState) -> None:
    await run.change(snapshot, "step_close", lambda conn: settle(conn, snapshot, step, state))
    if step.parent and step.parent_position:
        window.rewind(step.parent, step.parent_position)


async def _first_error(run: ActiveRun, step: StepRecord) -> str:
    failures = await run.lease.read(items.failure_kinds, run.record.id, step.id)
    return max(failures, key=lambda failure: failure["items"])["error"]["message"] if failures else "see its items"


async def _supply(run: ActiveRun, window: Window, snapshot: Snapshot) -> None:
    feeds: dict[str, Feed] = {}
    for step in snapshot.steps.values():
        if step.state != "open" or step.asking:
            continue
        feed, until, source = (
            window.feeds.get(step.id),
            gates.pilot_end(snapshot, step) or NO_END,
            snapshot.source(step),
        )
        if feed is None or (feed.step.record.round, feed.until) != (step.round, until):
            feed = Feed(await load_step(run, snapshot, step), until)
        sealed = source is None or source.settled
        feed.reported = feed.reported and feed.sealed == sealed
        feed.sealed = sealed
        feeds[step.id] = feed
    window.offer(feeds)
