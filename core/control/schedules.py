"""Jobs on a cron line. The transaction that starts a schedule's run also advances it, so a due time starts one run."""

import re
import secrets
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import psycopg
import structlog
from croniter import CroniterError, croniter
from pydantic import Field

from ..edits import given_jobs
from ..runs.status import refuse_history
from ..services import Services
from ..spec.errors import Conflict, Invalid, Refusal
from ..spec.job import Job, Strict, read_job
from ..spec.jsons import Row, digest
from ..spec.states import ENDED
from ..store import approvals, deletion, files, notices, revisions, runs, schedules
from ..store.database import Connection, is_away
from ..store.records import SCHEDULED, RunRecord
from . import controls, edit_requests, submissions
from .access import Principal

log = structlog.get_logger()


class NewSchedule(Strict):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    cron: Annotated[str, Field(max_length=500, examples=["0 7 * * mon-fri"])]
    time_zone: Annotated[str, Field(max_length=100, examples=["Europe/Berlin"])] = "UTC"
    job: Job | None = None
    thread_id: Annotated[str, Field(max_length=200)] | None = Field(
        default=None, description="In place of `job`: a thread that each firing refreshes as it stands."
    )
    incremental: bool = Field(default=False, description="It keeps one thread, and each firing is a revision.")
    keep: Annotated[int, Field(ge=1, le=100_000)] | None = Field(
        default=None, description="Older runs or revisions go."
    )


