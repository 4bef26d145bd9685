"""Workers that die, leave, take turns, and let go of a run at the very moment that a person acts."""

import asyncio
import signal

import pytest

from support.api import eventually
from support.endings import events_of, hold
from support.jobs import EXTRACT, granted, job, post
from support.outside import never, note

LEASE = {"lease_seconds": 1.5}


def takeovers(fleet):
    return sum(worker.log.count("run_taken_over") for worker in fleet.started)


async def test_a_killed_workers_run_is_taken_over_with_nobody_noticing(api, outside, fleet):
    await api.start(job(4, concurrency=1))
    first = fleet.spawn(crash_at="after:item_outcome:2", **LEASE)
    assert await first.exit_code() == -signal.SIGKILL

    fleet.spawn(**LEASE)
    await api.rests("succeeded")
    assert takeovers(fleet) == 1
    assert [asked.number for asked in outside.asked] == [0, 1, 2, 3]


async def test_sigterm_lets_slow_calls_land_and_hands_the_run_on_with_none_paid_again(api, outside, fleet):
    outside.script = hold(answered := asyncio.Event())
    await api.start(job(6, concurrency=3))
    leaving = await fleet.start(drain_seconds=60, **LEASE)
    await outside.until(lambda: len(outside.asked) == 3)
    await fleet.start(openai_api_key="the-second-worker", **LEASE)

    leaving.signal(signal.SIGTERM)
    await fleet.beats_for(leaving, 2)
    answered.set()

    assert await leaving.exit_code() == 0
    run = await api.rests("succeeded")
    by_successor = {asked.number: "second" in asked.headers["Authorization"] for asked in outside.asked}
    assert by_successor == {0: False, 1: False, 2: False, 3: True, 4: True, 5: True}
    assert (len(outside.asked), run["usage"]["unconfirmed_calls"], takeovers(fleet)) == (6, 0, 0)


async def test_a_tool_that_outlasts_the_lease_runs_once(api, outside, fleet):
    outside.receiver = hold(answered := asyncio.Event())
    await api.start(job(1, EXTRACT, post(outside), tools=granted(idempotent=True)))
    busy = await fleet.start(**LEASE)
    await outside.until(lambda: outside.actions)
    await fleet.start(**LEASE)

    await fleet.beats_for(busy, 2)
    answered.set()

    await api.rests("succeeded")
    assert (len(outside.actions), takeovers(fleet)) == (1, 0)


async def test_a_run_that_kills_its_workers_pauses_and_a_run_that_died_with_it_goes_on(api, outside, fleet):
    killed = []

    async def script(asked):
        if asked.number == 13:
            if len(killed) < 2:  # the other run is to be taken over too
                await outside.until(lambda: sum(each.number == 0 for each in outside.asked) > len(killed))
            killed.append(fleet.started[-1])
            killed[-1].signal(signal.SIGKILL)
        if asked.number == 13 or len(killed) < 2:
            await never()

    async def both_rest_or_it_dies():
        statuses = [(await api.run(thread))["status"] for thread in ("deadly", "job")]
        return fleet.started[-1].dead or statuses == ["paused", "succeeded"]

    outside.script = script
    await api.start(job(1, thread_id="deadly", inputs={"notes": {"items": [note(13)]}}))
    await api.start(job(1))
    while len(fleet.started) == len(killed) < 10:
        worker = fleet.spawn()
        await eventually(both_rest_or_it_dies)
        if worker.dead:
            await fleet.bury(worker)

    assert len(killed) == 5
    assert (await api.run("deadly"))["reason"]["code"] == "crash_loop"
    assert (await api.run())["status"] == "succeeded"
    outside.script = None
    await api.control("resume", thread="deadly")
    await api.rests("succeeded", "deadly")


async def test_cancelling_a_dead_workers_run_ends_it_at_once(api, outside, fleet):
    await api.start(job(3, concurrency=1))
    await fleet.crash("after:reply:2")

    assert (await api.control("cancel"))["status"] == "cancelled"

    assert [item["status"] for item in await api.list("items")] == ["succeeded", "pending", "pending"]
    assert fleet.sql("SELECT id FROM procrastinate_jobs") == []
    fleet.spawn()
    await api.finish(job(1, thread_id="next"))
    assert [asked.number for asked in outside.asked] == [0, 1, 0]


async def test_pausing_a_dead_workers_run_takes_effect_when_it_is_taken_over(api, outside, fleet):
    await api.start(job(3, concurrency=1))
    await fleet.crash("after:reply:1")
    await api.control("pause")

    fleet.spawn()
    assert (await api.rests("paused"))["reason"]["code"] == "requested"
    assert len(outside.asked) == 1


@pytest.mark.parametrize("lost", ["DELETE FROM procrastinate_jobs", "UPDATE procrastinate_jobs SET status = 'doing'"])
async def test_a_run_without_a_job_that_any_worker_holds_or_can_take_gets_one(api, fleet, lost):
    await api.start(job(2))
    assert len(fleet.sql(f"{lost} RETURNING id")) == 1

    fleet.spawn()
    await api.rests("succeeded")


@pytest.mark.parametrize("act", ["decide", "retry", "resume"])
async def test_what_a_person_does_just_as_the_worker_lets_go_is_not_lost(api, outside, fleet, act):
    outside.script = lambda _: "No JSON." if act == "retry" else None
    budget = {"max_calls": 1 if act == "resume" else 100}
    tools = granted("always" if act == "decide" else "never")
    await api.start(job(2, EXTRACT, post(outside), tools=tools, budget=budget))
    worker = fleet.spawn(crash_at="before:release:1:STOP")
    await eventually(lambda: worker.frozen)
    assert (await api.run())["status"] == "running"
    assert len(outside.actions) < 2

    outside.script = None
    if act == "decide":
        await api.control("approvals", {"ids": [each["id"] for each in await api.pending()], "decision": "approve"})
    else:
        await api.control(act, {"budget": {"max_calls": 100}} if act == "resume" else None)
    worker.thaw()

    await api.rests("succeeded")
    assert len(outside.actions) == 2


async def test_a_long_run_gives_its_slot_to_one_that_queues_and_loses_nothing(launch, outside, database):
    async def slow_until_the_short_run_has_had_its_turn(_):
        if not any(asked.number == 999 for asked in outside.asked):
            await asyncio.sleep(0.5)

    outside.script = slow_until_the_short_run_has_had_its_turn
    api = await launch(worker_runs=1, slice_seconds=0.2)
    await api.start(job(40, concurrency=2))
    await outside.until(lambda: outside.asked)

    await api.finish(job(1, thread_id="short", inputs={"notes": {"items": [note(999)]}}))
    await api.rests("succeeded")

    numbers = [asked.number for asked in outside.asked]
    assert numbers.index(999) < numbers.index(39)
    assert sorted(numbers) == [*range(40), 999]
    assert sum(event["type"] == "run.running" for event in events_of(database)) > 1


async def test_runs_that_take_turns_get_on_even_if_the_wait_for_a_rate_is_longer_than_a_slice(launch, outside):
    api = await launch(worker_runs=1, slice_seconds=0.1, rpm=60)
    for thread in ("one", "two"):
        await api.start(job(2, thread_id=thread))

    for thread in ("one", "two"):
        await api.rests("succeeded", thread)
    assert len(outside.asked) == 4
