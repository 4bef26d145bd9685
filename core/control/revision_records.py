"""A thread's revisions: ending one and beginning the next, and the thread as an earlier one left it."""

from dataclasses import dataclass, replace

from ..runs.snapshot import Snapshot, load_snapshot
from ..services import Services
from ..spec.errors import NotFound
from ..spec.job import Brief, Job, Plan
from ..spec.jsons import Row
from ..spec.resources.runs import Revision, Run, Usage
from ..spec.states import ENDED, RevisionCause
from ..store import notices, revisions, runs, usage
from ..store.database import Connection
from ..store.records import RunRecord
from ..store.revisions import RevisionRecord
from .views import run_view

_OF_ONE_REVISION = ["all_columns_asked", "corrections_kept", "empty_input", "plan_kept", "schedule_skipped"]


@dataclass(frozen=True)
class Ending:
    job: Job
    plan: Plan | None
    brief: Brief | None
    profile: dict[str, Row]


async def begin_next(
    conn: Connection, services: Services, run: RunRecord, cause: RevisionCause, author: str, *, starts_at_zero: bool
) -> None:
    view = await run_view(conn, services, run.id)
    if run.accepted and view.status in ("queued", "running") and _has_its_rows(view):
        status = "partial" if any(step.failed for step in view.steps) else "succeeded"
        view = Run(**view.model_dump() | {"status": status, "reason": None, "ended_at": await runs.clock(conn)})
    elif view.status not in ENDED:
        ended = {"code": "edited", "message": f"Revision {run.revision + 1} took over before this one had ended."}
        view = Run(**view.model_dump() | {"status": "cancelled", "reason": ended, "ended_at": await runs.clock(conn)})
    ending = {
        "run": view.model_dump(mode="json", exclude={"plan", "set_aside", "batches", "forks"}),
        "job": run.job.written(),
        "plan": run.plan,
        "brief": run.brief and run.brief.written(),
        "profile": {name: _without_samples(profile) for name, profile in run.profile.items()},
    }
    await revisions.end(conn, run.id, run.revision, ending)
    if starts_at_zero:
        await usage.start_at_zero(conn, run.id, view.total_usage)
    await notices.remove(conn, run.id, _OF_ONE_REVISION)
    await runs.begin_revision(conn, run.id)
    await revisions.add(conn, run.id, cause, author, {} if starts_at_zero else view.usage.model_dump())


def _has_its_rows(view: Run) -> bool:
    """Whether no table has a row left to do, as when a run only saves its files again after a correction."""
    return not any(step.total > 1 and step.pending + step.running + step.waiting for step in view.steps)


def _without_samples(profile: Row) -> Row:
    """A row that is erased must not live on here."""
    return profile | {"samples": [], "values": {}, "earlier": None}


async def _record_of(conn: Connection, run: RunRecord, number: int) -> RevisionRecord:
    record = await revisions.get(conn, run.id, number) if number <= run.revision else None
    if record is None:
        kept = "It is no longer kept." if number < run.revision else f"The newest is {run.revision}."
        raise NotFound(f"'{run.thread_id}' has no revision {number}. {kept}")
    return record


async def ending_of(conn: Connection, run: RunRecord, number: int) -> Ending:
    record = await _record_of(conn, run, number)
    if ending := record.ending:
        plan, brief = ending["plan"] and Plan(**ending["plan"]), ending["brief"] and Brief(**ending["brief"])
        return Ending(Job(**ending["job"]), plan, brief, ending["profile"])
    held = await runs.get(conn, record.stored_as or run.id)
    return Ending(held.job, Plan(**held.plan) if held.plan else None, held.brief, held.profile)


async def snapshot_at(conn: Connection, run: RunRecord, number: int | None) -> Snapshot:
    """For reading the tables as that revision left them. None is the current one."""
    if number in (None, run.revision):
        return await load_snapshot(conn, run.id)
    record = await _record_of(conn, run, number)
    if record.ending is None:
        return await load_snapshot(conn, record.stored_as or run.id)
    ending = await ending_of(conn, run, number)
    then = replace(run, job=ending.job, plan=record.ending["plan"], profile=ending.profile)
    return Snapshot.of_revision(then, number, Run(**record.ending["run"], plan=None).steps)


async def view_of(conn: Connection, services: Services, run: RunRecord, record: RevisionRecord) -> Run:
    if record.ending:
        return Run(**record.ending["run"], plan=record.ending["plan"])
    return await run_view(conn, services, record.stored_as or run.id)


async def view_at(conn: Connection, services: Services, run: RunRecord, number: int) -> Run:
    return await view_of(conn, services, run, await _record_of(conn, run, number))


async def summary_of(conn: Connection, services: Services, run: RunRecord, record: RevisionRecord) -> Revision:
    view = await view_of(conn, services, run, record)
    return Revision(
        number=record.number,
        cause=record.cause,
        by=record.author,
        changes=record.changes,
        status=view.status,
        reason=view.reason,
        usage=usage.combined(view.usage, Usage(**record.carried), -1),
        job=record.job,
        created_at=record.created_at,
        ended_at=view.ended_at,
    )