def next_time(cron: str, time_zone: str, after: datetime) -> datetime:
    """A time that the clocks skip is due as they jump. One that they repeat is due once, unless the line is hourly."""
    try:
        zone = ZoneInfo(time_zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(f"time_zone: '{time_zone}' is unknown. Give an IANA name, such as Europe/Berlin.") from None
    form = "Give minute, hour, day of month, month and day of week, as in '0 7 * * mon-fri'."
    try:
        times = croniter(cron, after.astimezone(zone))
        # croniter also reads seconds, years, and R for a value that it would draw anew each time.
        if len(times.expanded) != 5 or re.search(r"\br\b", cron, re.IGNORECASE):
            raise Invalid(f"cron: '{cron}' is no standard cron line. {form}")
        hourly = times.expanded[1] == ["*"]
        return next(time for time in times.all_next(datetime) if hourly or not time.fold).astimezone(UTC)
    except CroniterError as error:
        raise Invalid(f"cron: '{cron}' gives no time ({error}). {form}") from None


async def _for_job(conn: Connection, services: Services, who: Principal, new: NewSchedule, job: Job) -> Row:
    if job.thread_id:
        raise Invalid("job.thread_id: each run is named after the schedule and its time. Leave it out.", "invalid_job")
    file_ids = [file_id for source in job.inputs.values() for file_id in source.file_ids]
    await files.uploads(conn, who.workspace, file_ids)  # locked, until the schedule refers to them
    async with conn.transaction(force_rollback=True):
        await submissions.start(conn, services, who, job)  # a rehearsal meets every check that the real start will
    options = [new.incremental, new.keep] if new.incremental or new.keep else []  # older schedules keep their hash
    written = job.written()
    return {
        "inputs": written.pop("inputs", {}),
        "job": written,
        "file_ids": file_ids,
        "request_hash": digest(new.cron, new.time_zone, given_jobs.request_hash(job), *options),
        "incremental": new.incremental,
        "run_id": None,
    }


async def _for_thread(conn: Connection, who: Principal, new: NewSchedule, thread_id: str) -> Row:
    thread = await runs.find(conn, who.workspace, thread_id, lock=True)
    await refuse_history(conn, thread)
    if (other := await schedules.refreshing(conn, thread.id)) not in (None, new.name):
        raise Conflict(f"The schedule '{other}' refreshes '{thread.thread_id}' already. Delete it first.")
    return {
        "inputs": {},
        "job": {},
        "file_ids": [],
        "request_hash": digest(new.cron, new.time_zone, thread.id, new.keep),
        "incremental": True,
        "run_id": thread.id,
    }


async def create(
    conn: Connection, services: Services, who: Principal, new: NewSchedule
) -> tuple[schedules.ListedSchedule, bool]:
    """The schedule, and whether it is new."""
    next_at = next_time(new.cron, new.time_zone, await schedules.now(conn))
    if new.job and new.thread_id is None:
        work = await _for_job(conn, services, who, new, new.job)
    elif new.thread_id and new.job is None:
        work = await _for_thread(conn, who, new, new.thread_id)
    else:
        raise Invalid("Give either the `job` to start, or the `thread_id` to refresh.")
    created = await schedules.insert(
        conn,
        workspace=who.workspace,
        name=new.name,
        cron=new.cron,
        time_zone=new.time_zone,
        next_at=next_at,
        keep=new.keep,
        created_by=who.name,
        **work,
    )
    schedule = await schedules.find(conn, who.workspace, new.name)
    if schedule["request_hash"] != work["request_hash"]:
        raise Conflict(f"A different schedule is named '{new.name}'. Delete it first, or choose another name.")
    return schedule, created


class _Skipped(Conflict):
    def __init__(self, run: RunRecord) -> None:
        self.why = (
            "was cancelled, and nobody has edited it since" if run.status == "cancelled" else f"is still {run.status}"
        )
        super().__init__(f"It was skipped, since its thread, {run.thread_id}, {self.why}.")
        self.run = run


async def _fire(conn: Connection, services: Services, schedule: schedules.StoredSchedule, dated_id: str) -> RunRecord:
    """A thread is known by its schedule's name, so a schedule that is made again, with an edit, goes on with it."""
    who = Principal(f"schedule:{schedule['name']}", schedule["workspace"])
    if schedule["run_id"]:
        thread = await _ready_for_night(conn, schedule["run_id"], schedule["keep"])
        if thread.status == "cancelled":
            raise _Skipped(thread)
        await edit_requests.edit(conn, services, thread, who.name, edit_requests.EditRequest(refresh=True))
        return thread
    job_name = SCHEDULED + schedule["name"]
    job = read_job(schedule["job"] | {"inputs": schedule["inputs"], "thread_id": dated_id})
    if schedule["incremental"]:
        if found := await runs.newest_named(conn, who.workspace, job_name):
            thread = await _ready_for_night(conn, found.id, schedule["keep"])
            outcome = await edit_requests.give(conn, services, thread, who.name, job_name, job, night=True)
            if outcome in ("same", "budget"):  # it was cancelled, and the job has no edit for it
                raise _Skipped(thread)
            return thread
        if not await runs.is_taken(conn, who.workspace, schedule["name"]):
            job = job.model_copy(update={"thread_id": schedule["name"]})
    run, _ = await submissions.start(conn, services, who, job, submissions.Placement(job_name=job_name))
    return run


async def _ready_for_night(conn: Connection, run_id: int, keep: int | None) -> RunRecord:
    """The thread, under its lock."""
    thread = await runs.get(conn, run_id, lock=True)
    if thread.status not in ENDED:
        raise _Skipped(thread)
    if keep:
        await drop_old_revisions(conn, thread, keep)
    return thread


async def drop_old_revisions(conn: Connection, thread: RunRecord, keep: int) -> None:
    """Of an ended thread, all but the last `keep`."""
    oldest = thread.revision - keep + 1
    if oldest > 1:
        for earlier in await runs.superseded(conn, thread.id):
            if earlier.revision < oldest and not await approvals.any_pending(conn, earlier.id):
                await controls.delete(conn, earlier)
        await revisions.drop_before(conn, thread.id, oldest)
        await deletion.forget_checkpoints(conn, thread)


async def start_now(conn: Connection, services: Services, who: Principal, name: str) -> RunRecord:
    """The next due time stays."""
    schedule = await schedules.lock(conn, who.workspace, name)
    thread_id = f"{name}-{await schedules.now(conn):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
    run = await _fire(conn, services, schedule, thread_id)
    await schedules.advance(conn, schedule["id"], schedule["next_at"], run.thread_id, None)
    return run


async def start_due(conn: Connection, services: Services) -> bool:
    """Start the schedule that has been due longest, once for all the times that it missed. False if none is due."""
    schedule = await schedules.lock_due(conn)
    if schedule is None:
        return False
    due = schedule["next_at"].astimezone(UTC)
    thread_id, cause = f"{schedule['name']}-{due:%Y%m%dT%H%MZ}", None
    try:
        async with conn.transaction():
            thread_id = (await _fire(conn, services, schedule, thread_id)).thread_id
    except Exception as error:  # whatever it is, this schedule must not stand in front of the others for ever
        if isinstance(error, psycopg.Error) and is_away(error):
            raise
        if isinstance(error, _Skipped):
            skipped = f"The night of {due:%Y-%m-%d %H:%M} UTC was skipped: the thread {error.why}."
            await notices.add(conn, error.run.id, "schedule_skipped", skipped)
        refused = isinstance(error, Refusal)
        cause = str(error) if refused else "Perdure itself failed on it. The worker's log has the cause."
        log.warning("schedule_failed", schedule=schedule["name"], cause=cause, exc_info=not refused)
    next_at = next_time(schedule["cron"], schedule["time_zone"], await schedules.now(conn))
    await schedules.advance(conn, schedule["id"], next_at, None if cause else thread_id, cause)
    return True
