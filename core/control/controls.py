"""What people do to a run. Each function takes the run under its row lock, and is harmless when repeated."""

from ..runs import memory, restarts
from ..runs.snapshot import find_step, load_snapshot
from ..runs.status import come_to_rest, refuse_history, send_on, wake_if_due
from ..services import Services
from ..spec.errors import Conflict, Invalid, NotFound
from ..spec.job import Budget
from ..spec.jsons import clip
from ..spec.states import ENDED, PAUSED, Stop
from ..spec.transitions import ITEM_REDO, ITEM_RETRY
from ..store import approvals, deletion, dispatch, files, items, notes, revisions, runs, scans, schedules
from ..store.database import Connection
from ..store.moves.item_moves import Restart
from ..store.records import RunRecord
from . import edits, revision_records
from .access import Principal
from .admission import check_models


def _refuse(run: RunRecord, statuses: tuple[str, ...], what: str) -> None:
    if run.status in statuses:
        raise Conflict(f"The run '{run.thread_id}' has ended as {run.status}, so it cannot be {what}.")


async def pause(conn: Connection, run: RunRecord) -> None:
    _refuse(run, ENDED, "paused")
    if run.status == "running":
        await runs.request_pause(conn, run.id, True)
    elif run.status != "paused":
        await come_to_rest(conn, run.id, PAUSED)


async def resume(
    conn: Connection,
    services: Services,
    run: RunRecord,
    budget: Budget | None = None,
    queue: str = dispatch.ANY_WORKER,
    attached_to: int | None = None,
) -> None:
    _refuse(run, ENDED, "resumed")
    if budget is not None:
        check_models(run, budget.over(run.budget), services)
        await runs.set_budget(conn, run.id, budget.over(run.budget))
    await attach(conn, run, queue, attached_to)
    await runs.request_pause(conn, run.id, False)
    await runs.raise_wake(conn, run.id)
    if run.status == "paused" and (run.reason or {}).get("code") == "failures":
        await runs.restart(conn, run.id)
    if run.status == "paused":
        await runs.clear_takeovers(conn, run.id)
        await come_to_rest(conn, run.id, Stop("queued"))
    elif run.status == "waiting":
        await wake_if_due(conn, run.id)


async def attach(conn: Connection, run: RunRecord, queue: str, worker_id: int | None) -> None:
    """Say which workers may take the run. If it is queued or asleep, they get it at once."""
    await runs.assign(conn, run.id, queue, worker_id)
    if run.status == "queued":
        await dispatch.defer(conn, run.id)


async def cancel(conn: Connection, run: RunRecord, who: Principal) -> None:
    if run.status != "cancelled":
        _refuse(run, ENDED, "cancelled")
        await come_to_rest(conn, run.id, Stop("cancelled", "requested", f"Cancelled by {who.name}."))


async def retry(
    conn: Connection,
    run: RunRecord,
    step_id: str | None = None,
    keys: list[str] | None = None,
    hint: str | None = None,
    *,
    redo: bool = False,
    has_ocr: bool = False,
) -> None:
    """Run failed items again, and once there is OCR those with unread scans. With `redo`, all of that step."""
    _refuse(run, ("cancelled",), "retried")
    await refuse_history(conn, run)
    if redo and step_id is None:
        raise Invalid("`redo` pays for finished items again, so it needs the `step` to be named.")
    snapshot = await load_snapshot(conn, run.id)
    chosen = list(snapshot.steps.values()) if step_id is None else [find_step(snapshot, step_id)]
    if keys and (unknown := await items.unknown_keys(conn, run.id, [step.id for step in chosen], keys)):
        raise NotFound(f"There is no item '{unknown[0]}' in {f'the step {step_id}' if step_id else 'any step'}.")
    how = Restart(ITEM_REDO if redo else ITEM_RETRY, reuse=False, hint=hint, reads_again=True)
    retried = 0
    has_ocr = has_ocr or await scans.any_scanner(conn)
    for step in chosen:
        if has_ocr and not redo:
            retried += await restarts.read_again(conn, snapshot, step, keys)
        if redo or step.count("failed"):
            retried += await restarts.retry_items(conn, snapshot, step, how, None, keys)
    if retried and hint:
        await memory.remember(conn, run, "correction", f"A person's hint for failed items: {hint}")
    if retried or run.status == "failed":
        await runs.set_accepted(conn, run.id, False)
        await send_on(conn, run)


async def replan(conn: Connection, services: Services, run: RunRecord, who: Principal, instruction: str) -> None:
    """An edit in words, which a model turns into a plan."""
    await refuse_history(conn, run)
    snapshot = await load_snapshot(conn, run.id)
    edits.refuse_during_trial(snapshot)
    if all(request.text != instruction for request in snapshot.open_replans):
        await revision_records.begin_next(conn, services, run, "replan", who.name, starts_at_zero=False)
        await revisions.describe(conn, run.id, [f"Asked: {clip(instruction, 500)}"])
    asker = notes.Asker("person", f"person:{who.name}")
    if run.plan:
        await notes.request_replan(conn, run.id, asker, instruction)
    else:  # the instruction is simply one more thing for the planner to know
        await notes.add(conn, run.id, "decision", asker.author, instruction)
    await memory.remember(conn, run, "correction", f"A person redirected the plan: {instruction}")
    await runs.set_accepted(conn, run.id, False)
    await send_on(conn, run)


async def delete(conn: Connection, run: RunRecord) -> None:
    if run.status not in ENDED:
        raise Conflict(f"The run '{run.thread_id}' is {run.status}. Cancel it, or let it end, before deleting it.")
    if await approvals.any_pending(conn, run.id):
        asks = f"The run '{run.thread_id}' still asks whether an action happened"
        raise Conflict(f"{asks}. Answer or reject that before deleting it: see `perdure status {run.thread_id}`.")
    if schedule := await schedules.refreshing(conn, run.id):
        raise Conflict(f"The schedule '{schedule}' refreshes '{run.thread_id}'. Delete the schedule first.")
    for earlier in await runs.superseded(conn, run.id):
        await delete(conn, earlier)
    await deletion.lock(conn, run)
    blobs = await files.artifact_blobs(conn, run.id) + await deletion.delete(conn, run)
    await files.sweep_blobs(conn, blobs + await files.remove_unused(conn, run.file_ids))
