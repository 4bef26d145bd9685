"""What runs ask of people, and their decisions."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import Field

from ...core.control.access import Principal
from ...core.control.decisions import Decision, decide
from ...core.control.views import approval_views, run_view
from ...core.services import Services
from ...core.spec.errors import NotFound
from ...core.spec.resources.actions import Approval, RunAfterDecision
from ...core.spec.resources.common import Page
from ...core.spec.states import ApprovalKind, ApprovalStatus
from ...core.store import approvals, runs
from .dependencies import LARGEST_ID, After, App, Approver, Limit, NamedRun, Search, Viewer, new_router, page

router = new_router("approvals")
ApprovalId = Annotated[int, Field(ge=0, le=LARGEST_ID)]


class Decisions(Decision):
    ids: Annotated[list[ApprovalId], Field(min_length=1, max_length=10_000)]
    only_pending: bool = Field(default=False, description="Pass over those that have ended otherwise, and not refuse.")


@dataclass
class Wanted:
    status: ApprovalStatus | None = None
    kind: ApprovalKind | None = None
    q: Search = None
    step: str | None = None
    key: str | None = None
    id: Annotated[list[ApprovalId] | None, Query(max_length=1000)] = None
    order: Literal["oldest", "newest"] = "oldest"
    after: After = 0
    limit: Limit = 100


async def _listed(app: Services, workspace: str, run_id: int | None, wanted: Wanted) -> Page[Approval]:
    async with app.db.connection() as conn:
        found = await approvals.page(
            conn,
            workspace,
            run_id,
            wanted.status,
            wanted.after,
            wanted.limit + 1,
            kind=wanted.kind,
            q=wanted.q,
            place=(wanted.step, wanted.key),
            ids=wanted.id,
            newest=wanted.order == "newest",
        )
        return page(await approval_views(conn, found), wanted.limit, attrgetter("id"))


async def _decided(
    app: Services, who: Principal, thread_id: str, ids: list[int], decision: Decision, *, only_pending: bool = False
) -> RunAfterDecision:
    async with app.db.transaction() as conn:
        run = await runs.find(conn, who.workspace, thread_id, lock=True)
        passed_over = await decide(conn, app, run, who, ids, decision, only_pending=only_pending)
        view = await run_view(conn, app, run.id)
        return RunAfterDecision(**dict(view), passed_over=await approval_views(conn, passed_over))


@router.get("/approvals")
async def list_all_approvals(who: Viewer, app: App, wanted: Annotated[Wanted, Depends()]) -> Page[Approval]:
    return await _listed(app, who.workspace, None, wanted)


@router.get("/runs/{thread_id}/approvals")
async def list_approvals(run: NamedRun, app: App, wanted: Annotated[Wanted, Depends()]) -> Page[Approval]:
    return await _listed(app, run.workspace, run.id, wanted)


@router.post("/runs/{thread_id}/approvals/{approval_id}")
async def decide_one(who: Approver, thread_id: str, approval_id: str, app: App, decision: Decision) -> RunAfterDecision:
    """The run continues by itself. The same decision again is harmless, and a different one is a conflict."""
    if not (approval_id.isascii() and approval_id.isdigit() and len(approval_id) < 19):
        raise NotFound(f"The run '{thread_id}' has no approval '{approval_id}'.")
    return await _decided(app, who, thread_id, [int(approval_id)], decision)


@router.post("/runs/{thread_id}/approvals")
async def decide_many(who: Approver, thread_id: str, app: App, decisions: Decisions) -> RunAfterDecision:
    """One decision for all of them, or for none if it does not fit one."""
    return await _decided(app, who, thread_id, decisions.ids, decisions, only_pending=decisions.only_pending)
