"""Starting, reading and steering runs."""

from operator import attrgetter
from typing import Annotated, Any

from fastapi import Body, Response
from pydantic import Field

from ...core.control import controls, revision_records, submissions
from ...core.control.intake import intake, names_files
from ...core.control.views import run_view, run_views
from ...core.documents import ocr
from ...core.spec.job import Budget, Job, Prose, Strict
from ...core.spec.resources.common import Page
from ...core.spec.resources.runs import Run
from ...core.spec.states import RunStatus
from ...core.store import runs
from .dependencies import (
    After,
    App,
    Limit,
    NamedRun,
    Operator,
    RevisionNumber,
    Search,
    Viewer,
    control,
    new_router,
    page,
)

router = new_router("runs")
_OR_KNOWN: Any = {200: {"model": Run, "description": "The run that the same request made before."}}


class Resume(Strict):
    budget: Budget | None = None


class Retry(Strict):
    step: str | None = None
    keys: list[str] | None = None
    hint: Annotated[str, Field(max_length=10_000)] | None = None
    redo: bool = Field(default=False, description="Also run the step's succeeded items again.")


class Replan(Strict):
    instruction: Prose


@router.post("/runs", status_code=201, responses=_OR_KNOWN)
async def start_run(who: Operator, job: Job, app: App, response: Response) -> Run:
    async with intake(app, who, reads_files=names_files(job)) as conn:
        run, created = await submissions.start(conn, app, who, job)
        response.status_code = 201 if created else 200
        return await run_view(conn, app, run.id)


@router.get("/runs")
async def list_runs(
    who: Viewer, app: App, status: RunStatus | None = None, q: Search = None, after: After = 0, limit: Limit = 100,
    families: bool = False,
) -> Page[Run]:  # fmt: skip
    """Newest first. `q` is part of the goal, the thread id or the name of whoever started it.

    With `families`, the filters and the limit count only runs that are no forks, and a page ends with their forks."""
    async with app.db.connection() as conn:
        newest = await runs.page(conn, who.workspace, status, after, limit + 1, q, without_forks=families)
        found = page(newest, limit, attrgetter("id"))
        forks = await runs.forks_of(conn, [run.id for run in found["data"]]) if families else []
        return found | {"data": await run_views(conn, app, [*found["data"], *forks])}


@router.get("/runs/{thread_id}")
async def get_run(run: NamedRun, app: App, revision: RevisionNumber = None) -> Run:
    if revision is not None:
        return await app.db.read(revision_records.view_at, app, run, revision)
    return (await app.db.read(run_views, app, [run]))[0]


@router.post("/runs/{thread_id}/pause")
async def pause_run(who: Operator, thread_id: str, app: App) -> Run:
    """Starts nothing new, keeps the calls under way, then frees the worker."""
    return await control(app, who, thread_id, controls.pause)


@router.post("/runs/{thread_id}/resume")
async def resume_run(who: Operator, thread_id: str, app: App, body: Resume | None = None) -> Run:
    """A budget is merged into the run's. Never answers an approval."""
    return await control(app, who, thread_id, lambda conn, run: controls.resume(conn, app, run, body and body.budget))


@router.post("/runs/{thread_id}/cancel")
async def cancel_run(who: Operator, thread_id: str, app: App) -> Run:
    """Ends the revision. Finished cells stay, and a later edit starts the next."""
    return await control(app, who, thread_id, lambda conn, run: controls.cancel(conn, run, who))


@router.post("/runs/{thread_id}/retry")
async def retry_run(who: Operator, thread_id: str, app: App, body: Retry | None = None) -> Run:
    """Runs the failed items again, then what depends on them."""
    ask = body or Retry()
    has_ocr = ocr.is_offered(app.settings)
    return await control(
        app,
        who,
        thread_id,
        lambda conn, run: controls.retry(conn, run, ask.step, ask.keys, ask.hint, redo=ask.redo, has_ocr=has_ocr),
    )


@router.post("/runs/{thread_id}/replan")
async def replan_run(who: Operator, thread_id: str, app: App, body: Replan) -> Run:
    return await control(app, who, thread_id, lambda conn, run: controls.replan(conn, app, run, who, body.instruction))


@router.post("/runs/{thread_id}/fork", status_code=201, responses=_OR_KNOWN)
async def fork_run(
    who: Operator,
    parent: NamedRun,
    app: App,
    response: Response,
    changes: Annotated[dict[str, Any] | None, Body()] = None,
) -> Run:
    """A separate copy, for experiments. Each field of the job that is given replaces the parent's, and null removes it.

    With `refresh: true` the fork reads the connections again."""
    async with intake(app, who, reads_files="inputs" in (changes or {})) as conn:
        run, created = await submissions.fork(conn, app, who, parent, changes or {})
        response.status_code = 201 if created else 200
        return await run_view(conn, app, run.id)


@router.delete("/runs/{thread_id}", status_code=204)
async def delete_run(who: Operator, thread_id: str, app: App) -> None:
    """Removes an ended run, its data, and the uploads that no other run uses."""
    async with app.db.transaction() as conn:
        await controls.delete(conn, await runs.find(conn, who.workspace, thread_id, lock=True))
