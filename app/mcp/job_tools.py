"""The tools that start, change and follow a job. Their docstrings are what an assistant reads."""

import asyncio
import time
from typing import Annotated, Literal

from pydantic import Field

from ...core.control import controls, edit_requests, submissions
from ...core.control.assistant_limits import Limits
from ...core.control.intake import intake, names_files
from ...core.documents import ocr
from ...core.spec.connections import usable_in
from ...core.spec.errors import Invalid
from ...core.spec.job import Budget, Grant, Input, Job, Name, OutputField, Plan, Strict, parse, read_job
from ...core.spec.job_schema import job_schema
from ...core.spec.jsons import Row, clip
from ...core.spec.secret_headers import restore_secrets
from ...core.spec.validation import Rules
from ...core.store import runs
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from ...nodes.plans.plan_format import manual
from ..api import edits as edit_routes
from .reports import as_data, report
from .visit import Offer, Visit

RUNS_A_PAGE = 20
_LIMITED = {"tools", "budget", "webhook_url", "approve_plan", "pilot"}


class JobArguments(Strict):
    job: Row


async def start_job(visit: Visit, asked: JobArguments) -> Row:
    """Start a long job over many documents or rows, such as a table with a row for each file. It returns at once.
    The job goes on after you have gone and survives crashes. Follow it with get_run.

    Only `goal` is required: without `plan`, a model writes one. A table from documents, each value with its quote:
    {"thread_id": "leases", "goal": "Tabulate the leases.", "inputs": {"docs": {"files": ["leases/"]}},
     "plan": {"steps": [{"id": "extract", "action": "Find the tenant and the rent.", "for_each": "docs",
       "evidence": true,
       "fields": [{"name": "tenant"}, {"name": "rent", "type": "number", "description": "The rent for a month"}]}]}}

    An input is {"files": [FILE, ...]} for documents, {"rows": FILE} for a CSV or workbook, or {"items": [JSON, ...]}.
    A field's type is string, integer, number, boolean, date or list. job_format has the other steps and tools.
    Each action on the outside world waits for a person's approval, which you cannot give. Sending the same job
    under the same thread_id again starts nothing new."""
    limits = Limits(visit.services.settings)
    job = limits.job(read_job(asked.job))
    async with intake(visit.services, visit.who, reads_files=names_files(job)) as conn:
        job = job.model_copy(update={"inputs": await visit.uploaded(conn, job.inputs)})
        run, _ = await submissions.start(conn, visit.services, visit.who, job, visit.placement)
        await limits.note(conn, run.id)
        return await report(conn, visit, run.id)


class RunArguments(Strict):
    thread_id: str
    wait_seconds: Annotated[float, Field(ge=0, le=50)] = Field(0, description="Wait so long for it to come to rest.")
    with_job: bool = Field(False, description="Also give the job and its plan as they stand, for edit_job.")


async def get_run(visit: Visit, asked: RunArguments) -> Row:
    """How a job stands: its status, each step's counts, the tables and columns for query_table, what it has cost,
    what has failed or waits for a person, and what to do `next`. While it is `queued` or `running`, call again with
    wait_seconds."""
    run, until = await visit.find(asked.thread_id), time.monotonic() + asked.wait_seconds
    while run.status in ("queued", "running") and time.monotonic() < until:
        await asyncio.sleep(visit.services.settings.poll_seconds)
        run = await visit.find(asked.thread_id)
    told = await visit.services.db.read(report, visit, run.id)
    return told | {"job": await edit_routes.get_job(run)} if asked.with_job else told


class ListArguments(Strict):
    search: Annotated[str, Field(max_length=1000)] | None = Field(None, description="Part of a goal or thread_id.")
    after: Annotated[int, Field(ge=0, le=2**62)] = Field(0, description="The `next_after` of the last page.")


