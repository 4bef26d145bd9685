"""Starting and forking runs. A refused job leaves nothing behind."""

import asyncio
import hashlib
import os
import uuid
from dataclasses import dataclass, replace
from typing import IO

from ..documents.archives import is_archive
from ..edits import adoption, given_jobs, nights, sources
from ..runs.archive_members import stored_members
from ..runs.own_code import versions_for
from ..runs.rules import rules_of
from ..runs.snapshot import load_snapshot
from ..services import Services
from ..spec.errors import Conflict, Invalid, TooLarge
from ..spec.job import Job, Plan, read_job
from ..spec.jsons import Row, clean, digest, too_deep
from ..spec.row_keys import MAX_KEY_CHARS
from ..spec.secret_headers import restore_secrets
from ..spec.states import ENDED
from ..spec.validation import Rules
from ..store import (
    corrections,
    dispatch,
    events,
    files,
    members,
    messages,
    notes,
    notices,
    redos,
    revisions,
    runs,
    signals,
    steps,
)
from ..store.database import Connection, allow_idling
from ..store.moves import approval_moves
from ..store.records import RunRecord
from .access import Principal
from .admission import check_connections, check_job, check_models

ANCESTORS_KEPT = 20  # they only decide which of a lineage's replies to the same request is taken


@dataclass(frozen=True)
class Placement:
    """Which workers may take the run."""

    queue: str = dispatch.ANY_WORKER
    attached_to: int | None = None
    job_name: str | None = None


ANYWHERE = Placement()


async def upload(conn: Connection, services: Services, who: Principal, name: str, file: IO[bytes]) -> Row:
    if not 0 < len(name) <= MAX_KEY_CHARS:
        raise Invalid(f"A file needs a name, of at most {MAX_KEY_CHARS} characters.")
    name, limits, size = clean(name), services.settings.limits, file.seek(0, os.SEEK_END)
    setting = "max_archive_bytes" if is_archive(name) else "max_file_bytes"
    most = getattr(limits, setting)
    if size > most:
        raise TooLarge(f"'{name}' is larger than the limit of {most:,} bytes (PERDURE_LIMITS__{setting.upper()}).")
    file.seek(0)
    if not is_archive(name):
        return await files.upload(conn, who.workspace, name, file)
    await allow_idling(conn)
    hashed = await asyncio.to_thread(hashlib.file_digest, file, "sha256")  # pyright: ignore[reportArgumentType]
    uploaded, is_new = await files.upload_archive(conn, who.workspace, name, size, hashed.hexdigest())
    if is_new:
        count = 0
        async for group in stored_members(conn, name, file, limits):
            await members.add(conn, uploaded["id"], count, group)
            count += len(group)
    return uploaded


async def start(
    conn: Connection, services: Services, who: Principal, job: Job, placement: Placement = ANYWHERE
) -> tuple[RunRecord, bool]:
    """The run, and whether it is new."""
    run, is_new = await _insert(conn, who, job, given_jobs.request_hash(job), placement, None, _file_ids(job))
    if not is_new:
        return run, False
    await _take_job(conn, services, run, job, None)
    if job.plan:
        await _adopt_given(conn, services, run, job.plan, rules_of(services, run))
    return await _queue(conn, services, run.id), True


async def fork(
    conn: Connection, services: Services, who: Principal, parent: RunRecord, changes: Row
) -> tuple[RunRecord, bool]:
    """Each field of `changes` replaces the parent's, and None removes it."""
    parent = await runs.keep(conn, parent.id)
    keeps_corrections, refresh = changes.get("corrections"), changes.get("refresh")
    if not isinstance(keeps_corrections, bool | None):
        raise Invalid("`corrections` must be true or false.", "invalid_job")
    if not isinstance(refresh, bool | None):
        raise Invalid("refresh: give true or false.")
    job, plan = _forked_job(parent, changes)
    request_hash = digest(parent.id, {name: value for name, value in changes.items() if name != "thread_id"})
    file_ids = _file_ids(job) if "inputs" in changes else parent.file_ids
    run, is_new = await _insert(conn, who, job, request_hash, ANYWHERE, parent, file_ids)
    if not is_new:
        return run, False

    if "inputs" not in changes:
        run.profile = await sources.keep(conn, run, parent, refresh=bool(refresh))
    for copy in (signals.copy, messages.copy, redos.copy, approval_moves.copy_answers):
        await copy(conn, parent.id, run.id)
    await runs.set_night(conn, run.id, parent.night_began)
    if refresh:
        await nights.forget_last_night(conn, run.id, await load_snapshot(conn, parent.id))
    await _take_job(conn, services, run, job, parent)
    if keeps_corrections is not False:
        await corrections.copy(conn, parent.id, run.id)
    if parent.brief and job.plan is None and (job.goal, job.brief) == (parent.job.goal, parent.job.brief):
        await runs.set_brief(conn, run.id, parent.brief)

    rules = rules_of(services, replace(run, plan=parent.plan))
    if plan is None and not await _inherit(conn, services, run, parent, rules):
        plan = job.plan
    if plan:
        await _adopt_given(conn, services, run, plan, rules)
    run = await _queue(conn, services, run.id)
    if parent.status not in ENDED:
        await _tell_of_company(conn, run, await runs.get(conn, parent.id, lock=True))
    return run, True


