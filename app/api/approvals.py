"""What runs ask of people, and their decisions."""

from operator import attrgetter
from typing import Annotated

from pydantic import Field

from ...core.control.decide import Decision, decide
from ...core.spec.errors import NotFound
from ...core.spec.resources import Approval, Page, Run
from ...core.spec.states import ApprovalStatus
from ...core.store import approvals
from .routing import LARGEST_ID, After, App, Approver, Limit, NamedRun, Viewer, control, new_router, page

router = new_router("approvals")


class Decisions(Decision):
    ids: Annotated[list[Annotated[int, Field(ge=0, le=LARGEST_ID)]], Field(min_length=1, max_length=10_000)]


@router.get("/approvals")
async def list_all_approvals(
    who: Viewer, app: App, status: ApprovalStatus | None = None, after: After = 0, limit: Limit = 100
) -> Page[Approval]:
    return page(
        await app.db.read(approvals.page, who.workspace, None, status, after, limit + 1), limit, attrgetter("id")
    )


@router.get("/runs/{thread_id}/approvals")
async def list_approvals(
    run: NamedRun, app: App, status: ApprovalStatus | None = None, after: After = 0, limit: Limit = 100
) -> Page[Approval]:
    return page(
        await app.db.read(approvals.page, run.workspace, run.id, status, after, limit + 1), limit, attrgetter("id")
    )


@router.post("/runs/{thread_id}/approvals/{approval_id}")
async def decide_one(who: Approver, thread_id: str, approval_id: str, app: App, decision: Decision) -> Run:
    """The run continues by itself. The same decision again is harmless, and a different one is a conflict."""
    if not (approval_id.isascii() and approval_id.isdigit() and len(approval_id) < 19):
        raise NotFound(f"The run '{thread_id}' has no approval '{approval_id}'.")
    return await control(
        app, who, thread_id, lambda conn, run: decide(conn, app, run, who, [int(approval_id)], decision)
    )


@router.post("/runs/{thread_id}/approvals")
async def decide_many(who: Approver, thread_id: str, app: App, decisions: Decisions) -> Run:
    """One decision for all of them, or for none if it does not fit one."""
    return await control(app, who, thread_id, lambda conn, run: decide(conn, app, run, who, decisions.ids, decisions))
