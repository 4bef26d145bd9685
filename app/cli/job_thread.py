"""Which thread a `perdure run` command means: a new one, or the one that it goes on with or edits."""

import contextlib
import secrets
from dataclasses import replace

from ...core.control import controls, edit_requests, submissions
from ...core.control.access import LOCAL
from ...core.control.edit_requests import Outcome
from ...core.edits import sources
from ...core.runs.own_code import edited_since, lacking
from ...core.runs.snapshot import load_snapshot
from ...core.services import Services
from ...core.spec.errors import Conflict, Invalid, NotFound
from ...core.spec.job import Job
from ...core.spec.states import ENDED
from ...core.store import approvals, runs
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from .jobs import LocalJob
from .uploads import keyed_as_in, uploaded_input


async def uploaded(conn: Connection, services: Services, local: LocalJob) -> Job:
    inputs = dict(local.job.inputs)
    for name, found in local.files.items():
        inputs[name] = await uploaded_input(conn, services, LOCAL, inputs[name], found)
    return local.job.model_copy(update={"inputs": inputs})


async def keyed_for(conn: Connection, thread: RunRecord | None, local: LocalJob, *, fresh: bool = False) -> LocalJob:
    inputs = local.job.inputs
    files = {
        name: await keyed_as_in(conn, thread, name, inputs[name], found, fresh=fresh)
        for name, found in local.files.items()
    }
    return replace(local, files=files)


async def known_thread(conn: Connection, local: LocalJob) -> RunRecord | None:
    run = await runs.newest_named(conn, LOCAL.workspace, local.name)
    if run is None and local.job.thread_id:  # it may have been started over HTTP
        with contextlib.suppress(NotFound):
            run = await runs.find(conn, LOCAL.workspace, local.job.thread_id)
    return run


_TOLD: dict[Outcome, str] = {
    "same": "Continuing {name}.",
    "budget": "Continuing {name}.",
    "edited": "The job has changed. Editing {name}, as revision {revision}: only the change is paid for.",
    "code": "The source of the {code} has changed. Editing {name}, as revision {revision}.",
    "night": "Reading the connections again, as revision {revision} of {name}: only what is new is paid for.",
    "fresh": "Starting {name} afresh, as revision {revision}.",
}


async def attach(
    conn: Connection, services: Services, local: LocalJob, placement: submissions.Placement, *, fresh: bool
) -> tuple[RunRecord, str]:
    """The thread, with this process as its worker, and what was done to it."""
    # The row is locked only after the uploads, which may take long.
    job = await uploaded(conn, services, await keyed_for(conn, await known_thread(conn, local), local, fresh=fresh))
    thread = await known_thread(conn, local)
    thread = thread and await runs.get(conn, thread.id, lock=True)
    if thread is None:
        job = job.model_copy(update={"thread_id": job.thread_id or f"{local.stem}-{secrets.token_hex(3)}"})
        return (await submissions.start(conn, services, LOCAL, job, placement))[0], f"Starting {job.thread_id}."
    name, edited = thread.thread_id, edited_since(thread, services.toolbox)
    if fresh and thread.status not in ENDED:
        raise Invalid(f"--fresh would leave {name} {thread.status}. Finish it, or: perdure cancel {name}")
    try:
        outcome = await edit_requests.give(
            conn, services, thread, LOCAL.name, local.name, job, night=bool(sources.connected(thread)), fresh=fresh,
            overwrites=local.overwrites, has_seen=local.was_revision == thread.revision,
        )  # fmt: skip
    except Conflict as error:
        if error.code != "collision":
            raise
        advice = f"`perdure job {name}` prints the job as it stands, and --overwrite puts this one in its place."
        raise Conflict(f"{error} {advice}", error.code) from None
    thread = await runs.get(conn, thread.id)
    if thread.status == "cancelled":
        return thread, f"{name} was cancelled. An edit, or `perdure edit {name}`, lets it go on. --fresh starts over."
    if thread.status in ENDED:
        return thread, f"{name} has already ended. --fresh starts over."
    if missing := lacking(await load_snapshot(conn, thread.id), services.toolbox):
        broken = "".join(f" {source} did not load: {why}" for source, why in services.toolbox.broken.items())
        raise Invalid(f"{name} needs the {missing[0]}, which is not among the `tools` loaded.{broken}")
    await controls.resume(conn, services, thread, None, placement.queue, placement.attached_to)
    return thread, _TOLD[outcome].format(name=name, revision=thread.revision, code=next(iter(edited), ""))


async def is_behind(conn: Connection, run: RunRecord) -> bool:
    """Whether an earlier command read the run's connections, so that they are to be read again once it has ended.

    Not after a person's decision: they came back for the result that they approved."""
    was_read = sources.connected(run).keys() - sources.unread(run).keys()
    last = await approvals.page(conn, run.workspace, run.id, "decided", 0, 1, newest=True)
    was_decided = bool(last) and (last[0].decided_at or run.created_at) >= (run.night_began or run.created_at)
    return bool(was_read) and not was_decided
