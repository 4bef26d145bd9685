"""Moments in a worker that are too short to meet from outside, staged on a run that no worker drives."""

import asyncio

import pytest

from perdure.core.durable import active
from perdure.core.durable.active import ActiveRun
from perdure.core.durable.deadline import deadline
from perdure.core.durable.journal import Journal
from perdure.core.durable.lease import Lease
from perdure.core.durable.waits import Waits
from perdure.core.runs.snapshot import load_snapshot
from perdure.core.spec.errors import Failure, Halted, Waiting
from perdure.core.spec.jsons import digest
from perdure.core.spec.resources.runs import Usage
from perdure.core.store import calls
from perdure.core.store.records import OpenItem, Vitals
from support.api import eventually
from support.jobs import job
from support.site import sql


async def taken_up(api, thread):
    db = api.services.db
    (row,) = sql(db.url, "SELECT id, lease_id FROM runs WHERE thread_id = %s", thread)
    lease = Lease(db, row["id"], row["lease_id"], lambda: True)
    await lease.open()
    return ActiveRun(api.services, lease, await db.read(load_snapshot, row["id"]), Usage())


@pytest.mark.parametrize(
    ("ending", "seconds"), [(Halted, 60), (Failure, 0.1)], ids=["drained for a replan", "out of time"]
)
async def test_a_request_that_a_run_gives_up_is_free_for_the_rest_of_its_lineage(api, ending, seconds):
    await api.start(job(1))
    await api.control("fork", {"thread_id": "fork"})
    parent, fork, request = await taken_up(api, "job"), await taken_up(api, "fork"), digest("a request")

    async def parent_may_ask():
        return await parent.lease.read(calls.claim, parent.record, parent.lease.lease_id, request)

    async def give_up():
        async with deadline(seconds), Journal(fork, OpenItem("extract", 1, "n0", 0, reuse=True)).alone_with(request):
            assert not await parent_may_ask()
            if ending is Halted:
                raise Halted
            await asyncio.Event().wait()

    with pytest.raises(ending):
        await give_up()
    await eventually(parent_may_ask, 10)


async def test_a_wait_that_begins_while_the_snapshot_is_renewed_is_not_slept_through(api, monkeypatch):
    await api.start(job(1))
    run, renew = await taken_up(api, "job"), active.renew_snapshot

    async def with_an_item_that_is_due(conn, old):
        snapshot = await renew(conn, old)
        snapshot.vitals = Vitals(next_wake=0)
        return snapshot

    async def overtaken_by_a_wait(conn, old):
        snapshot = await renew(conn, old)
        with pytest.raises(Waiting):
            await Waits(run, OpenItem("extract", 1, "n0", 0)).serve({"seconds": 60}, None)
        return snapshot

    for renewal in (with_an_item_that_is_due, overtaken_by_a_wait):
        monkeypatch.setattr(active, "renew_snapshot", renewal)
        await run.refresh()

    assert run.snapshot.vitals.next_wake is None
    await asyncio.wait_for(run.signal.until_notified(None), 1)
