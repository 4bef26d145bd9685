"""What routes share: the caller, the run that the path names, paging, and how a JSON body is read."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute

from ...core.control.access import Principal
from ...core.control.views import run_view
from ...core.services import Services
from ...core.spec.jsons import MAX_NESTING, clean, too_deep
from ...core.spec.resources.runs import Run
from ...core.spec.roles import Role
from ...core.store import runs
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from .problems import DOCUMENTED

T = TypeVar("T")
LARGEST_ID = 2**62


class _CleanRequest(Request):
    async def json(self) -> Any:
        body = await super().json()
        if too_deep(body):
            raise HTTPException(422, f"The body nests more than {MAX_NESTING} levels deep.")
        return clean(body)


class _CleanRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_clean(request: Request) -> Response:
            return await handle(_CleanRequest(request.scope, request.receive))

        return handle_clean


def new_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=_CleanRoute, responses=DOCUMENTED)


async def _services(request: Request) -> Services:
    return request.app.state.services


def require_role(who: Principal, role: Role) -> Principal:
    if not who.may(role):
        raise HTTPException(403, f"This takes the role {role}, and the key '{who.name}' has the role {who.role}.")
    return who


def _with_role(role: Role) -> Any:
    async def caller(request: Request) -> Principal:
        return require_role(request.state.who, role)

    return Depends(caller)


App = Annotated[Services, Depends(_services)]
Viewer = Annotated[Principal, _with_role("viewer")]
Reviewer = Annotated[Principal, _with_role("reviewer")]
Approver = Annotated[Principal, _with_role("approver")]
Operator = Annotated[Principal, _with_role("operator")]
Limit = Annotated[int, Query(ge=1, le=1000)]
Search = Annotated[str | None, Query(max_length=1000, description="Words to find, in any letter case.")]
RevisionNumber = Annotated[int | None, Query(ge=1, lt=2**31, description="As that revision left it.")]
After = Annotated[int, Query(ge=0, le=LARGEST_ID)]


async def _named_run(thread_id: str, app: App, who: Viewer) -> RunRecord:
    return await app.db.read(runs.find, who.workspace, thread_id)


NamedRun = Annotated[RunRecord, Depends(_named_run)]


def page(rows: Sequence[T], limit: int, cursor: Callable[[T], Any]) -> Any:
    """Fetch `limit + 1` rows for it: the extra one shows that there is a next page."""
    return {"data": rows[:limit], "next": str(cursor(rows[limit - 1])) if len(rows) > limit else None}


async def control(
    app: Services, who: Principal, thread_id: str, change: Callable[[Connection, RunRecord], Awaitable[None]]
) -> Run:
    """Change a run under its row lock, and answer with it."""
    async with app.db.transaction() as conn:
        run = await runs.find(conn, who.workspace, thread_id, lock=True)
        await change(conn, run)
        return await run_view(conn, app, run.id)