async def list_runs(visit: Visit, asked: ListArguments) -> Row:
    """The jobs that exist, newest first, also those of earlier conversations."""
    page = await visit.services.db.read(
        runs.page, visit.who.workspace, None, asked.after, RUNS_A_PAGE + 1, asked.search
    )
    listed = [{"thread_id": run.thread_id, "status": run.status, "goal": clip(run.job.goal, 200)} for run in page]
    next_after = page[RUNS_A_PAGE - 1].id if len(page) > RUNS_A_PAGE else None
    return as_data({"runs": listed[:RUNS_A_PAGE], "next_after": next_after}, "runs")


class EditArguments(Strict, extra="allow"):
    thread_id: str
    add_fields: dict[str, list[Row]] = Field(
        {}, description="By step: columns to add, written as in `fields`. One with a known name replaces that column."
    )
    add: dict[str, Row] = Field({}, description='By input: more rows, such as {"docs": {"files": [FILE]}}.')
    changes: Row = Field({}, description="Fields of the job to replace whole, such as `plan`. Null removes one.")
    refresh: bool = Field(False, description="Read the job's connections again.")
    was_revision: int | None = Field(None, description="Refuse the edit if the job is no longer at this revision.")
    dry_run: bool = Field(False, description="Only say what it would ask and cost.")


async def edit_job(visit: Visit, asked: EditArguments) -> Row:
    """Change a job in place, in any status. Only the change is paid for, and people's corrections stay.
    One more column: {"thread_id": "leases", "add_fields": {"extract": [{"name": "ends", "type": "date"}]}}
    For other changes to steps, take the plan from get_run with with_job, and send it whole as `changes.plan`.
    Then follow it with get_run. From your edit on, each action of the job waits for a person, whoever started it."""
    changes = (asked.model_extra or {}) | asked.changes  # the edit route's own form works too
    if "remove" in changes:
        raise Invalid("Only a person can erase rows, since their corrections go too. Leave them out with a `where`.")
    if reserved := changes.keys() - {*Job.model_fields}:
        raise Invalid(f"A job has no field `{min(reserved)}`. It has: {', '.join(Job.model_fields)}.")
    async with intake(visit.services, visit.who, reads_files=bool(asked.add) or "inputs" in changes) as conn:
        run = await runs.find(conn, visit.who.workspace, asked.thread_id, lock=True)
        limits = Limits(visit.services.settings, run.job)
        job = limits.job(_after(run, changes))
        request = changes | {name: getattr(asked, name) for name in ("refresh", "was_revision", "dry_run")}
        request |= job.model_dump(mode="json", include=_LIMITED - {"pilot"})
        if run.job.pilot and not request.get("pilot"):
            request.pop("pilot", None)
        if asked.add_fields:
            request["plan"] = _with_fields(changes.get("plan") or run.plan, asked.add_fields)
        if "plan" in request and run.plan:
            plan = limits.plan(None if request["plan"] is None else parse(Plan, request["plan"]), Plan(**run.plan))
            request["plan"] = plan and plan.written()
        for name, inputs in (("inputs", changes.get("inputs")), ("add", asked.add)):
            if inputs:
                request[name] = await _uploaded(conn, visit, run, inputs)
        edit = parse(edit_requests.EditRequest, request)
        preview = await edit_requests.edit(conn, visit.services, run, visit.who.name, edit, carries_usage=True)
        if preview:
            summary = preview.model_dump(mode="json", exclude={"set_aside"})
            return summary | {"corrections_set_aside": len(preview.set_aside), "notices": limits.lowered}
        await runs.set_budget(conn, run.id, job.budget)  # a person may have raised it without an edit
        await limits.note(conn, run.id)
        return await report(conn, visit, run.id)


def _after(run: RunRecord, changes: Row) -> Job:
    """The job with those of the changes that an assistant is limited in. A limit that they leave out stays."""
    written = run.job.written() | {name: part for name, part in changes.items() if name in _LIMITED}
    job = read_job(
        {name: part for name, part in restore_secrets(written, run.job.written()).items() if part is not None}
    )
    return job.model_copy(update={"budget": job.budget.over(run.budget) if changes.get("budget") else run.budget})


