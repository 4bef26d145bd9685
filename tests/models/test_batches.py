"""`tier: batch`: half the price, with every promise kept."""

import io
import json
from collections import Counter

import openai
import pytest
from aiohttp import web

from perdure.core.durable.batches import waves
from perdure.core.durable.batches.deferrals import TRIALS
from support.api import eventually
from support.batching import HostedWithBatches, OutsideWithBatches, number_of
from support.hosted import REASONER
from support.jobs import EXTRACT, job
from support.outside import MODEL, Outside, Reply, call_tool, http_error, never
from support.site import sql

POLL = {"batch_poll_seconds": 0.05}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


@pytest.fixture
async def hosted():
    async with HostedWithBatches() as provider:
        yield provider


@pytest.fixture
async def api(launch):
    return await launch(**POLL)


def batched(count, *steps, **more):
    return job(count, *steps, **{"tier": "batch"} | more)


def answers(count):
    return {f"n{n}": {"about": f"answer {n}"} for n in range(count)}


def sizes(outside):
    return [len(lines) for lines in outside.sent]


async def sent(api, thread="job"):
    return await api.until(
        lambda r: r["status"] == "queued" and r["batches"] and all(b["id"] for b in r["batches"]), thread
    )


async def tidy(api, outside):
    """Nothing is left at the provider, or reserved."""
    await eventually(lambda: not sql(api.services.db.url, "SELECT 1 FROM batches UNION ALL SELECT 1 FROM reservations"))
    assert (outside.files, outside.out) == ({}, [])


async def test_the_stand_in_serves_the_real_client(hosted):
    body = {"model": REASONER, "messages": [{"role": "user", "content": "Hello."}], "max_completion_tokens": 99}
    line = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}
    async with openai.AsyncOpenAI(base_url=f"{hosted.url}/v1", api_key="k", _strict_response_validation=True) as client:
        file = await client.files.create(file=("a.jsonl", io.BytesIO(json.dumps(line).encode())), purpose="batch")
        for _ in range(3):
            batch = await client.batches.create(input_file_id=file.id, endpoint=line["url"], completion_window="24h")
        assert len([each async for each in client.batches.list()]) == 3
        assert (await client.batches.cancel("batch_0")).status == "cancelling"
        result = json.loads((await client.files.content((await client.batches.retrieve(batch.id)).output_file_id)).text)
        assert (await client.files.delete(file.id)).deleted
    assert openai.types.chat.ChatCompletion.model_validate(result["response"]["body"]).choices[0].message.content


async def test_a_run_sleeps_while_its_batch_is_out_and_says_so(api, outside):
    outside.is_done = False
    await api.start(batched(12))

    run = await sent(api)
    assert (run["reason"]["code"], [(b["id"], b["requests"]) for b in run["batches"]]) == ("batch", [("batch_0", 8)])
    assert f"since {run['batches'][0]['since'][:10]}" in run["reason"]["message"]
    assert [run["usage"][name] for name in ("unconfirmed_calls", "lost_calls", "lost_tokens", "lost_cost_usd")] == [
        8,
        0,
        0,
        0,
    ]
    assert sql(api.services.db.url, "SELECT status FROM procrastinate_jobs") == [{"status": "todo"}]
    outside.is_done = True

    run = await api.rests("succeeded")
    assert (await api.outputs("extract"), run["batches"], run["usage"]["calls"]) == (answers(12), [], 12)
    assert Counter(call["tier"] for call in await api.list("calls")) == {"standard": TRIALS, "batch": 8}
    await tidy(api, outside)
    await api.rests("succeeded", (await api.control("fork", {"tier": "standard"}))["thread_id"])
    assert len(outside.asked) == 12


