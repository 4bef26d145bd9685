"""The execute node: open the steps that are ready, keep the window supplied, and close the ones that have ended.

It returns to the graph when a step ends or needs judgement, or when nothing is left that can be done.
"""

from functools import partial

from ...core.cells.links import settle_links
from ...core.durable.active import ActiveRun
from ...core.durable.batches import deferrals
from ...core.durable.window import FAILURES_IN_A_ROW, NO_END, Feed, Window
from ...core.runs import restarts
from ...core.runs.snapshot import Snapshot
from ...core.runs.step_progress import (
    add_items,
    add_share,
    catch_up,
    has_ended,
    is_review_point,
    items_to_come,
    open_step,
    settle,
)
from ...core.spec.errors import Waiting
from ...core.spec.states import StepState, Stop
from ...core.store import items, steps
from ...core.store.database import Connection
from ...core.store.moves import step_moves, wait_moves
from ...core.store.records import StepRecord
from ..reality import check_reality
from ..reviews.closing_steps import held_for_check
from ..state import Drive, RunState, progress_state
from . import gates
from .escalation import escalate_doubtful
from .open_steps import list_for, load_step, shared_hash


async def execute(drive: Drive) -> RunState:
    run, window, signal = drive.run, drive.window, drive.run.signal
    await drive.once(check_reality)
    await drive.once(_review_hosts)
    await drive.once(deferrals.release)
    drive.idle = ended = False
    while True:
        signal.take_notice()
        window.raise_error()
        signal.proceed()
        activity = window.activity if window.quiet else None
        snapshot = await run.refresh()
        signal.proceed()
        run.begin_anew_if_edited()
        woken = await run.take_in_wake()
        if woken:  # a person may have changed any item, so every search starts anew
            window.offer({})
            drive.looked = 0
        if snapshot.open_replans:
            break
        if await _release_parked(run, snapshot, woken=woken):
            window.rewind_all()
            continue
        unsettled = [step for step in snapshot.unsettled if step.parent is None]
        saw_all = not drive.looked
        if await _advance(drive, snapshot):
            ended = ended or any(step.settled for step in unsettled)
            continue
        await _supply(run, window, snapshot)
        if await _add_shares(run, window, snapshot):
            continue
        drive.idle = window.quiet and window.activity == activity
        if drive.idle and not saw_all:  # before it rests, every step is looked at, not just the changed ones
            drive.looked = 0
            continue
        if drive.idle and (await _review_hosts(run) or await deferrals.release(run)):
            window.rewind_all()
            continue
        if ended or drive.idle or snapshot.to_review:
            break
        if not window.quiet:
            await signal.until_notified(snapshot.vitals.next_wake)
    return progress_state(run) | {"next": "reflect"}


async def _add_shares(run: ActiveRun, window: Window, snapshot: Snapshot) -> bool:
    """Returns whether any step lacked items."""
    lacking = [step for step in snapshot.unsettled if step.state == "open" and items_to_come(snapshot, step) > 0]
    for step in lacking:
        await run.change(snapshot, "step_open", partial(add_share, snapshot=snapshot, step=step))
        window.rewind(step.id, step.total + 1)
    return bool(lacking)


async def _review_hosts(run: ActiveRun) -> bool:
    return run.may_act and await run.hosts.review(at_rest=True)


async def _release_parked(run: ActiveRun, snapshot: Snapshot, *, woken: bool) -> bool:
    """Those whose time has come, whose host is open again or whose batch is back. Returns whether there were any."""
    released = run.may_act and (woken or run.hosts.wants_review) and await run.hosts.review()
    if is_due := (snapshot.vitals.next_wake is not None and snapshot.vitals.next_wake <= 0):
        await run.lease.write("waking", wait_moves.release_due, run.record.id)
    return (woken and await deferrals.release(run)) or released or is_due


def _worth_a_look(drive: Drive, snapshot: Snapshot) -> list[StepRecord]:
    if not drive.looked:
        return snapshot.unsettled
    ids = snapshot.affected_since(drive.looked) | {name for name, feed in drive.window.feeds.items() if feed.failing}
    return [step for step in snapshot.unsettled if step.id in ids]


async def _advance(drive: Drive, snapshot: Snapshot) -> bool:
    """Make the moves that this snapshot allows. Returns whether there were any."""
    run, window, moved = drive.run, drive.window, False
    for step in _worth_a_look(drive, snapshot):
        if step.asking or step.state not in ("pending", "open"):
            continue
        move = _start if step.state == "pending" else _watch
        try:
            if not await move(run, window, snapshot, step):
                continue
        except Waiting:
            pass
        moved = True
        if step.spec.confirm or step.pilot:
            return True  # a person's edit may have changed other steps
    drive.looked = snapshot.stamp
    return moved


def _is_ready(snapshot: Snapshot, step: StepRecord) -> bool:
    if step.parent is not None and snapshot.steps[step.parent].state != "open":
        return False

    def lets_follow(need: StepRecord) -> bool:
        held_back = (
            step.spec.batch > 1  # a batch is formed from all of its source
            or need.spec.reflect_after
            or need.pilot
            or step.spec.link  # links are found, and settled, all at once
            or need.spec.link
            or need.spec.doubtful_share  # any of its answers may yet be replaced
        )
        return need.state == "open" and not held_back and snapshot.follows(step, need)

    return all(need.settled or lets_follow(need) for need in snapshot.needs(step))