def _forked_job(parent: RunRecord, changes: Row) -> tuple[Job, Plan | None]:
    """The fork's job, and the plan that it is given. Without one, it may inherit its parent's."""
    request = parent.job.written() | {"thread_id": None, "budget": parent.budget.written()}
    request |= {name: value for name, value in changes.items() if name not in ("corrections", "refresh")}
    if "plan" not in changes and parent.job.plan and parent.plan:
        request["plan"] = parent.plan
    if "plan" in changes and not too_deep(request):
        request["plan"] = restore_secrets(request["plan"], parent.plan)
    job = read_job(
        {name: value for name, value in request.items() if value is not None or name not in Job.model_fields}
    )
    has_same_goal = job.goal == parent.job.goal
    if parent.job.plan is None and parent.plan and (has_same_goal or job.plan is None):
        return job.model_copy(update={"plan": None}), job.plan  # it stays the planner's job, which follows a new goal
    if "plan" not in changes and has_same_goal:
        return job.model_copy(update={"plan": parent.job.plan}), None
    return job, job.plan


def _file_ids(job: Job) -> list[str]:
    return [file_id for source in job.inputs.values() for file_id in source.file_ids]


async def _insert(
    conn: Connection, who: Principal, job: Job, request_hash: str, placement: Placement, parent: RunRecord | None,
    file_ids: list[str],
) -> tuple[RunRecord, bool]:  # fmt: skip
    """The run, and whether it is new. A request that is repeated finds the run that it made before."""
    thread_id = job.thread_id or str(uuid.uuid4())
    run = await runs.insert(
        conn,
        workspace=who.workspace,
        thread_id=thread_id,
        lineage=parent.lineage if parent else uuid.uuid4().hex,
        ancestors=[*parent.ancestors[-ANCESTORS_KEPT:], parent.id] if parent else [],
        parent=parent and parent.thread_id,
        job_name=placement.job_name,
        job=job.model_copy(update={"inputs": {}}).written(),
        request_hash=request_hash,
        file_ids=file_ids,
        budget=job.budget.written(),
        queue=placement.queue,
        attached_to=placement.attached_to,
        created_by=who.name,
    )
    if run is None:
        run = await runs.find(conn, who.workspace, thread_id)
        if run.request_hash != request_hash:
            raise Conflict(f"The thread id '{thread_id}' belongs to a run of another job. Choose another, or edit it.")
        return run, False
    await revisions.add(conn, run.id, "start", who.name, {})
    await runs.set_given(conn, run.id, {"": given_jobs.record_of(job)}, None)
    return run, True


async def _take_job(conn: Connection, services: Services, run: RunRecord, job: Job, parent: RunRecord | None) -> None:
    """Read its inputs into `run.profile`, and check all of it but its plan."""
    if versions := versions_for(job, services.toolbox):
        await runs.set_code(conn, run.id, versions)
    for name, source in job.inputs.items():
        run.profile[name] = await sources.take(conn, run, parent, name, source, services.settings.limits)
    check_connections(run, services.settings)
    await runs.set_profile(conn, run.id, run.profile)
    for profile in run.profile.values():
        for notice in profile.get("notices", ()):
            await notices.add(conn, run.id, "file", notice)
    await events.add(conn, run.id, "run.queued", {"status": "queued", "reason": None})
    await check_job(conn, services, run)


async def _adopt_given(conn: Connection, services: Services, run: RunRecord, plan: Plan, rules: Rules) -> None:
    restore_secrets(plan.written(), None)  # refuses a placeholder that was copied from another run
    rules.check(plan)
    await adoption.adopt(conn, services, run.id, plan, "caller")


async def _queue(conn: Connection, services: Services, run_id: int) -> RunRecord:
    await dispatch.defer(conn, run_id)
    run = await runs.get(conn, run_id)
    check_models(run, run.budget, services)
    return run


async def _tell_of_company(conn: Connection, fork: RunRecord, parent: RunRecord) -> None:
    shared = "A call or an action that is the same in both is made once; what differs is paid for by each."
    cancel = f"If only the fork is wanted: `perdure cancel {parent.thread_id}`."
    await notices.add(conn, fork.id, "parent_unfinished", f"{parent.thread_id} has not ended. {shared} {cancel}")
    await notices.add(conn, parent.id, "forked", f"It was forked as {fork.thread_id} before it had ended. {shared}")
    await runs.raise_wake(conn, parent.id)


async def _inherit(conn: Connection, services: Services, run: RunRecord, parent: RunRecord, rules: Rules) -> bool:
    """Take over the parent's current plan, if the goal and the written plan are the same."""
    if parent.plan is None or (run.job.goal, run.job.plan) != (parent.job.goal, parent.job.plan):
        return False
    parent = await runs.get(conn, parent.id, lock=parent.status not in ENDED)  # or a replan could land half seen
    plan = Plan.model_validate(parent.plan)
    try:
        rules.check(plan)
    except Invalid:
        return False  # it does not fit the new inputs or grants
    author = "caller" if run.job.plan else "parent"
    await adoption.adopt(conn, services, run.id, plan, author, f"Kept from {parent.thread_id}.")
    old_steps = (await steps.of_runs(conn, [parent.id]))[parent.id]
    await steps.set_trusted(conn, run.id, [step.id for step in old_steps if step.trusted])
    await notes.copy_decisions(conn, parent.id, run.id)
    await notes.copy_open_instructions(conn, parent.id, run.id)
    return True