async def test_agents_take_a_batch_for_each_turn_and_cost_what_is_billed(use_hosted, hosted):
    def finds_then_finishes(asked):
        if asked.body["messages"][-1]["role"] == "tool":
            return call_tool("finish", about="oak")
        return call_tool("find", source="notes", text="note")

    hosted.script = finds_then_finishes
    api = await use_hosted(provider="openai", shared=POLL)
    step = EXTRACT | {"strategy": "react", "tools": ["find"], "tier": "batch"}

    usage = (await api.finish(job(8, step)))["usage"]

    assert (usage["calls"], len(hosted.ordinary), sizes(hosted)) == (16, TRIALS, [8, 4])
    assert all("reasoning" in [item["type"] for item in line["body"]["input"]] for line in hosted.sent[1])
    assert usage["cost_usd"] == pytest.approx(hosted.bill)


async def test_all_parts_of_a_long_text_and_all_groups_of_a_fold_go_at_once(launch, outside):
    api = await launch(context_tokens=2000, **POLL)
    outside.script = lambda a: {"about": {"value": None, "quote": None}} if "about" in a.wants else None
    text = "".join(f"Crate {number} came in at the north gate.\n" for number in range(1500))
    total = {"id": "total", "action": "Sum it up.", "strategy": "reduce", "over": "notes"}

    await api.finish(batched(0, EXTRACT, total, inputs={"notes": {"items": [text]}}, concurrency=2))

    assert sizes(outside)[0] > 30 and sum(sizes(outside)[1:]) <= 2
    assert max(Counter(asked.text for asked in outside.asked).values()) == 1


async def test_a_run_that_stays_at_work_sends_what_has_gathered(api, outside, monkeypatch):
    monkeypatch.setattr(waves, "POLLS_OF_GATHERING", 1)
    outside.script = lambda asked: None if asked.wants == {"about"} else never()
    slow = {"id": "slow", "action": "Take your time.", "tier": "standard", "fields": [{"name": "late"}]}
    await api.start(batched(6, EXTRACT, slow))

    await outside.until(lambda: outside.sent)

    assert (await api.run())["status"] == "running"


async def test_items_that_share_a_call_wait_for_it_together(api, outside):
    outside.script = lambda _: {"answers": [{"item": n, "answer": {"about": "oak"}} for n in (1, 2, 3)]}
    await api.finish(batched(18, EXTRACT | {"batch": 3}))
    assert (len(outside.asked), sizes(outside)) == (6, [2])


async def test_expired_and_refused_lines_are_asked_again_and_a_bad_one_fails_alone(api, outside):
    tries = Counter()
    once = {
        5: lambda: http_error(500, "Oops."),
        6: lambda: http_error(429, "Slow down."),
        7: lambda: http_error(400, "Nein."),
        8: lambda: "Not JSON. \u2028",
    }
    always = {9: lambda: http_error(400, "Nein."), 10: lambda: http_error(500, "Oops.")}

    def runs(line):
        tries[number_of(line)] += 1
        return number_of(line) != 4 or tries[4] > 5

    outside.runs, outside.script = runs, lambda a: (once.pop(a.number, None) or always.get(a.number) or type(None))()

    await api.finish(batched(12, EXTRACT | {"max_attempts": 2}, concurrency=1), "partial")

    failed = {item["key"]: item["error"]["code"] for item in await api.list("items", status="failed")}
    assert failed == {"n9": "model_rejected", "n10": "model_error"}
    assert [tries[number] for number in range(4, 12)] == [6, 2, 2, 2, 2, 2, 8, 1]
    assert len(outside.ordinary) == TRIALS
    await tidy(api, outside)


async def test_a_line_that_fails_after_it_was_metered_stays_charged_each_time(api, outside):
    broken = {"error": {"message": "Oops."}, "usage": {"prompt_tokens": 90}}
    outside.script = lambda asked: web.json_response(broken, status=500) if asked.number == 5 else None

    run = await api.finish(batched(6, EXTRACT | {"max_attempts": 2}, concurrency=1), "partial")

    assert sum(asked.number == 5 for asked in outside.asked) == run["usage"]["unconfirmed_calls"] == 2


