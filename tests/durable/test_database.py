"""PostgreSQL drops connections, goes away, restarts and starts out empty."""

import asyncio
import contextlib

import psycopg
import pytest
from aiohttp import web
from psycopg.conninfo import conninfo_to_dict

from perdure.app.local.postgres import ensure_postgres, stop_postgres
from support.api import eventually
from support.endings import answer_until_the_end, assert_as_undisturbed, ending_of, hold
from support.fleet import Fleet
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.scratch import scratch_postgres
from support.site import in_process, quick_settings


@pytest.fixture
def outage(postgres, database):
    """Within it, the database refuses Perdure's connections, though the server stays up."""
    name = conninfo_to_dict(database)["dbname"]

    @contextlib.contextmanager
    def refusing():
        with psycopg.connect(postgres, autocommit=True) as conn:
            conn.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            assert conn.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
            ).fetchall()
            yield
            conn.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    return refusing


@pytest.fixture
def own_home():
    with scratch_postgres() as (home, _):
        yield home


async def finished(fleet, outside):
    """Through a new API, since the test's own has lost its connections too."""
    async with in_process(fleet.settings, worker=False) as api:
        return await api.rests("succeeded")


async def test_replies_and_outcomes_that_arrive_while_connections_are_dropped_are_kept(api, outside, fleet):
    dropped = []
    outside.script = outside.receiver = lambda _: dropped.append(fleet.drop_connections())
    await api.start(job(2, EXTRACT, post(outside), tools=granted(), concurrency=1))
    fleet.spawn()
    await eventually(lambda: len(dropped) == 4)

    run = await finished(fleet, outside)
    assert all(dropped)
    assert (len(outside.asked), len(outside.actions), run["usage"]["unconfirmed_calls"]) == (2, 2, 0)


async def test_a_restart_of_postgres_while_calls_are_out_loses_nothing(outside, own_home, tmp_path):
    outside.script = hold(answered := asyncio.Event())
    settings = quick_settings(await asyncio.to_thread(ensure_postgres, own_home), outside) | {"lease_seconds": 1.5}
    async with in_process(settings, worker=False) as api:
        await api.start(job(6, concurrency=3))
    async with Fleet(settings, tmp_path) as fleet:
        worker = await fleet.start()
        await outside.until(lambda: len(outside.asked) == 3)

        assert await asyncio.to_thread(stop_postgres, own_home)
        answered.set()
        await outside.until(lambda: len(outside.answered) == 3)
        await worker.logs("database_away")
        await asyncio.sleep(2)  # for longer than the lease
        await asyncio.to_thread(ensure_postgres, own_home)

        await finished(fleet, outside)
        assert sorted(asked.number for asked in outside.asked) == list(range(6))


async def test_the_wait_for_the_database_does_not_count_toward_an_items_time_limit(api, outside, fleet, outage):
    outside.script = hold(answered := asyncio.Event())
    await api.start(job(1, EXTRACT | {"timeout_seconds": 2}))
    await fleet.start()
    await outside.until(lambda: outside.asked)

    with outage():
        answered.set()
        await asyncio.sleep(2.2)

    await finished(fleet, outside)
    assert len(outside.asked) == 1


async def test_after_an_outage_the_first_worker_back_gives_the_others_a_lease_to_come_back(api, outside, fleet, outage):
    outside.script = hold(answered := asyncio.Event())
    await api.start(job(1))
    slower = await fleet.start(lease_seconds=2.5)
    await outside.until(lambda: outside.asked)
    quicker = await fleet.start(lease_seconds=2.5)

    with outage():
        await asyncio.sleep(3)
        await slower.freeze()
    await fleet.beats_for(quicker, 0.6)
    slower.thaw()
    answered.set()

    await finished(fleet, outside)
    assert len(outside.asked) == 1


async def test_a_write_whose_acknowledgement_is_lost_is_not_made_twice(api, outside, fleet):
    endings = []
    for thread, patch in (("calm", None), ("job", "durable.patches:lose_every_acknowledgement")):
        await api.start(job(2, EXTRACT, SAVE, post(outside), tools=granted("always"), thread_id=thread))
        worker = fleet.spawn(patch)
        await answer_until_the_end(api, outside, thread)
        await worker.kill()
        endings.append(await ending_of(api, outside, thread))

    assert worker.log.count("acknowledgement lost") > 20
    assert [approval["kind"] for approval in await api.list("approvals")] == ["tool", "tool"]
    assert_as_undisturbed(endings[1], endings[0], most_lost=0)


async def test_several_workers_that_find_an_empty_database_at_once_all_start(new_database, outside, tmp_path):
    empty = new_database("template0")
    async with Fleet(quick_settings(empty, outside), tmp_path) as fleet:
        with psycopg.connect(empty) as starting_gate:
            starting_gate.execute("CREATE SCHEMA perdure")  # whoever migrates first waits for this
            workers = [fleet.spawn() for _ in range(3)]
            arrived = """SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
                AND (wait_event_type = 'Lock' OR query LIKE '%advisory_lock%')"""
            await eventually(lambda: len(fleet.sql(arrived)) == 3)
            starting_gate.rollback()

        for worker in workers:
            await worker.logs("worker_started")
        async with in_process(fleet.settings, worker=False) as api:
            await api.finish(job(1))


async def test_nul_and_lone_surrogates_in_an_input_a_reply_a_tool_result_and_an_error_are_stored(launch, outside):
    def receiver(received):
        refusal = web.Response(status=400, text="refused\x00here")
        return refusal if received.body["key"] == "n1" else {"said": "left\x00right"}

    outside.script, outside.receiver = lambda _: {"about": "left\x00\ud800right"}, receiver
    api = await launch()
    whole = job(2, EXTRACT, post(outside), tools=granted())
    whole["inputs"]["notes"]["items"][0]["text"] += " left\x00right"
    await api.finish(whole, "partial")

    (failed,) = await api.list("items", status="failed")
    stored = [(await api.outputs("extract"))["n0"]["about"], (await api.outputs("post"))["n0"]["body"]["said"]]
    assert all(text.startswith("left") and text.endswith("right") and text.isprintable() for text in stored)
    assert "refused" in failed["error"]["message"]
    assert failed["error"]["message"].isprintable()
