"""Which run a `perdure run` command means: a new one, the one that it began before, or a fork of that."""

import asyncio
import contextlib
import secrets
from collections.abc import Callable

from ...core.control import controls, submissions
from ...core.control.access import LOCAL
from ...core.edits import sources
from ...core.runs.own_code import edited_since, lacking
from ...core.runs.snapshot import load_snapshot
from ...core.services import Services
from ...core.spec.errors import Invalid, NotFound
from ...core.spec.job import Job
from ...core.spec.states import ENDED
from ...core.store import approvals, runs
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from .jobs import LocalJob
from .paths import open_file


async def uploaded(conn: Connection, services: Services, local: LocalJob) -> Job:
    inputs = dict(local.job.inputs)
    for name, found in local.files.items():
        ids = []
        for key, path in found:
            with open_file(path) as file:
                ids.append((await submissions.upload(conn, services, LOCAL, key, file))["id"])
        inputs[name] = inputs[name].model_copy(update={"files": ids} if inputs[name].rows is None else {"rows": ids[0]})
    return local.job.model_copy(update={"inputs": inputs})


async def newest_run(conn: Connection, local: LocalJob) -> RunRecord | None:
    run = await runs.newest_named(conn, LOCAL.workspace, local.name)
    if run is None and local.job.thread_id:  # it may have been started over HTTP
        with contextlib.suppress(NotFound):
            run = await runs.find(conn, LOCAL.workspace, local.job.thread_id)
    return run and await runs.get(conn, run.id, lock=True)


async def _choose(
    conn: Connection, services: Services, local: LocalJob, placement: submissions.Placement, *, fresh: bool
) -> tuple[RunRecord | None, str]:
    """The run and what was done, or None while an earlier one has to come to rest first."""
    job, newest = await uploaded(conn, services, local), await newest_run(conn, local)
    if newest and fresh and newest.status not in ENDED:
        raise Invalid(
            f"--fresh would leave {newest.thread_id} {newest.status}. Finish it, or: perdure cancel {newest.thread_id}"
        )
    if newest or not job.thread_id:
        job = job.model_copy(update={"thread_id": f"{(job.thread_id or local.stem)[:190]}-{secrets.token_hex(3)}"})
    if newest is None or fresh:
        return (await submissions.start(conn, services, LOCAL, job, placement))[0], f"Starting {job.thread_id}."
    edited = edited_since(newest, services.toolbox)
    # A larger budget is no edit: it is how a paused run is sent on.
    is_same_job = submissions.request_hash(job.model_copy(update={"budget": newest.job.budget})) == newest.request_hash
    if is_same_job and not edited:
        if newest.status in ENDED and sources.connected(newest):
            forked = await submissions.supersede(conn, services, LOCAL, newest, job, placement)
            return forked, f"Reading the connections again, as {job.thread_id}: only what is new is paid for."
        if newest.status in ENDED:
            return newest, f"{newest.thread_id} has already ended. --fresh starts over."
        if missing := lacking(await load_snapshot(conn, newest.id), services.toolbox):
            broken = "".join(f" {source} did not load: {why}" for source, why in services.toolbox.broken.items())
            raise Invalid(f"{newest.thread_id} needs the {missing[0]}, which is not among the `tools` loaded.{broken}")
        if job.budget != newest.job.budget:
            await submissions.rebudget(conn, services, newest, job)
        await controls.resume(conn, services, newest, None, placement.queue, placement.attached_to)
        return newest, f"Continuing {newest.thread_id}."
    what = f"The source of the {edited[0]}" if is_same_job else "The job"
    if newest.status == "running":
        await controls.pause(conn, newest)
        return None, f"{what} has changed. Waiting for {newest.thread_id} to pause."
    if newest.status not in ENDED:
        await controls.cancel(conn, newest, LOCAL)
    forked = await submissions.supersede(conn, services, LOCAL, newest, job, placement)
    return forked, f"{what} has changed. Forking {newest.thread_id} as {job.thread_id}: only the change is paid for."


async def attach(
    services: Services, local: LocalJob, placement: submissions.Placement, tell: Callable[[str], None], *, fresh: bool
) -> RunRecord:
    while True:
        run, what = await services.db.write(_choose, services, local, placement, fresh=fresh)
        tell(what)
        if run:
            return run
        while (old := await services.db.write(newest_run, local)) and old.status == "running":  # noqa: ASYNC110
            await asyncio.sleep(services.settings.poll_seconds)


async def is_behind(conn: Connection, run: RunRecord) -> bool:
    """Whether an earlier command read the run's connections, so that they are to be read again once it has ended.

    Not after a person's decision: they came back for the result that they approved."""
    was_read = sources.connected(run).keys() - sources.unread(run).keys()
    return bool(was_read) and not await approvals.page(conn, run.workspace, run.id, "decided", 0, 1)
