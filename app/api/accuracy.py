"""How right a table is, and making it better: audits, asking like rows again, and tryouts."""

from operator import attrgetter
from typing import Annotated

from fastapi import Path, Query

from ...core.accuracy import audits
from ...core.control import reasks, tryouts
from ...core.control.intake import intake
from ...core.spec.accuracy import Audit, AuditGold, AuditRequest, Reasked, ReaskRequest, Tryout, TryoutRequest
from ...core.spec.resources.common import Page
from ...core.spec.resources.runs import Run
from ...core.store import audits as stored_audits
from ...core.store import runs
from ...core.store import tryouts as stored_tryouts
from .dependencies import LARGEST_ID, After, App, Limit, NamedRun, Operator, Reviewer, control, new_router, page

router = new_router("accuracy")

AuditId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Within = Annotated[float, Query(gt=0, le=0.5, description="The target for `more_rows`: 0.03 is three points each way.")]


@router.post("/runs/{thread_id}/audits", status_code=201)
async def draw_audit(who: Reviewer, thread_id: str, app: App, body: AuditRequest | None = None) -> Audit:
    """Draws rows at random, for people to confirm or correct.

    While the table is the same, a larger audit begins with the rows of the last one."""
    async with app.db.transaction() as conn:
        run = await runs.find(conn, who.workspace, thread_id, lock=True)
        drawn = await audits.draw(conn, run, who.name, body or AuditRequest())
    return await app.db.read(audits.view, run, drawn)


@router.get("/runs/{thread_id}/audits")
async def list_audits(
    run: NamedRun, app: App, step: str | None = None, within: Within = audits.USUAL_TARGET, after: After = 0,
    limit: Limit = 10,
) -> Page[Audit]:  # fmt: skip
    """Newest first."""
    found = await app.db.read(stored_audits.newest, run.id, step, after or None, limit + 1)
    paged = page(found, limit, attrgetter("id"))
    return paged | {"data": [await app.db.read(audits.view, run, each, within) for each in paged["data"]]}


@router.get("/runs/{thread_id}/audits/{audit_id}")
async def get_audit(run: NamedRun, app: App, audit_id: AuditId, within: Within = audits.USUAL_TARGET) -> Audit:
    """For each field, the share of the model's own values that are right, with its 95% bounds."""
    async with app.db.connection() as conn:
        return await audits.view(conn, run, await audits.find(conn, run, audit_id), within)


@router.post("/runs/{thread_id}/audits/{audit_id}/gold")
async def give_audit_gold(_: Reviewer, run: NamedRun, app: App, audit_id: AuditId, body: AuditGold) -> Audit:
    """A table of right values stands in for people, in the sample's rows that it has. It changes no cell."""
    audit = await app.db.read(audits.find, run, audit_id)
    await audits.take_gold(app.db, run, audit, body)
    return await app.db.read(audits.view, run, audit)


@router.post("/runs/{thread_id}/reask")
async def reask_like_rows(_: Operator, run: NamedRun, app: App, body: ReaskRequest | None = None) -> Reasked:
    """Asks again for the rows that are like corrected ones, with those as examples."""
    return await reasks.reask(app, run, body or ReaskRequest())


@router.post("/runs/{thread_id}/tryouts", status_code=201)
async def start_tryout(who: Operator, run: NamedRun, app: App, body: TryoutRequest) -> Tryout:
    """Tries a change of one step on the rows that people have judged, in a fork. The table stays as it is."""
    async with intake(app, who, reads_files=False) as conn:
        return await tryouts.view(conn, run, await tryouts.start(conn, app, who, run, body))


@router.get("/runs/{thread_id}/tryouts")
async def list_tryouts(run: NamedRun, app: App, step: str | None = None, limit: Limit = 10) -> Page[Tryout]:
    """The newest."""
    async with app.db.connection() as conn:
        found = await stored_tryouts.newest(conn, run.id, step, limit)
        return Page(data=[await tryouts.view(conn, run, each) for each in found], next=None)


@router.get("/runs/{thread_id}/tryouts/{tryout_id}")
async def get_tryout(run: NamedRun, app: App, tryout_id: str) -> Tryout:
    """Right, wrong and cost, beside today's."""
    async with app.db.connection() as conn:
        return await tryouts.view(conn, run, await tryouts.find(conn, run, tryout_id))


@router.post("/runs/{thread_id}/tryouts/{tryout_id}/adopt")
async def adopt_tryout(who: Operator, thread_id: str, app: App, tryout_id: str) -> Run:
    """Makes the change to the job, as an edit. The rows that were tried are not paid for again."""
    return await control(app, who, thread_id, lambda conn, run: tryouts.adopt(conn, app, run, who.name, tryout_id))
