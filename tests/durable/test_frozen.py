"""A worker that is taken for dead, and wakes up."""

import asyncio
import contextlib
import signal
from dataclasses import replace

import psycopg
import pytest

from perdure.app.worker.sweeper import sweep
from perdure.core.store.database import APPLICATION, Database
from support.api import eventually
from support.endings import answer_until_the_end, hold
from support.jobs import EXTRACT, granted, job, post
from support.outside import never

LEASE = {"lease_seconds": 1.5}


def everything_stored(fleet):
    tables = fleet.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'perdure' AND tablename NOT LIKE '%workers'")
    return {name: fleet.sql(f"SELECT t::text FROM {name} t ORDER BY 1") for (name,) in map(dict.values, tables)}


async def frozen_at(fleet, point, **settings):
    worker = fleet.spawn(crash_at=f"{point}:STOP", **settings)
    await eventually(lambda: worker.frozen)
    assert point.startswith(worker.fired)
    return worker


async def stop_cleanly(worker):
    worker.signal(signal.SIGTERM)
    assert await worker.exit_code() == 0, worker.log


@pytest.mark.parametrize(
    "point",
    [
        "after:reservation:1",
        "before:reply:1",
        "before:intent:1",
        "inside:step_open:2",
        "after:intent:1",
        "inside:checkpoint:4",
    ],
)
async def test_a_frozen_worker_is_taken_over_and_then_writes_and_starts_nothing(api, outside, fleet, point):
    await api.start(job(2, EXTRACT, post(outside), tools=granted(), concurrency=1))
    sleeper = await frozen_at(fleet, point, **LEASE)
    successor = fleet.spawn(**LEASE)
    assert (await answer_until_the_end(api, outside))["status"] == "succeeded"
    await stop_cleanly(successor)
    stored, asked = everything_stored(fleet), len(outside.asked)

    sleeper.thaw()
    await sleeper.logs("worker_taken_for_dead")
    await stop_cleanly(sleeper)

    assert everything_stored(fleet) == stored
    assert len(outside.asked) == asked
    assert sorted(action.body["key"] for action in outside.actions) == ["n0", "n1"]


@pytest.mark.parametrize("point", ["before:checkpoint:3", "before:reply:1", "before:intent:1"])
async def test_the_fence_alone_stops_the_write_of_a_job_that_has_lost_its_run(api, outside, fleet, point):
    await api.start(job(1, EXTRACT, post(outside), tools=granted()))
    sleeper = await frozen_at(fleet, point, poll_seconds=600)  # so that it does not hear of the loss first
    await api.control("cancel")
    stored = everything_stored(fleet)

    sleeper.thaw()
    await sleeper.logs("run_lost")

    assert everything_stored(fleet) == stored
    assert outside.actions == []


async def test_a_worker_that_wakes_drops_its_calls_and_takes_new_runs(api, outside, fleet):
    dropped = asyncio.Event()

    async def until_dropped(_):
        try:
            await never()
        finally:
            dropped.set()

    outside.script = until_dropped
    await api.start(job(3, concurrency=1))
    sleeper = fleet.spawn(**LEASE)
    await outside.until(lambda: outside.asked)
    await sleeper.freeze()
    outside.script = None
    successor = fleet.spawn(**LEASE)
    await api.rests("succeeded")
    await stop_cleanly(successor)
    assert not dropped.is_set()

    sleeper.thaw()
    await asyncio.wait_for(dropped.wait(), 60)
    await api.finish(job(1, thread_id="next"))
    assert [asked.number for asked in outside.asked] == [0, 0, 1, 2, 0]


