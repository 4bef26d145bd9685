"""The FastAPI application."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from ...core.accuracy.doubt_orders import DoubtOrders
from ...core.control.access import Principal
from ...core.services import Services
from ..console import routes as console
from ..langgraph.mount import mount
from ..mcp.route import McpRoute
from . import (
    accuracy,
    agents,
    approvals,
    boxes,
    edits,
    files,
    health,
    inquiries,
    items,
    links,
    memories,
    metrics,
    problems,
    runs,
    schedules,
    tables,
    trail,
)
from .guard import Guard

_ROUTES = (
    health, files, runs, edits, items, tables, approvals, agents, trail, memories, schedules, metrics, inquiries, links,
    accuracy, boxes,
)  # fmt: skip


def create_app(
    services: Services, *, trusted: Principal | None = None, on_change: Callable[[], None] | None = None
) -> FastAPI:
    """`trusted` is for a caller in the same process, which has the database itself and so needs no key."""
    app = FastAPI(
        title="Perdure",
        version=version("perdure"),
        summary="Long LLM agent jobs that finish, whatever crashes on the way.",
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        telemetry={"operation_spans": False, "logs": False, "auto_configure": False},  # see ops/traces.py
    )
    app.state.services, app.state.doubt_orders = services, DoubtOrders(services)
    problems.install(app)
    app.add_middleware(Guard, services=services, trusted=trusted, on_change=on_change)
    for module in _ROUTES:
        app.include_router(module.router)
    console.install(app)
    mount(app)
    app.add_route("/mcp", McpRoute(services), include_in_schema=False)  # pyright: ignore[reportArgumentType]
    app.openapi = partial(_with_strategies, app.openapi, list(services.strategies))
    return app


def _with_strategies(describe: Callable[[], dict[str, Any]], names: list[str]) -> dict[str, Any]:
    """The job format does not know which strategies there are, and its readers should."""
    described = describe()
    described["components"]["schemas"]["Step"]["properties"]["strategy"]["enum"] = names
    return described
