"""What a worker does over and over outlasts an error."""

import pytest

from perdure.app.worker import heartbeat, worker
from perdure.core.store import dispatch
from support.api import eventually
from support.jobs import job
from support.site import sql


@pytest.mark.parametrize("query", ["held_by", "orphans", "beat"])
async def test_polling_sweeping_and_the_heartbeat_go_on_after_an_error(launch, monkeypatch, query):
    api = await launch()
    real, calls = getattr(dispatch, query), []

    def failing_once(*args):
        calls.append(query)
        if len(calls) == 1:
            raise KeyError("a bug")
        return real(*args)

    monkeypatch.setattr(worker, "REST_SECONDS", 0.01)
    monkeypatch.setattr(dispatch, query, failing_once)
    await eventually(lambda: len(calls) > 2, 10)
    await api.finish(job(1))


async def test_a_worker_that_cannot_poll_at_all_stops_its_heartbeat(launch, database, monkeypatch):
    await launch()
    monkeypatch.setattr(heartbeat, "STUCK_SECONDS", 1.2)
    monkeypatch.setattr(dispatch, "held_by", None)
    await eventually(
        lambda: sql(database, "SELECT 1 FROM procrastinate_workers WHERE last_heartbeat < now() - '1 s'::interval"), 20
    )
