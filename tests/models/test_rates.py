"""A busy machine only delays requests, so these assert least times and orders, never most times."""

import asyncio
import time

import pytest

from support.jobs import job
from support.outside import Reply, http_error

SLACK = 0.1  # of a rate that lay idle, which may be made up


@pytest.mark.parametrize("limit", [{"rpm": 600}, {"tpm": 600 * 1000}], ids=["rpm", "tpm"])
async def test_two_workers_keep_one_rate_between_them(launch, outside, limit):
    usage = {"prompt_tokens": 100, "completion_tokens": 900}
    api, _ = [await launch(worker_runs=1, **limit, openai_api_key=key) for key in ("key-of-one", "key-of-two")]
    await api.finish(job(1, thread_id="warm"))
    outside.asked.clear()
    outside.script = lambda asked: Reply(asked.default(), usage=usage)

    started = time.monotonic()
    await asyncio.gather(*(api.finish(job(10, thread_id=name, concurrency=1)) for name in "ab"))

    assert len({asked.headers["Authorization"] for asked in outside.asked}) == 2
    # What a call uses beyond its estimate is booked with the worker's next one.
    assert time.monotonic() - started >= 17 * 0.1 - SLACK


async def test_a_small_run_gets_turns_beside_one_with_many_calls_queued(launch, outside):
    api = await launch(rpm=600)
    await api.start(job(500, concurrency=500, thread_id="large"))
    await outside.until(lambda: outside.asked)

    await api.finish(job(3))

    # Served in order of arrival, it would have come after all 500.
    assert len(outside.asked) < 250


async def test_calls_that_waited_out_a_back_off_do_not_start_at_once(launch, outside):
    api = await launch(rpm=600)
    arrivals = []

    def script(asked):
        arrivals.append(time.monotonic())
        return http_error(429, "Slow down", {"Retry-After": "1"}) if len(arrivals) == 1 else None

    outside.script = script
    await api.finish(job(8))

    after_the_back_off = [arrival for arrival in arrivals if arrival >= arrivals[0] + 1]
    assert arrivals[-1] - arrivals[0] >= 1 + (len(after_the_back_off) - 1) * 0.1 - SLACK


async def test_max_in_flight_holds_over_all_runs(launch, outside):
    api = await launch(models={"small": {"max_in_flight": 2}})
    gate, in_flight = asyncio.Event(), []

    async def script(_):
        in_flight.append(len(outside.asked) - len(outside.answered))
        await gate.wait()

    outside.script = script
    for name in "ab":
        await api.start(job(4, thread_id=name, model="small"))
        await api.until(lambda run: run["steps"][0]["running"] == 4, name)
    await outside.until(lambda: len(outside.asked) >= 2)
    gate.set()
    for name in "ab":
        await api.rests("succeeded", name)

    assert max(in_flight) == 2
