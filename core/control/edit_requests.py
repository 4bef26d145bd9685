"""From what a caller asks for to a change of the thread: some fields of the job, or all of it as a file gives it."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from ..edits import given_jobs, sources
from ..edits.input_edits import InputChanges
from ..runs.own_code import edited_since
from ..services import Services
from ..spec.errors import Conflict, Invalid
from ..spec.job import Budget, Input, Job, Name, Plan, Strict, read_job
from ..spec.jsons import Row
from ..spec.resources.runs import EditPreview
from ..spec.secret_headers import restore_secrets
from ..spec.states import ENDED
from ..store import runs
from ..store.database import Connection
from ..store.records import RunRecord
from . import edit_previews, edits, revision_records
from .admission import check_models
from .edits import Change

Number = Annotated[int, Field(ge=1, lt=2**31)]
Outcome = Literal["same", "budget", "edited", "code", "night", "fresh"]


class EditRequest(Strict):
    """Each other field replaces the job's field of that name, and null removes it."""

    model_config = ConfigDict(extra="allow")

    add: dict[Name, Input] = Field(default={}, description="More rows, by input. One with a known key replaces it.")
    remove: dict[Name, list[str]] = Field(default={}, description="The keys of rows to erase, by input.")
    refresh: bool | None = Field(default=False, description="Begin a night: read the connections again.")
    back_to: Number | None = Field(default=None, description="Start from the job and plan of this revision.")
    with_rows: bool = Field(default=False, description="With `back_to`: the uploaded rows as they were then, too.")
    pilot: Annotated[int, Field(ge=1, le=1000)] | None = Field(default=None, description="Try it on so many rows.")
    was_revision: Number | None = Field(default=None, description="If another edit came first, the answer is 409.")
    dry_run: bool = Field(default=False, description="Only say what it would ask, keep and set aside.")


async def edit(
    conn: Connection,
    services: Services,
    run: RunRecord,
    author: str,
    request: EditRequest,
    *,
    carries_usage: bool = False,
) -> EditPreview | None:
    """Returns the preview of a dry run. The caller holds the run's row lock."""
    if request.was_revision not in (None, run.revision):
        raise Conflict(f"'{run.thread_id}' has been edited meanwhile, and is at revision {run.revision}.", "changed")
    change = await _change_for(conn, run, request, carries_usage=carries_usage)
    if request.dry_run:
        return await edit_previews.preview(conn, services, run, author, change)
    await edits.make(conn, services, run, author, change)
    return None


async def _change_for(conn: Connection, run: RunRecord, request: EditRequest, *, carries_usage: bool) -> Change:
    fields = dict(request.model_extra or {})
    if request.remove and request.pilot:
        raise Invalid(
            "`remove` erases rows, which rejecting a `pilot` could not take back. Make it an edit of its own."
        )
    thread_id, keeps_corrections = fields.pop("thread_id", None), fields.pop("corrections", None)
    if thread_id not in (None, run.thread_id) or keeps_corrections not in (None, True):
        raise Invalid("An edit keeps the thread's name and its corrections. For a copy without them, fork it.")
    if request.with_rows and not request.back_to:
        raise Invalid("`with_rows` needs the revision to go `back_to`.")
    if "pilot" in request.model_fields_set and request.pilot is None:
        fields["pilot"] = None
    job, plan, brief = run.job, Plan(**run.plan) if run.plan else None, None
    if request.back_to:
        earlier = await revision_records.ending_of(conn, run, request.back_to)
        job, plan, brief = earlier.job.model_copy(update={"budget": run.job.budget}), earlier.plan, earlier.brief
    if "plan" in fields:
        fields["plan"] = restore_secrets(fields["plan"], run.plan)
    written = job.written() | fields
    job = read_job({name: part for name, part in written.items() if part is not None or name not in Job.model_fields})
    if "plan" in fields:
        plan = job.plan
        if run.job.plan is None and run.plan is not None:  # it stays the planner's job, which follows a new goal
            job = job.model_copy(update={"plan": None})
    dropped = [name for name in run.profile if name not in job.inputs] if "inputs" in fields else []
    return Change(
        job.model_copy(update={"inputs": {}}),
        plan,
        InputChanges(
            job.inputs, dropped, request.add, request.remove, as_in=request.back_to if request.with_rows else None
        ),
        "night" if request.refresh else "take_back" if request.back_to else "edit",
        refresh=bool(request.refresh),
        trial=request.pilot,
        carries_usage=carries_usage,
        brief=brief,
    )


