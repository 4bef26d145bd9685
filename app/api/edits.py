"""Editing a job in place, and the revisions that result."""

from operator import attrgetter
from typing import Any, Literal

from ...core.control import edit_requests, revision_records
from ...core.control.edit_requests import EditRequest
from ...core.control.intake import intake
from ...core.control.views import run_view
from ...core.edits.sources import connected
from ...core.spec.resources.common import Page
from ...core.spec.resources.runs import EditPreview, Revision, Run
from ...core.spec.secret_headers import hide_secrets
from ...core.store import revisions, runs
from .dependencies import LARGEST_ID, After, App, Limit, NamedRun, Operator, new_router, page

router = new_router("runs")


@router.post("/runs/{thread_id}/edit")
async def edit_run(who: Operator, thread_id: str, app: App, body: EditRequest | None = None) -> Run | EditPreview:
    """Changes the job in place, in any status, and pays only for the change. A dry run gives a preview."""
    request = body or EditRequest()
    async with intake(app, who, reads_files=bool(request.add) or "inputs" in (request.model_extra or {})) as conn:
        run = await runs.find(conn, who.workspace, thread_id, lock=True)
        return await edit_requests.edit(conn, app, run, who.name, request) or await run_view(conn, app, run.id)


@router.get("/runs/{thread_id}/revisions")
async def list_revisions(
    run: NamedRun, app: App, order: Literal["oldest", "newest"] = "oldest", after: After = 0, limit: Limit = 100
) -> Page[Revision]:
    async with app.db.connection() as conn:
        if order == "oldest":
            records = await revisions.after(conn, run.id, min(after, run.revision), limit + 1)
        else:
            records = await revisions.before(conn, run.id, min(after or LARGEST_ID, run.revision + 1), limit + 1)
        found = page(records, limit, attrgetter("number"))
        return found | {"data": [await revision_records.summary_of(conn, app, run, each) for each in found["data"]]}


@router.get("/runs/{thread_id}/job")
async def get_job(run: NamedRun) -> dict[str, Any]:
    """The job as it stands, with the plan in use. An input that was uploaded names the thread that has its rows."""
    sources = {name: source.written() for name, source in connected(run).items()}
    inputs = {name: sources.get(name, {"thread": run.thread_id}) for name in run.profile}
    rules = {"constraints": run.brief.constraints} if run.brief and run.brief.constraints else {}
    given = {name: part for name, part in run.job.written().items() if name not in ("thread_id", "plan")}
    job = {"thread_id": run.thread_id, "goal": run.job.goal} | given | rules | {"inputs": inputs, "plan": run.plan}
    return hide_secrets({name: part for name, part in job.items() if part not in (None, {})})