def _was_declined(step: StepRecord) -> bool:
    return step.state in ("rejected", "skipped") or (not step.spec.has_items and step.count("rejected") > 0)


async def _start(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord) -> bool:
    if not _is_ready(snapshot, step):
        return False
    if any(map(_was_declined, snapshot.needs(step))):
        await _settle(run, window, snapshot, step, "skipped")
    elif step.spec.tool and step in held_for_check(run, snapshot):
        return False
    elif step.spec.confirm and not step.confirmed:
        await gates.confirm(run, snapshot, step)
    elif not await _note_shared(run, snapshot, step):
        listed = await list_for(run, snapshot, step)
        window.feeds.pop(step.id, None)
        await run.change(snapshot, "step_open", lambda conn: open_step(conn, snapshot, step, listed))
    return True


async def _note_shared(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> bool:
    """Start the step's items over if what other steps give them all is not what it was. Returns whether it did."""
    shared = await shared_hash(run, snapshot, step)
    if shared is None or shared == step.shared:
        return False
    has_changed = step.shared is not None and step.total > 0

    async def save(conn: Connection) -> None:
        await steps.set_shared(conn, snapshot.run.id, step.id, shared)
        if has_changed:
            await restarts.outdate(conn, snapshot, {step.id: None})

    await run.change(snapshot, "step_open", save)
    return has_changed


async def _watch(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord) -> bool:
    spec, feed, source = step.spec, window.feeds.get(step.id), snapshot.source(step)
    if spec.on_failure == "abort" and step.count("failed"):
        run.signal.halt(Stop("failed", "aborted", f"The step '{step.id}' failed: {await _first_error(run, step)}"))
    if feed and feed.failing and (step.count("pending") or (source and not source.settled)):
        if spec.on_failure != "reflect" or not run.model_name:
            cause = await _first_error(run, step)
            run.signal.halt(
                Stop("paused", "failures", f"{FAILURES_IN_A_ROW} items of '{step.id}' failed in a row: {cause}")
            )
        if window.busy[step.id]:
            return False
        await _send_to_review(run, snapshot, step)
    elif items_to_come(snapshot, step) > 0:
        return False
    elif source and source.settled and step.awaits_source:
        window.feeds.pop(step.id, None)
        await run.change(snapshot, "step_open", lambda conn: catch_up(conn, snapshot, step, source))
    elif gates.pilot_is_done(snapshot, step):
        await gates.show_pilot(run, snapshot, step)
    elif not has_ended(snapshot, step):
        return False
    elif source and step.total < source.count("succeeded"):
        window.feeds.pop(step.id, None)
        await run.change(snapshot, "step_open", lambda conn: add_items(conn, snapshot, step))
    elif await escalate_doubtful(run, snapshot, step):
        window.feeds.pop(step.id, None)
    elif (step.count("failed") and spec.on_failure == "reflect") or is_review_point(snapshot, step):
        await _settle_links(run, snapshot, step)
        await _send_to_review(run, snapshot, step)
    else:
        await _settle_links(run, snapshot, step)
        await _settle(run, window, snapshot, step, "done")
    return True


async def _settle_links(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    if step.spec.link:
        await run.change(snapshot, "step_close", lambda conn: settle_links(conn, snapshot, step))
        run.worked_out.pop(step.id, None)


async def _send_to_review(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    await run.change(snapshot, "step_close", lambda conn: step_moves.move(conn, snapshot.run.id, step.id, "review"))


async def _settle(run: ActiveRun, window: Window, snapshot: Snapshot, step: StepRecord, state: StepState) -> None:
    await run.change(snapshot, "step_close", lambda conn: settle(conn, snapshot, step, state))
    if step.parent and step.parent_position:
        window.rewind(step.parent, step.parent_position)


async def _first_error(run: ActiveRun, step: StepRecord) -> str:
    failures = await run.lease.read(items.failure_kinds, run.record.id, step.id)
    return max(failures, key=lambda failure: failure.items).error["message"] if failures else "see its items"


async def _supply(run: ActiveRun, window: Window, snapshot: Snapshot) -> None:
    feeds: dict[str, Feed] = {}
    for step in snapshot.unsettled:
        if step.state != "open" or step.asking:
            continue
        feed, source = window.feeds.get(step.id), snapshot.source(step)
        until = gates.pilot_end(snapshot, step) or NO_END
        sealed = source is None or source.settled
        if feed is None and sealed and not step.count("pending", "running"):
            continue  # its items all wait
        if feed is None or (feed.step.record.round, feed.until) != (step.round, until):
            feed = Feed(await load_step(run, snapshot, step), until)
        feed.reported = feed.reported and feed.sealed == sealed
        feed.sealed = sealed
        feeds[step.id] = feed
    window.offer(feeds)
