import asyncio

from perdure.core.control import event_feed
from perdure.core.store import pulses
from support.api import eventually
from support.jobs import job
from support.site import sql


async def test_idle_streams_share_one_poll_and_each_hears_of_its_own_run(launch, database, monkeypatch):
    api = await launch(worker=False)
    for thread in ("ends", "stays"):
        await api.start(job(1, thread_id=thread))
    ids = {row["thread_id"]: row["id"] for row in sql(database, "SELECT id, thread_id FROM runs")}
    read, queries, alive = api.services.db.read, [], []
    monkeypatch.setattr(api.services.db, "read", lambda query, *args: queries.append(query) or read(query, *args))
    monkeypatch.setattr(event_feed, "QUIET_SECONDS", 0.1)

    async def last_event(run_id):
        async for events in event_feed.follow(api.services, run_id, 0):
            if not events:
                alive.append(asyncio.current_task())
            else:
                last = events[-1]
        return last.type

    streams = {thread: [asyncio.create_task(last_event(ids[thread])) for _ in range(25)] for thread in ids}
    await eventually(lambda: len(set(alive)) == 50)
    queries.clear()
    await eventually(lambda: len(queries) >= 5)
    assert set(queries) == {pulses._outdated} and len(queries) < 25

    await api.control("cancel", thread="ends")
    assert await asyncio.gather(*streams["ends"]) == ["run.cancelled"] * 25
    assert not any(stream.done() for stream in streams["stays"])
    sql(database, "WITH gone AS (DELETE FROM run_inputs) DELETE FROM runs WHERE thread_id = 'stays'")
    assert await asyncio.gather(*streams["stays"]) == ["plan.adopted"] * 25
