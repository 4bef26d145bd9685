"""Jobs that start by the clock."""

from operator import itemgetter
from typing import Any

from fastapi import Response

from ...core.control.intake import intake, names_files
from ...core.control.schedules import NewSchedule, create
from ...core.spec.resources import Page, Schedule
from ...core.store import schedules
from .routing import After, App, Limit, Operator, Viewer, new_router, page

router = new_router("schedules")
_OR_KNOWN: Any = {200: {"model": Schedule, "description": "The schedule that the same request made before."}}


@router.post("/schedules", status_code=201, responses=_OR_KNOWN)
async def create_schedule(who: Operator, new: NewSchedule, app: App, response: Response) -> Schedule:
    """The job is checked now, as if it were started."""
    async with intake(app, who, reads_files=names_files(new.job)) as conn:
        schedule, created = await create(conn, app, who, new)
    response.status_code = 201 if created else 200
    return Schedule(**schedule)


@router.get("/schedules")
async def list_schedules(who: Viewer, app: App, after: After = 0, limit: Limit = 100) -> Page[Schedule]:
    return page(await app.db.read(schedules.page, who.workspace, after, limit + 1), limit, itemgetter("id"))


@router.get("/schedules/{name}")
async def get_schedule(who: Viewer, name: str, app: App) -> Schedule:
    return Schedule(**await app.db.read(schedules.find, who.workspace, name))


@router.delete("/schedules/{name}", status_code=204)
async def delete_schedule(who: Operator, name: str, app: App) -> None:
    """Its runs and uploads stay."""
    await app.db.write(schedules.delete, who.workspace, name)
