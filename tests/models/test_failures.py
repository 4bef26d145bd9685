"""A server that throttles, breaks, is down or turns the caller away."""

import asyncio
import json
import time
from collections import Counter

import pytest
from aiohttp import web

from support.jobs import EXTRACT, job
from support.outside import MODEL, Outside, http_error, never
from support.site import API_KEY, sql

ONE_ATTEMPT = EXTRACT | {"max_attempts": 1}


class HangUp(web.StreamResponse):
    async def prepare(self, request):
        request.transport.abort()
        await never()


def at_first(reply):
    """A script that fails each note's first request."""
    seen = Counter()

    def script(asked):
        seen[asked.number] += 1
        return reply() if seen[asked.number] == 1 else None

    return script


def is_asleep(run):
    return run["status"] == "queued" and run["reason"]


async def test_passing_faults_and_a_200_without_an_answer_cost_no_attempt(api, outside):
    faults = [
        lambda: http_error(429, "Slow down"),
        lambda: http_error(500, "Oops"),
        lambda: http_error(503, "Loading model"),
        HangUp,
        lambda: web.Response(text="<html>Sign in</html>"),
        lambda: web.json_response({"choices": []}),
        lambda: web.json_response({"error": {"code": 502, "message": "Upstream failed"}}),
    ]
    scripts = [at_first(fault) for fault in faults]
    outside.script = lambda asked: scripts[asked.number](asked)

    run = await api.finish(job(len(faults), ONE_ATTEMPT))

    assert await api.outputs("extract") == {f"n{n}": {"about": f"answer {n}"} for n in range(len(faults))}
    assert len(outside.asked) == 2 * len(faults)
    assert run["usage"]["calls"] == len(faults)
    assert run["usage"]["unconfirmed_calls"] == 1  # the server that hung up may have billed


async def test_retry_after_holds_back_every_run_of_the_model(api, outside):
    arrivals = []

    def script(asked):
        arrivals.append(time.monotonic())
        return http_error(429, "Slow down", {"Retry-After": "1"}) if len(arrivals) == 1 else None

    outside.script = script
    await api.start(job(1))
    await outside.until(lambda: arrivals)
    await api.finish(job(1, thread_id="other"))
    await api.rests("succeeded")

    assert len(arrivals) == 3
    assert arrivals[1] - arrivals[0] >= 1


async def test_a_long_retry_after_is_slept_through_without_a_worker(api, outside):
    outside.script = lambda _: http_error(429, "Come back later", {"Retry-After": "600"})
    await api.start(job(1))

    run = await api.until(is_asleep)

    assert "Come back later" in run["reason"]["message"]
    assert len(outside.asked) == 1


@pytest.mark.parametrize("status", [429, 503])
async def test_a_run_sleeps_through_an_outage_and_no_item_uses_an_attempt(launch, outside, status):
    api = await launch(backoff_seconds=0.002)
    outside.script = lambda _: http_error(status, "Overloaded")
    await api.start(job(6, ONE_ATTEMPT, concurrency=3))
    run = await api.until(is_asleep)
    assert run["reason"]["code"] == "provider"

    outside.script = None
    await api.rests("succeeded")

    assert [item["attempts"] for item in await api.list("items")] == [1] * 6


async def test_an_outage_that_ends_just_before_it_is_noticed_costs_no_attempt(api, outside):
    def script(asked):
        if asked.number is None:  # the gateway asks whether the server is up
            outside.script = None
            return None
        return http_error(503, "Loading model")

    outside.script = script
    await api.finish(job(1, ONE_ATTEMPT))
    assert outside.script is None


async def test_the_fallback_model_stands_in_for_a_server_that_refuses_connections(launch, outside):
    async with Outside() as gone:
        models = {MODEL: {"base_url": gone.url}}
    api = await launch(models=models, fallback_model="spare")

    run = await api.finish(job(4, ONE_ATTEMPT))

    assert [call["model"] for call in await api.list("calls")] == ["spare"] * 4
    assert run["usage"]["unconfirmed_calls"] == 0


async def test_one_item_that_always_gets_a_500_fails_alone_and_is_no_outage(launch, outside):
    api = await launch(fallback_model="spare", backoff_seconds=0.002)
    outside.script = lambda asked: http_error(500, "Oops") if asked.number == 2 else None

    await api.finish(job(5), "partial")

    (failed,) = await api.list("items", status="failed")
    assert (failed["key"], failed["attempts"], failed["error"]["code"]) == ("n2", 3, "model_error")
    assert {asked.body["model"] for asked in outside.asked} == {MODEL}


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [
        (401, "Incorrect API key provided", "invalid_api_key"),
        (404, "The model does not exist", "model_not_found"),
        (429, "You exceeded your current quota", "insufficient_quota"),
    ],
)
async def test_a_bad_key_model_or_quota_pauses_the_run_and_fails_no_item(api, outside, status, message, code):
    outside.script = lambda _: http_error(status, message, code=code)
    run = await api.finish(job(6, ONE_ATTEMPT, concurrency=2), "paused")
    assert run["reason"]["code"] == "provider"
    assert message in run["reason"]["message"]
    assert len(outside.asked) <= 2

    outside.script = None
    await api.control("resume")
    await api.rests("succeeded")


async def test_a_call_that_is_never_answered_meets_a_deadline_and_stays_charged(launch, outside):
    class Trickle(web.StreamResponse):
        async def prepare(self, request):
            await super().prepare(request)
            while True:
                await self.write(b" ")
                await asyncio.sleep(0.05)

    api = await launch(call_timeout=1)
    outside.script = at_first(Trickle)

    usage = (await api.finish(job(1, ONE_ATTEMPT)))["usage"]

    assert usage["calls"] == 1
    assert usage["unconfirmed_calls"] == len(outside.asked) - 1 >= 1
    assert usage["unconfirmed_tokens"] >= outside.asked[0].body["max_tokens"]


async def test_cancel_breaks_into_a_call_that_is_never_answered(api, outside):
    hung_up = asyncio.Event()

    async def script(_):
        try:
            await never()
        finally:
            hung_up.set()

    outside.script = script
    await api.start(job(1))
    await outside.until(lambda: outside.asked)

    assert (await api.control("cancel"))["status"] == "cancelled"
    await asyncio.wait_for(hung_up.wait(), 30)


async def test_a_key_that_the_server_echoes_is_stored_and_logged_nowhere(api, outside, database, capfd):
    said = {
        0: (400, f"Bad request from {API_KEY}"),
        1: (400, f"{'.' * 480} {API_KEY}"),  # across the place where a complaint is clipped
        2: (400, f"The content_filter stopped {API_KEY}"),
        3: (400, f"The maximum context length is 8 tokens for {API_KEY}"),
        4: (401, f"Incorrect API key provided: {API_KEY}"),
    }
    outside.script = lambda asked: None if asked.is_probe else http_error(*said[asked.number])

    run = await api.finish(job(5, concurrency=1), "paused")

    assert outside.asked[0].headers["Authorization"] == f"Bearer {API_KEY}"
    assert "[secret]" in run["reason"]["message"]
    assert len(await api.list("items", status="failed")) == 4
    tables = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'")
    stored = sql(database, " UNION ALL ".join(f"SELECT t::text FROM {row['tablename']} t" for row in tables))
    assert API_KEY[:10] not in json.dumps(stored) + "".join(capfd.readouterr())


async def test_the_general_key_is_not_sent_to_a_model_with_a_server_of_its_own(launch, outside):
    api = await launch(models={MODEL: {"base_url": f"{outside.url}/v1"}})
    await api.finish(job(1))
    assert API_KEY not in str(outside.asked[0].headers)