async def give(
    conn: Connection, services: Services, run: RunRecord, author: str, giver: str, job: Job, *, night: bool,
    fresh: bool = False, overwrites: bool = False, has_seen: bool = False,
) -> Outcome:  # fmt: skip
    """Apply what a job file or a schedule has changed since it last gave its job.

    With `overwrites`, or if it `has_seen` the thread as it stands, all of the job is applied.
    With `night`, an ended thread is refreshed even if nothing has changed, unless it was cancelled.
    """
    now, last = given_jobs.record_of(job), run.given.get(giver) or run.given[""]
    rebudgeted = job.model_copy(update={"budget": Budget(**last["job"].get("budget", {}))})
    if last["hash"] == given_jobs.request_hash(rebudgeted):  # an older release kept no hash of each input
        last = last | {"inputs": now["inputs"]}
    change = _given_change(run, job, now, last, overwrites=overwrites or has_seen)
    await runs.set_given(conn, run.id, run.given | {giver: now}, giver)
    is_edit = _changes_more_than_budget(run, change)
    has_new_code = bool(edited_since(run, services.toolbox))
    night = night and run.status in ENDED and (is_edit or has_new_code or run.status != "cancelled")
    if not (is_edit or has_new_code or night or fresh):
        if change.job.budget == run.job.budget:
            return "same"
        check_models(run, job.budget, services)  # a larger budget is no edit: it is how a paused run is sent on
        await runs.set_job(conn, run.id, change.job)
        await runs.set_budget(conn, run.id, change.job.budget)
        return "budget"
    cause = "fresh" if fresh else "night" if night else "edit"
    await edits.make(conn, services, run, author, Change(change.job, change.plan, change.inputs, cause, night or fresh))
    return "fresh" if fresh else "edited" if is_edit else "code" if has_new_code else "night"


def _changes_more_than_budget(run: RunRecord, change: Change) -> bool:
    if change.inputs.replaced or change.inputs.dropped or (change.plan and change.plan.written()) != run.plan:
        return True
    return change.job.model_copy(update={"budget": run.job.budget}) != run.job


def _given_change(run: RunRecord, job: Job, now: Row, last: Row, *, overwrites: bool) -> Change:
    """`now` and `last` are the giver's records, as `given_jobs.record_of` makes them."""
    named = {"thread_id": run.job.thread_id}
    mine, base, theirs = (_without_thread_id(each) for each in (now["job"], last["job"], run.job.written()))
    gives_plan, drops_plan = "plan" in mine, "plan" in base and "plan" not in mine
    theirs |= {"plan": run.plan} if run.plan else {}
    if gives_plan:
        mine["plan"] = restore_secrets(mine["plan"], run.plan)
        base["plan"] = base.get("plan", theirs.get("plan"))
    else:
        base.pop("plan", None)
    whole = read_job((mine if overwrites else given_jobs.merged(base, mine, theirs)) | named)
    plan = whole.plan or (Plan(**run.plan) if run.plan else None)
    written_plan = run.job.plan
    if drops_plan:
        plan = written_plan = None
    elif gives_plan and (run.job.plan or not run.plan) and (overwrites or mine["plan"] != base["plan"]):
        written_plan = whole.plan
    inputs = _given_inputs(run, job, now["inputs"], last["inputs"], overwrites=overwrites)
    return Change(whole.model_copy(update={"plan": written_plan}), plan, inputs)


def _given_inputs(
    run: RunRecord, job: Job, now: dict[str, str], last: dict[str, str], *, overwrites: bool
) -> InputChanges:
    """`now` and `last` have a hash of each input."""
    connected = sources.connected(run)
    replaced = {
        name: source
        for name, source in job.inputs.items()
        if (overwrites or now[name] != last.get(name))
        and source.thread != run.thread_id
        and source != connected.get(name)
    }
    dropped = [name for name in run.profile if name not in job.inputs and (overwrites or name in last)]
    return InputChanges(replaced, dropped, is_given=True, keeps_others_rows=not overwrites)


def _without_thread_id(job: Row) -> Row:
    return {name: part for name, part in job.items() if name != "thread_id"}
