"""An item that waits holds no slot, and its run no worker. What the database refuses fails one item."""

import random

import pytest

from support.acting import keys_sent, send, sending, statuses
from support.api import eventually
from support.jobs import EXTRACT, granted, job, post
from support.outside import http_error, note
from support.site import sql

A_DAY = {"Retry-After": "86400"}
SLEEPS_LONG = "SELECT 1 FROM procrastinate_jobs WHERE scheduled_at > now() + interval '23 hours'"


def puts_off_the_first(outside):
    return lambda _: http_error(429, "Tomorrow", A_DAY) if len(outside.actions) == 1 else None


async def test_a_long_retry_after_is_honoured_without_a_worker(api, outside, database):
    outside.receiver = puts_off_the_first(outside)
    await api.start(sending(outside, 3) | {"concurrency": 1})
    await eventually(lambda: sql(database, SLEEPS_LONG))
    assert (await api.run())["reason"]["code"] == "retry_after"
    assert await statuses(api, "post") == ["pending", "succeeded", "succeeded"]

    await api.control("resume")
    await eventually(lambda: sql(database, SLEEPS_LONG))
    assert keys_sent(outside) == ["n0", "n1", "n2"]
    sql(database, "UPDATE items SET wake_at = now() WHERE wake_at IS NOT NULL")
    sql(database, "UPDATE procrastinate_jobs SET scheduled_at = now()")
    await api.rests("succeeded")
    assert keys_sent(outside) == ["n0", "n0", "n1", "n2"]


async def test_a_decision_wakes_a_run_that_is_asleep(api, outside, database):
    outside.receiver = puts_off_the_first(outside)
    await api.finish(job(2, send(outside), tools=granted("always")), "waiting")
    first, second = await api.pending()
    await api.decide(first, "approve")
    await eventually(lambda: sql(database, SLEEPS_LONG))
    await api.decide(second, "approve")
    await api.until(lambda run: run["steps"][0]["succeeded"] == 1)


async def test_the_longest_key_fits_every_index(api, outside):
    dice = random.Random(1)
    key = "".join(chr(dice.randrange(0x4E00, 0x9FFF)) for _ in range(1000))
    children = {"steps": [{"id": "look", "action": "Look."}]}
    outside.script = lambda asked: children if "steps" in asked.wants else None
    study = {"id": "study", "action": "Study it.", "for_each": "notes", "strategy": "subplan"}
    inputs = {"notes": {"items": [note(0) | {"id": key}]}}
    await api.finish(job(0, EXTRACT, post(outside), study, tools=granted(), inputs=inputs))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "study", "key": key, "output": {"text": "By hand."}})
    assert keys_sent(outside) == [key]


@pytest.mark.parametrize(("table", "column"), [("calls", "reply"), ("items", "output")])
async def test_a_write_that_the_database_refuses_fails_its_own_item_only(api, outside, database, table, column):
    sql(database, f"ALTER TABLE {table} ADD CHECK ({column}::text !~ 'answer 3')")
    run = await api.finish(job(8), "partial")
    assert [(item["key"], item["error"]["code"]) for item in await api.list("items", status="failed")] == [
        ("n3", "not_stored")
    ]
    assert (len(outside.asked), run["usage"]["calls"], run["steps"][0]["succeeded"]) == (8, 8, 7)
