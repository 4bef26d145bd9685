"""A fork is safe whatever happens to its parent, and the two share what they can."""

import asyncio

import psycopg

from support.acting import replans
from support.api import eventually
from support.endings import hold
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.site import sql

BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def reporting(outside, count=4):
    return job(count, EXTRACT, post(outside), tools=granted())


async def test_a_delete_waits_for_the_fork_that_is_being_made(api, outside, database):
    await api.finish(reporting(outside))
    with psycopg.connect(database) as slow:
        slow.execute("LOCK perdure.plans")
        forking = asyncio.create_task(api.control("fork", {"thread_id": "fork"}))
        await eventually(lambda: len(sql(database, BLOCKED)) == 1)
        deleting = asyncio.create_task(api.ok("DELETE", "/v1/runs/job"))
        await eventually(lambda: len(sql(database, BLOCKED)) == 2)
    await asyncio.gather(forking, deleting)
    await api.rests("succeeded", "fork")
    assert (len(outside.asked), len(outside.actions), len(await api.list("actions", "fork"))) == (4, 4, 4)


async def test_a_deleted_runs_replies_stay_only_while_a_fork_may_need_them(api, outside, database):
    await api.finish(reporting(outside))
    await api.control("fork", {"thread_id": "fork", "pilot": 1})
    await api.rests("waiting", "fork")
    await api.ok("DELETE", "/v1/runs/job")
    await api.decide((await api.pending("fork"))[0], "approve")
    await api.rests("succeeded", "fork")
    await api.control("fork", {"thread_id": "grandchild", "pilot": None}, "fork")
    await api.rests("succeeded", "grandchild")
    assert (len(outside.asked), len(outside.actions)) == (4, 4)

    await api.ok("DELETE", "/v1/runs/fork")
    assert len(sql(database, "SELECT DISTINCT run_id FROM calls")) == 1
    await api.ok("DELETE", "/v1/runs/grandchild")
    assert [sql(database, f"SELECT 1 FROM {table}") for table in ("calls", "effects", "deleted_runs")] == [[], [], []]


async def test_a_running_run_and_its_fork_pay_for_each_call_once_and_say_so(api, outside, database):
    outside.script = hold(gate := asyncio.Event())
    await api.start(job(40, concurrency=4))
    await outside.until(lambda: len(outside.asked) == 4)
    fork = await api.control("fork", {"thread_id": "fork"})
    await api.until(lambda run: run["steps"][0]["running"] == 4, "fork")
    gate.set()
    parent = await api.rests("succeeded")
    await api.rests("succeeded", "fork")
    assert sorted(asked.number for asked in outside.asked) == list(range(40))
    assert await api.outputs("extract") == await api.outputs("extract", "fork")
    assert [[notice["code"] for notice in run["notices"]] for run in (parent, fork)] == [
        ["forked"],
        ["parent_unfinished"],
    ]


async def test_a_fork_takes_its_parents_reply_and_not_a_siblings_newer_one(api, outside):
    await api.finish(job(1))
    await api.control("fork", {"thread_id": "sibling"})
    await api.rests("succeeded", "sibling")
    outside.script = lambda _: {"about": "second thoughts"}
    await api.control("retry", {"step": "extract", "redo": True}, "sibling")
    await api.rests("succeeded", "sibling")
    await api.control("fork", {"thread_id": "fork"})
    await api.rests("succeeded", "fork")
    assert await api.outputs("extract", "fork") == {"n0": {"about": "answer 0"}}
    assert await api.outputs("extract", "sibling") == {"n0": {"about": "second thoughts"}}


async def test_a_fork_follows_an_instruction_that_its_parent_has_not_come_to(launch, outside):
    api, outside.script = await launch(worker=False), replans(SAVE)
    await api.start(job(2))
    await api.control("replan", {"instruction": "Save a table."})
    await api.control("fork", {"thread_id": "fork"})
    await api.control("cancel")
    await launch()
    assert [each["name"] for each in (await api.rests("succeeded", "fork"))["artifacts"]] == ["notes.csv"]