async def test_a_line_that_is_too_long_is_split_and_one_spent_on_thought_gets_more_room(api, outside):
    def script(asked):
        if asked.prompt_tokens > 3000:
            return http_error(400, "Input is too long for requested model.")
        return Reply("", "length") if asked.number == 4 and asked.size < 10_000 else None

    outside.script = script
    notes = [f"Note #{number}#." for number in range(5)] + ["The goods came in at the north gate.\n" * 400]
    run = await api.finish(batched(0, EXTRACT | {"max_attempts": 1}, inputs={"notes": {"items": notes}}, concurrency=1))
    assert (run["usage"]["calls"], len(outside.ordinary)) == (len(outside.answered), TRIALS)


async def test_a_full_queue_gets_smaller_waves(api, outside):
    outside.queue_limit = 1500
    await api.finish(batched(44))
    assert (sum(sizes(outside)), len(outside.asked)) == (40, 44)
    assert 1 <= len(outside.batches) - len(outside.sent) <= len(outside.sent) <= 8
    await tidy(api, outside)


@pytest.mark.parametrize("when", ["on_request", "after_request"])
@pytest.mark.parametrize("request_name", ["upload", "create"])
async def test_a_request_whose_outcome_is_unknown_submits_nothing_twice(api, outside, when, request_name):
    spoils = [web.Response(status=502)]
    setattr(outside, when, lambda name: spoils.pop() if name == request_name and spoils else None)
    await api.finish(batched(6))
    assert (spoils, sizes(outside)) == ([], [2])
    await tidy(api, outside)


async def test_a_batch_that_the_provider_will_not_take_pauses_the_run_with_the_cause(api, outside):
    outside.after_request = lambda name: (
        outside.fail(outside.out[0], "odd", "Not for batches.") if name == "create" else None
    )
    assert "Not for batches." in (await api.finish(batched(6), "paused"))["reason"]["message"]

    outside.after_request = None
    await api.control("resume")
    await api.rests("succeeded")
    assert len(outside.asked) == 6


@pytest.mark.parametrize("complaint", ["insufficient_quota", "Konto gesperrt"])
async def test_lines_that_meet_a_spent_account_pause_the_run_and_fail_no_item(api, outside, complaint):
    outside.script = lambda _: http_error(400, complaint) if outside.sent else None
    run = await api.finish(batched(7), "paused")
    assert complaint in run["reason"]["message"] and not run["steps"][0]["failed"]

    outside.script = None
    await api.control("resume")
    await api.rests("succeeded")


async def test_a_paused_run_keeps_what_comes_back(api, outside):
    outside.is_done = False
    await api.start(batched(10))
    await sent(api)
    await api.control("pause")
    outside.is_done = True

    assert (await api.until(lambda run: run["usage"]["calls"] == 10))["status"] == "paused"
    await api.control("resume")
    await api.rests("succeeded")
    assert len(outside.asked) == 10


async def test_a_cancelled_run_cancels_its_batch_and_a_fork_pays_only_for_the_rest(api, outside):
    outside.is_done, outside.runs = False, lambda line: number_of(line) < 12
    await api.start(batched(20, concurrency=1))
    await sent(api)
    await api.control("fork", {"thread_id": "fork"})
    await api.until(lambda run: (run["reason"] or {}).get("code") == "batch", "fork")
    assert len(outside.asked) == TRIALS

    await api.control("cancel")
    await api.until(lambda run: run["usage"]["calls"] == 12)
    outside.is_done, outside.runs = True, lambda _: True

    assert (await api.rests("succeeded", "fork"))["usage"]["calls"] == 8
    assert (outside.batches["batch_0"]["status"], len(outside.asked)) == ("cancelled", 20)
    await tidy(api, outside)


async def test_the_files_of_a_run_that_is_deleted_are_deleted_too(api, outside):
    outside.is_done = False
    await api.start(batched(6))
    await sent(api)
    outside.on_request = lambda _: web.Response(status=503)
    await api.control("cancel")
    await api.ok("DELETE", "/v1/runs/job")
    outside.on_request = None
    await tidy(api, outside)