async def test_a_frozen_worker_that_gets_the_runs_lock_only_after_it_was_given_up_does_not_keep_it(
    api, outside, fleet, database
):
    outside.receiver = hold(answered := asyncio.Event())
    await api.start(job(1, EXTRACT, post(outside), tools=granted(idempotent=True)))
    sleeper = await fleet.start(**LEASE)
    await outside.until(lambda: outside.actions)

    with psycopg.connect(database) as a_slow_request:
        a_slow_request.execute("SELECT FROM perdure.runs FOR NO KEY UPDATE")
        answered.set()
        queueing = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        await eventually(lambda: fleet.sql(queueing))
        await sleeper.freeze()
        fleet.spawn(**LEASE)
        await eventually(lambda: not fleet.sql("SELECT 1 FROM procrastinate_workers WHERE id = %s", sleeper.id))

    await api.rests("succeeded")


async def test_a_frozen_worker_loses_a_lock_that_another_transaction_has_shared(api, fleet, database):
    await api.start(job(2))
    sleeper = await frozen_at(fleet, "inside:release:1", **LEASE)
    with psycopg.connect(database) as a_reference:  # after which the row no longer names its locker
        a_reference.execute("SELECT FROM perdure.runs FOR KEY SHARE")

    fleet.spawn(**LEASE)
    await asyncio.wait_for(api.rests("succeeded"), 30)  # well before Postgres would end an idle transaction itself
    await eventually(lambda: not fleet.sql("SELECT 1 FROM procrastinate_workers WHERE id = %s", sleeper.id))


def is_registered(fleet, worker):
    return bool(fleet.sql("SELECT 1 FROM procrastinate_workers WHERE id = %s", worker.id))


async def test_a_frozen_worker_is_removed_though_the_whole_pool_waits_for_its_lock(api, fleet, database):
    await api.start(job(2))
    sleeper = await frozen_at(fleet, "inside:release:1", **LEASE)
    fleet.sql("UPDATE procrastinate_workers SET last_heartbeat = '-infinity'")

    async with Database(database, pool_size=2) as db, db.connection(), db.connection():
        services = replace(api.services, db=db, settings=api.services.settings.model_copy(update=LEASE))
        assert await sweep(services, lambda: True)

    assert not is_registered(fleet, sleeper)


@pytest.mark.parametrize(
    "held",
    [
        "SELECT FROM perdure.runs FOR NO KEY UPDATE",  # and the sweep has an approval of it to expire
        "SELECT FROM perdure.procrastinate_jobs FOR UPDATE",  # the job for a scanned page, which names no run
    ],
    ids=["a run that is due", "another job"],
)
async def test_no_lock_of_a_frozen_worker_holds_the_sweep_up(api, outside, fleet, database, held):
    await api.start(job(1, EXTRACT, post(outside), tools=granted("always")))
    sleeper = await fleet.start()
    await api.rests("waiting")
    await sleeper.kill()  # the transaction below stands for the one that it froze in
    fleet.sql("UPDATE approvals SET expires_at = now()")
    scan = """INSERT INTO procrastinate_jobs (queue_name, task_name, status, worker_id)
        VALUES ('ocr', 'scan', 'doing', %s)"""
    fleet.sql(scan, sleeper.id)
    fleet.sql("UPDATE procrastinate_workers SET last_heartbeat = '-infinity'")
    services = replace(api.services, settings=api.services.settings.model_copy(update={"lease_seconds": 0.01}))

    with contextlib.closing(psycopg.connect(database, application_name=APPLICATION)) as its_transaction:
        its_transaction.execute(held)
        await asyncio.wait_for(sweep(services, lambda: True), 30)

    assert not is_registered(fleet, sleeper)


async def test_a_worker_that_freezes_while_it_takes_over_holds_up_no_other(api, fleet):
    await api.start(job(2))
    assert await fleet.spawn(crash_at="after:claim:1", **LEASE).exit_code() == -signal.SIGKILL
    sleeper = fleet.spawn("durable.patches:freeze_on_removing_a_dead_worker", **LEASE)
    await eventually(lambda: sleeper.frozen)

    fleet.spawn(**LEASE)
    await asyncio.wait_for(api.rests("succeeded"), 30)  # well before Postgres would end an idle transaction itself
