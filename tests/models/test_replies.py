"""Replies that are cut off, refused, wrapped, unstorable or wrongly counted."""

import pytest
from aiohttp import web

from support.jobs import EXTRACT, job
from support.outside import Reply, http_error


async def errors(api):
    return {item["key"]: (item["error"]["code"], item["attempts"]) for item in await api.list("items", status="failed")}


@pytest.mark.parametrize(
    ("cut", "cap"),
    [
        (lambda: Reply('{"about": "a fragment"}', finish="length"), 8192),
        (lambda: http_error(400, "Could not finish because max_tokens or model output limit was reached."), 25_000),
    ],
    ids=["finish_reason", "a reasoning model's 400"],
)
async def test_a_cut_off_reply_is_charged_and_asked_for_again_with_more_room(api, outside, cut, cap):
    outside.script = lambda _: cut() if len(outside.asked) == 1 else None

    usage = (await api.finish(job(1)))["usage"]

    first, second = (asked.body["max_tokens"] for asked in outside.asked)
    assert (first, second) == (4096, cap)
    assert usage["calls"] + usage["unconfirmed_calls"] == 2
    assert await api.outputs("extract") == {"n0": {"about": "answer 0"}}


async def test_a_filtered_or_refused_item_fails_with_the_reason_and_is_not_retried(api, outside):
    replies = {
        0: lambda: Reply(finish="content_filter"),
        1: lambda: Reply(extra={"refusal": "I cannot help with that."}),
        2: lambda: http_error(400, "The prompt was filtered.", code="content_filter"),
        3: lambda: Reply(finish="content_filter: RECITATION"),
        4: lambda: None,
    }
    outside.script = lambda asked: replies[asked.number]()

    await api.finish(job(5, EXTRACT | {"on_failure": "reflect"}), "partial")

    codes = ["content_filter", "refusal", "content_filter", "content_filter"]
    assert await errors(api) == {f"n{number}": (code, 1) for number, code in enumerate(codes)}
    assert "I cannot help" in (await api.list("items", status="failed"))[1]["error"]["message"]
    assert len(outside.asked) == 5


async def test_content_that_the_server_cannot_take_fails_its_item_at_once(api, outside):
    failed = {"status": "failed", "output": [], "error": {"code": "invalid_image", "message": "Unreadable."}}
    outside.script = lambda asked: web.json_response(failed) if asked.number == 0 else None
    await api.finish(job(2), "partial")
    assert (await errors(api), len(outside.asked)) == ({"n0": ("model_rejected", 1)}, 2)


async def test_reasoning_and_fences_around_the_json_are_accepted(api, outside):
    answer = '{"about": "oak"}'
    replies = [
        f'<think>Perhaps {{"about": "elm"}}.</think>\n{answer}',
        f'Perhaps {{"about": "elm"}}.</think>{answer}',
        f"```json\n{answer}\n```",
        f"Here it is:\n```\n{answer}\n```\nAnything else?",
        Reply(extra={"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": answer}]}),
    ]
    outside.script = lambda asked: replies[asked.number]

    await api.finish(job(len(replies)))

    assert list((await api.outputs("extract")).values()) == [{"about": "oak"}] * len(replies)
    assert len(outside.asked) == len(replies)


async def test_an_empty_broken_or_misshapen_answer_is_never_a_success(api, outside):
    replies = [Reply(), "", '{"about": "oa', '```json\n{"about": ["oak"]}\n```', '<think>Perhaps {"about": "elm"}, or']
    outside.script = lambda asked: replies[asked.number]

    await api.finish(job(len(replies), EXTRACT | {"max_attempts": 2}), "partial")

    assert [attempts for _, attempts in (await errors(api)).values()] == [2] * len(replies)


async def test_missing_or_odd_usage_is_estimated_and_never_zero(api, outside):
    usages = [
        None,
        "n/a",
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": -1, "completion_tokens": None},
        {"prompt_tokens": 10**15, "completion_tokens": float("nan"), "prompt_tokens_details": []},
    ]
    outside.script = lambda asked: Reply(asked.default(), usage=usages[asked.number])

    await api.finish(job(len(usages)))

    calls, real = await api.list("calls"), outside.asked[0].prompt_tokens
    assert len(calls) == len(usages)
    for call in calls:
        assert real / 2 < call["input_tokens"] < real * 2
        assert 0 < call["output_tokens"] < 50
        assert call["cost_usd"] > 0


async def test_reasoning_that_shows_only_in_the_total_is_charged(api, outside):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 910}
    outside.script = lambda asked: Reply(asked.default(), usage=usage)
    assert (await api.finish(job(1)))["usage"]["output_tokens"] == 810


async def test_nul_and_lone_surrogates_in_replies_and_errors_are_stored_cleaned(api, outside):
    dirty = "a\x00b\ud800c"
    replies = [
        lambda: {"about": dirty},
        lambda: f'{{"about": "{dirty}"}}',
        lambda: http_error(400, dirty),
        lambda: http_error(401, dirty),
    ]
    outside.script = lambda asked: None if asked.is_probe else replies[asked.number]()

    run = await api.finish(job(4, concurrency=1), "paused")

    cleaned = "a\ufffdb\ufffdc"
    assert list((await api.outputs("extract")).values()) == [{"about": cleaned}] * 2
    assert cleaned in (await api.list("items", status="failed"))[0]["error"]["message"]
    assert cleaned in run["reason"]["message"]
