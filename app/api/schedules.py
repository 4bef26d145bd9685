"""Jobs that start by the clock."""

from operator import attrgetter, itemgetter
from typing import Any

from fastapi import Response

from ...core.control.intake import intake, names_files
from ...core.control.revision_records import view_of
from ...core.control.schedules import NewSchedule, create, start_now
from ...core.control.views import run_view, run_views
from ...core.spec.resources.common import Page
from ...core.spec.resources.runs import Run, Schedule
from ...core.store import revisions, runs, schedules
from ...core.store.records import SCHEDULED
from .dependencies import LARGEST_ID, After, App, Limit, Operator, Viewer, new_router, page

router = new_router("schedules")
_OR_KNOWN: Any = {200: {"model": Schedule, "description": "The schedule that the same request made before."}}


@router.post("/schedules", status_code=201, responses=_OR_KNOWN)
async def create_schedule(who: Operator, new: NewSchedule, app: App, response: Response) -> Schedule:
    """The job is checked now, as if it were started."""
    async with intake(app, who, reads_files=bool(new.job and names_files(new.job))) as conn:
        schedule, created = await create(conn, app, who, new)
    response.status_code = 201 if created else 200
    return Schedule.model_validate(schedule)


@router.get("/schedules")
async def list_schedules(who: Viewer, app: App, after: After = 0, limit: Limit = 100) -> Page[Schedule]:
    return page(await app.db.read(schedules.page, who.workspace, after, limit + 1), limit, itemgetter("id"))


@router.get("/schedules/{name}")
async def get_schedule(who: Viewer, name: str, app: App) -> Schedule:
    return Schedule.model_validate(await app.db.read(schedules.find, who.workspace, name))


@router.get("/schedules/{name}/runs")
async def list_scheduled_runs(who: Viewer, name: str, app: App, after: After = 0, limit: Limit = 100) -> Page[Run]:
    """Newest first. Those of an incremental schedule are the revisions of its thread."""
    async with app.db.connection() as conn:
        schedule = await schedules.find(conn, who.workspace, name)
        if schedule["incremental"] and schedule["newest"]:
            thread = await runs.find(conn, who.workspace, schedule["newest"]["thread_id"])
            earlier = await revisions.before(conn, thread.id, min(after or LARGEST_ID, thread.revision + 1), limit + 1)
            found = page(earlier, limit, attrgetter("number"))
            return found | {"data": [await view_of(conn, app, thread, each) for each in found["data"]]}
        found = page(await runs.named(conn, who.workspace, SCHEDULED + name, after, limit + 1), limit, attrgetter("id"))
        return found | {"data": await run_views(conn, app, found["data"])}


@router.post("/schedules/{name}/runs", status_code=201)
async def start_scheduled_run(who: Operator, name: str, app: App) -> Run:
    """Starts one now, as the clock would."""
    async with intake(app, who, reads_files=True) as conn:
        return await run_view(conn, app, (await start_now(conn, app, who, name)).id)


@router.delete("/schedules/{name}", status_code=204)
async def delete_schedule(who: Operator, name: str, app: App) -> None:
    """Its runs and uploads stay."""
    await app.db.write(schedules.delete, who.workspace, name)