async def test_a_replan_gives_up_the_batch_of_the_step_that_it_changes(api, outside):
    changed = EXTRACT | {"action": "Name the subject."}
    outside.script = lambda a: {"reason": "Asked.", "steps": [changed], "remove": []} if "remove" in a.wants else None
    outside.is_done, outside.runs = False, lambda line: "Name the" in json.dumps(line) or number_of(line) == 4
    await api.start(batched(8, concurrency=1))
    await sent(api)

    await api.control("replan", {"instruction": "Ask for the subject."})
    await outside.until(lambda: outside.batches["batch_0"]["status"] == "cancelled")
    outside.is_done = True

    await api.rests("succeeded")
    assert [item["version"] for item in await api.list("items")] == [1] * 4 + [2] * 4
    assert sizes(outside) == [4, 4]
    await tidy(api, outside)


@pytest.mark.parametrize(("most", "status"), [(8000, "succeeded"), (3000, "paused")])
async def test_the_budget_holds_and_pauses_no_run_that_it_can_pay_for(api, outside, most, status):
    def within_its_cap(asked):
        if asked.number == 20:
            return Reply("{", "length") if asked.size - asked.prompt_tokens < 200 else {"about": "oak " * 150}

    outside.script = within_its_cap
    run = await api.finish(batched(40, EXTRACT | {"max_attempts": 1}, budget={"max_tokens": most}), status)
    usage = run["usage"]
    assert usage["input_tokens"] + usage["output_tokens"] + usage["unconfirmed_tokens"] <= most
    assert 1 < len(outside.sent) <= 6
    if status == "paused":
        assert run["reason"]["code"] == "budget" and usage["input_tokens"] + usage["output_tokens"] > 0.8 * most
        await api.control("resume", {"budget": {"max_tokens": 100_000}})
        await api.rests("succeeded")
    assert len(outside.asked) <= 41


async def test_a_pilot_forecasts_both_prices(api):
    await api.finish(batched(22, pilot=2), "waiting")
    (approval,) = await api.pending()
    forecast, spent = approval["request"]["forecast"], (await api.run())["usage"]["cost_usd"]
    assert forecast["cost_usd_by_tier"] == pytest.approx({"standard": 10 * spent, "batch": 5 * spent}, rel=0.05)
    assert forecast["cost_usd"] == forecast["cost_usd_by_tier"]["batch"]


@pytest.mark.parametrize("tier", ["batch", "flex"])
@pytest.mark.parametrize("plan", [None, {"steps": [EXTRACT, EXTRACT | {"id": "later", "for_each": "extract"}]}])
async def test_a_server_without_the_tier_pauses_the_run_before_any_call(launch, tier, plan):
    whole = job(2, plan=plan and {"steps": [plan["steps"][0], plan["steps"][1] | {"tier": tier}]})
    async with Outside() as plain:
        api = await launch(models={MODEL: {"base_url": f"{plain.url}/v1"}})
        reason = (await api.finish(whole if plan else whole | {"tier": tier}, "paused"))["reason"]
    assert reason["code"] == "provider" and f"no tier '{tier}'" in reason["message"]
    assert all(asked.is_probe for asked in plain.asked)


async def test_flex_waits_for_capacity_and_is_priced_as_each_reply_says(use_hosted, hosted):
    refusals = [http_error(429, "Resource unavailable.") for _ in range(3)]
    hosted.script = lambda asked: refusals.pop() if refusals and not asked.is_probe else None
    api = await use_hosted(provider="openai")

    usage = (await api.finish(job(3, tier="flex")))["usage"]

    assert {asked.body["service_tier"] for asked in hosted.asked} == {"flex"}
    assert (usage["cost_usd"], refusals) == (pytest.approx(hosted.bill), [])
