"""What a worker does over and over outlasts an error."""

import pytest
from psycopg.conninfo import conninfo_to_dict

from perdure.app.worker import heartbeat, sweeper, worker
from perdure.core.store import dispatch, sweeps
from support.api import eventually
from support.jobs import job
from support.site import sql


@pytest.mark.parametrize("module, query", [(dispatch, "concerns"), (sweeps, "untended"), (dispatch, "beat")])
async def test_polling_sweeping_and_the_heartbeat_go_on_after_an_error(launch, monkeypatch, module, query):
    api = await launch()
    real, calls = getattr(module, query), []

    def failing_once(*args):
        calls.append(query)
        if len(calls) == 1:
            raise KeyError("a bug")
        return real(*args)

    monkeypatch.setattr(worker, "REST_SECONDS", 0.01)
    monkeypatch.setattr(module, query, failing_once)
    await eventually(lambda: len(calls) > 2, 10)
    await api.finish(job(1))


async def test_a_worker_that_cannot_poll_at_all_stops_its_heartbeat(launch, database, monkeypatch):
    await launch()
    monkeypatch.setattr(heartbeat, "STUCK_SECONDS", 1.2)
    monkeypatch.setattr(dispatch, "concerns", None)
    await eventually(
        lambda: sql(database, "SELECT 1 FROM procrastinate_workers WHERE last_heartbeat < now() - '1 s'::interval"), 20
    )


async def test_a_worker_that_has_yet_to_learn_that_it_was_taken_for_dead_gets_no_job(launch):
    api = await launch(worker=False)
    await api.start(job(1))
    read, queues = api.services.db.read, [dispatch.ANY_WORKER]
    await read(dispatch.unregister, gone := await read(dispatch.register))
    assert not await read(dispatch.fetch, queues, gone)
    assert await read(dispatch.fetch, queues, await read(dispatch.register))


def before(database, change, condition, statement):
    sql(
        database,
        f"""CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {statement}; RETURN NEW; END$$;
        CREATE TRIGGER fault BEFORE {change} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION fault()""",
    )


async def test_a_run_that_fails_as_it_is_claimed_pauses_with_the_cause(launch, database):
    before(database, "UPDATE ON runs", "NEW.status = 'running' AND NEW.thread_id = 'job'", "RAISE 'no claim'")
    api = await launch()
    await api.start(job(1))
    await api.finish(job(1, thread_id="other"))
    reason = (await api.rests("paused"))["reason"]
    assert reason["code"] == "crash_loop" and "no claim" in reason["message"]

    sql(database, "DROP FUNCTION fault CASCADE")
    await api.control("resume")
    await api.rests("succeeded")


async def test_a_statement_timeout_is_no_outage(launch, database, monkeypatch):
    monkeypatch.setattr(sweeper, "CRASH_LOOP", 2)
    api = await launch(worker=False)
    await api.start(job(1))
    before(database, "UPDATE ON steps", "true", "PERFORM pg_sleep(60)")
    sql(database, f"ALTER DATABASE {conninfo_to_dict(database)['dbname']} SET statement_timeout = '200ms'")
    await launch()
    reason = (await api.rests("paused"))["reason"]
    assert reason["code"] == "crash_loop" and "statement timeout" in reason["message"]


async def test_a_run_that_cannot_be_rescued_does_not_keep_others_waiting(launch, database):
    api = await launch(worker=False)
    for thread in ("stuck", "job"):
        await api.start(job(1, thread_id=thread))
    sql(database, "DELETE FROM procrastinate_jobs")
    before(database, "UPDATE ON runs", "NEW.thread_id = 'stuck'", "RAISE 'no rescue'")
    await launch()
    await api.rests("succeeded")
