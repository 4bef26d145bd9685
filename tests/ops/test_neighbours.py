"""Slow queries and slow submissions hold up nobody else."""

import asyncio

from perdure.core.control import submissions
from perdure.core.system import isolation
from perdure.core.system.slots import FairSlots
from support.api import eventually
from support.jobs import job


async def test_a_free_slot_goes_to_the_owner_that_holds_the_fewest():
    slots, holding = FairSlots(2, spare=1), []

    async def hold(name):
        async with slots.taken_by(name[0]):
            holding.append(name)
            await asyncio.Future()

    tasks = {name: asyncio.create_task(hold(name)) for name in ("a1", "a2", "a3", "a4", "b1", "b2", "c1", "d1")}

    async def end(*names):
        for name in names:
            tasks[name].cancel()
        await asyncio.wait([tasks[name] for name in names])
        await asyncio.sleep(0)

    await asyncio.sleep(0)
    await asyncio.sleep(0)
    assert holding == ["a1", "a2", "b1"]
    await end("c1", "a1")
    assert holding[3:] == ["d1"]
    await end("b1")
    assert holding[4:] == ["b2"]
    await end("a2", "a3")  # one that is cancelled just as its turn comes passes the slot on
    assert holding[5:] == ["a4"]
    await end("a4", "b2", "d1")
    async with asyncio.timeout(5), slots.taken_by("e"), slots.taken_by("e"), slots.taken_by("f"):
        pass


async def test_slow_submissions_leave_connections_for_the_worker_for_cancel_and_for_other_jobs(api, monkeypatch):
    start, reading, read = submissions.start, [], asyncio.Event()

    async def slow_start(conn, services, who, job):
        if job.thread_id.startswith("slow"):
            reading.append(job.thread_id)
            await read.wait()
        return await start(conn, services, who, job)

    monkeypatch.setattr(submissions, "start", slow_start)
    inputs = {"notes": {"rows": await api.upload("notes.csv", b"text,n\nfirst,1\nsecond,2\n")}}
    slow = asyncio.gather(*(api.start(job(0, thread_id=f"slow{n}", inputs=inputs)) for n in range(12)))
    await eventually(lambda: len(reading) >= 3)

    await api.finish(job(2))
    await api.finish(job(1, thread_id="asks", approve_plan=True), "waiting")
    assert (await api.control("cancel", thread="asks"))["status"] == "cancelled"
    assert len(reading) == 3
    read.set()
    assert len(await slow) == 12


async def test_endless_queries_hold_up_neither_tables_nor_another_runs_queries(launch, monkeypatch):
    def querying(sql):
        return {
            "id": "q",
            "action": "Add.",
            "for_each": "notes",
            "strategy": "tool",
            "tool": "query",
            "args": {"sql": sql},
        }

    monkeypatch.setattr(isolation, "MAX_CHILDREN", 1)
    ask, asked = isolation.Child.ask, []
    monkeypatch.setattr(isolation.Child, "ask", lambda *args: asked.append(args) or ask(*args))
    api = await launch()
    endless = "SELECT sum(hash(a.range * b.range)) FROM range(9000000) a, range(9000000) b"
    await api.start(job(8, querying(endless), thread_id="endless"))
    await eventually(lambda: asked)

    inputs = {"notes": {"rows": await api.upload("notes.csv", b"text,n\nfirst,1\nsecond,2\n")}}
    await api.finish(job(0, querying("SELECT sum(n) AS total FROM notes"), inputs=inputs))
    assert list((await api.outputs("q")).values()) == [{"rows": [{"total": 3}]}] * 2
    assert (await api.control("cancel", thread="endless"))["steps"][0]["failed"] == 0
