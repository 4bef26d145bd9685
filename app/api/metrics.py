"""Prometheus: this process's counters, and gauges of the caller's workspace from the database."""

from typing import get_args

from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from ...core.spec.states import RunStatus
from ...core.store import gauges
from ...core.store.records import DEFAULT_WORKSPACE
from .dependencies import App, Viewer, new_router

router = new_router("server", prefix="")

_OF_WORKSPACE = {
    "pending_approvals": "Approvals that wait for a person.",
    "pending_webhooks": "Webhooks that are not yet delivered.",
    "failing_schedules": "Schedules whose last start failed.",
}


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(who: Viewer, app: App) -> PlainTextResponse:
    """In Prometheus's text format."""
    by_status = await app.db.read(gauges.runs_by_status, who.workspace)
    counts = await app.db.read(gauges.counts, who.workspace, app.settings.lease_seconds)
    state = CollectorRegistry()
    runs = Gauge("perdure_runs", "Runs, by status.", ["workspace", "status"], registry=state)
    for status in get_args(RunStatus):
        runs.labels(who.workspace, status).set(by_status.get(status, 0))
    for name, meaning in _OF_WORKSPACE.items():
        Gauge(f"perdure_{name}", meaning, ["workspace"], registry=state).labels(who.workspace).set(counts[name])
    Gauge("perdure_workers", "Workers with a fresh heartbeat.", registry=state).set(counts["workers"])
    # The counters tell of every workspace's models, tools and spending.
    counters = generate_latest() if who.workspace == DEFAULT_WORKSPACE else b""
    return PlainTextResponse(counters + generate_latest(state), media_type=CONTENT_TYPE_PLAIN_0_0_4)