def _with_fields(plan: Row | None, added: dict[str, list[Row]]) -> Row:
    if plan is None:
        raise Invalid("The job has no plan yet. Wait with get_run until it has its steps.")
    whole: Plan = parse(Plan, plan)
    tables = {step.id: step for step in whole.steps if step.fields}
    for step_id, fields in added.items():
        if step_id not in tables:
            raise Invalid(f"There is no step '{step_id}' with fields. These have some: {', '.join(tables) or 'none'}.")
        by_name = {
            each.name: each for each in (*(tables[step_id].fields or ()), *(parse(OutputField, f) for f in fields))
        }
        whole = whole.replacing(step_id, tables[step_id].model_copy(update={"fields": list(by_name.values())}))
    return whole.written()


class _Inputs(Strict):
    inputs: dict[Name, Input]


async def _uploaded(conn: Connection, visit: Visit, run: RunRecord, inputs: object) -> Row:
    taken = await visit.uploaded(conn, parse(_Inputs, {"inputs": inputs}).inputs, run)
    return {name: source.written() for name, source in taken.items()}


class SteerArguments(Strict):
    thread_id: str
    action: Literal["pause", "resume", "cancel", "retry"]
    budget: Row | None = Field(None, description='With `resume`: new limits, such as {"max_cost_usd": 10}.')


async def steer_run(visit: Visit, asked: SteerArguments) -> Row:
    """Pause, resume or cancel a job, or `retry` its failed items. Finished rows stay, and are not paid for again."""
    services, limits = visit.services, Limits(visit.services.settings)
    if asked.budget and asked.action != "resume":
        raise Invalid("`budget` goes with the action `resume`. At other times, change it with edit_job.")
    async with services.db.transaction() as conn:
        run = await runs.find(conn, visit.who.workspace, asked.thread_id, lock=True)
        match asked.action:
            case "pause":
                await controls.pause(conn, run)
            case "cancel":
                await controls.cancel(conn, run, visit.who)
            case "retry":
                await controls.retry(conn, run, has_ocr=ocr.is_offered(services.settings))
            case "resume":
                budget = parse(Budget, asked.budget) if asked.budget else None
                await controls.resume(conn, services, run, budget, run.queue)
                if budget:
                    await runs.set_budget(conn, run.id, limits.budget(budget.over(run.budget)))
        await limits.note(conn, run.id)
        return await report(conn, visit, run.id)


class FormatArguments(Strict):
    with_schema: bool = Field(False, description="Also give every option, as JSON Schema. It is long.")


async def job_format(visit: Visit, asked: FormatArguments) -> Row:
    """How to write a plan of several steps, with this server's strategies, tools, connections and budget. Read it
    for anything beyond one table: a report, a workbook, labels, totals, mail or web requests."""
    services, toolbox = visit.services, visit.services.toolbox.of_workspace(visit.who.workspace)
    connections = usable_in(visit.who.workspace, services.settings.connections)
    rules = Rules({}, toolbox, services.strategies, dict.fromkeys(toolbox.tools, Grant()), connections)
    told = {
        "plan": manual(rules),
        "tools_that_need_an_entry": {
            "names": [name for name, tool in toolbox.tools.items() if tool.needs_grant],
            "how": 'Beside `plan`, put "tools": {NAME: {}}. Each action then waits for a person.',
        },
        "connections": {
            "names": list(connections),
            "how": 'An input reads one with {"connection": NAME} and `sql`, `files` or `rows`.',
        },
        "largest_budget": services.settings.default_budget.written(),
    }
    return told | {"schema": job_schema(services.strategies)} if asked.with_schema else told


OFFERS = (
    Offer(start_job, JobArguments, "operator"),
    Offer(get_run, RunArguments, "viewer", reads=True),
    Offer(list_runs, ListArguments, "viewer", reads=True),
    Offer(edit_job, EditArguments, "operator"),
    Offer(steer_run, SteerArguments, "operator"),
    Offer(job_format, FormatArguments, "viewer", reads=True),
)
