"""LangGraph's own suite for checkpointers, on the fenced one."""

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate

from perdure.core.durable.checkpoints import FencedSaver
from perdure.core.durable.lease import Lease
from perdure.core.spec.errors import LeaseLost
from support.jobs import job
from support.site import sql


async def test_the_fenced_checkpointer_conforms(launch, database):
    api = await launch(worker=False)
    await api.start(job(1))
    (run,) = sql(database, "SELECT id, lease_id FROM runs")
    lease = Lease(api.services.db, run["id"], run["lease_id"], lambda: True)
    await lease.open()

    @checkpointer_test(name="fenced")
    async def fenced():
        yield FencedSaver(lease)

    report = await validate(fenced)
    assert report.passed_all_base(), {name: result.failures for name, result in report.results.items()}
    assert sum(result.tests_passed for result in report.results.values()) > 50
    await api.control("cancel")
    with pytest.raises(LeaseLost):
        await FencedSaver(lease).adelete_thread("any")
