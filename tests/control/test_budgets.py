"""A run stops short of each limit, and goes on with more."""

import asyncio

import pytest

from support.acting import replans
from support.jobs import EXTRACT, SAVE, job
from support.outside import MODEL, Reply, never

SPENT = {
    "max_calls": lambda usage: usage["calls"],
    "max_tokens": lambda usage: usage["input_tokens"] + usage["output_tokens"],
    "max_cost_usd": lambda usage: usage["cost_usd"],
}


def uses_all_its_room(asked):
    usage = {"prompt_tokens": asked.prompt_tokens, "completion_tokens": asked.body["max_tokens"]}
    return Reply(asked.default(), usage=usage)


async def stops_at(api, limit):
    run = await api.rests("paused")
    assert run["reason"]["code"] == "budget"
    assert limit in run["reason"]["message"]
    return run


@pytest.mark.parametrize(("limit", "amount"), [("max_calls", 5), ("max_tokens", 20_000), ("max_cost_usd", 0.01)])
async def test_a_run_stops_short_of_a_limit_and_resumes_with_more(api, outside, limit, amount):
    outside.script = uses_all_its_room
    await api.start(job(12, budget={limit: amount, "max_replans": 1}))
    usage = (await stops_at(api, limit))["usage"]
    assert 0.9 * amount < SPENT[limit](usage) <= amount

    await api.control("resume")
    await stops_at(api, limit)
    assert len(outside.asked) == usage["calls"]
    await api.control("resume", {"budget": {limit: amount * 10}})
    run = await api.rests("succeeded")

    assert len(outside.asked) == run["usage"]["calls"] == 12
    assert (run["budget"][limit], run["budget"]["max_replans"]) == (amount * 10, 1)


async def test_a_call_is_reserved_before_it_is_sent_and_a_lost_one_stays_charged(launch, outside):
    api = await launch(call_timeout=1)
    outside.script = never
    await api.start(job(1, budget={"max_calls": 1}))
    await outside.until(lambda: outside.asked)
    assert (await api.run())["usage"]["unconfirmed_tokens"] >= outside.asked[0].size * 0.95
    await stops_at(api, "max_calls")
    outside.script = None

    await api.control("resume")
    usage = (await stops_at(api, "max_calls"))["usage"]

    assert (usage["calls"], usage["unconfirmed_calls"], len(outside.asked)) == (0, 1, 1)


async def test_max_steps_refuses_a_written_plan_and_pauses_before_a_replan(api, outside):
    refused = await api.http.post("/v1/runs", json=job(1, EXTRACT, SAVE, budget={"max_steps": 1}))
    assert (refused.status_code, "max_steps" in refused.json()["detail"]) == (422, True)
    await api.finish(job(1, budget={"max_steps": 1}))
    outside.script = replans(SAVE)

    await api.control("replan", {"instruction": "Save it too."})
    assert len((await stops_at(api, "max_steps"))["steps"]) == 1
    await api.control("resume", {"budget": {"max_steps": 2}})

    assert len((await api.rests("succeeded"))["steps"]) == len(outside.asked) == 2


async def test_max_replans_pauses_before_a_replan(api, outside):
    def script(asked):
        if "verdict" in asked.wants:
            return {"reason": "The check cannot hold.", "verdict": "replan_step", "message": "Drop the check."}
        return replans(EXTRACT)(asked)

    outside.script = script
    failing = EXTRACT | {"checks": ["output.about == 'oak'"], "max_attempts": 1, "on_failure": "reflect"}
    await api.start(job(1, failing, budget={"max_replans": 0}))
    await stops_at(api, "max_replans")
    assert len(await api.list("plans")) == 1

    await api.control("resume", {"budget": {"max_replans": 1}})
    await api.rests("succeeded")


async def test_max_seconds_counts_working_time_and_keeps_the_calls_under_way(api, outside):
    outside.script = lambda _: asyncio.sleep(0.2)
    await api.start(job(20, concurrency=1, budget={"max_seconds": 0.5}))
    run = await stops_at(api, "max_seconds")
    assert run["steps"][0]["succeeded"] == len(outside.asked) < 20
    assert (await api.run())["usage"]["seconds"] == run["usage"]["seconds"]

    outside.script = None
    await api.control("resume", {"budget": {"max_seconds": 600}})
    await api.rests("succeeded")
    assert len(outside.asked) == 20


async def test_past_degrade_at_the_fallback_model_is_used(launch, outside):
    api = await launch(fallback_model="cheap")
    await api.finish(job(6, concurrency=1, budget={"max_calls": 8, "degrade_at": 0.5}))
    assert [asked.body["model"] for asked in outside.asked] == [MODEL] * 4 + ["cheap"] * 2


async def test_a_cost_limit_needs_a_price_which_the_settings_can_give(launch, outside):
    api = await launch(models={"priced": {"input_usd_per_million": 2, "output_usd_per_million": 10}})
    outside.script = lambda asked: Reply(asked.default(), usage={"prompt_tokens": 100, "completion_tokens": 30})
    limit = {"budget": {"max_cost_usd": 1}}

    assert (await api.http.post("/v1/runs", json=job(1, model="unpriced", **limit))).json()["code"] == "no_price"
    run = await api.finish(job(2, model="unpriced", budget={"max_calls": 1}), "paused")
    assert run["usage"]["cost_usd"] is run["budget"]["max_cost_usd"] is None
    assert (await api.http.post("/v1/runs/job/resume", json=limit)).json()["code"] == "no_price"

    run = await api.finish(job(1, model="priced", thread_id="priced", **limit))
    assert run["usage"]["cost_usd"] == pytest.approx(0.0005)
