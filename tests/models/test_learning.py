"""A server that lacks a feature, or has a smaller window than was assumed."""

import re

import pytest

from support.jobs import EXTRACT, job
from support.outside import MODEL, Reply, call_tool, http_error

ANSWER = {"about": "oak"}


def mode(asked):
    return "tool" if asked.tools else asked.body.get("response_format", {}).get("type", "text")


@pytest.mark.parametrize("best", ["tool", "json_object", "text"])
async def test_the_best_output_mode_that_a_server_has_is_found_and_remembered_per_model(launch, outside, best):
    def script(asked):
        if asked.body["model"] == MODEL and mode(asked) != best:
            return http_error(400, f"{'tool_choice' if asked.tools else 'response_format'} is not supported")
        return call_tool("answer", **ANSWER) if asked.tools else ANSWER

    outside.script = script
    api = await launch()
    await api.finish(job(4, EXTRACT | {"max_attempts": 1}))
    assert list((await api.outputs("extract")).values()) == [ANSWER] * 4

    restarted = await launch(worker=False)
    assert (await restarted.services.models.get(MODEL)).dialect.mode == best
    outside.asked.clear()
    await api.finish(job(1, thread_id="again"))
    await api.finish(job(1, thread_id="other", model="another"))
    assert [mode(asked) for asked in outside.asked] == [best, "json_schema"]


async def test_parameters_that_a_server_lacks_are_given_up_once(launch, outside):
    def script(asked):
        if "max_tokens" in asked.body:
            return http_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if asked.body["max_completion_tokens"] > 1024:
            return http_error(400, "max_tokens is too large. This model supports at most 1024 completion tokens.")
        if "temperature" in asked.body:
            return http_error(400, "Only the default value is supported.", param="temperature")
        if asked.body["messages"][0]["role"] == "system":
            return http_error(500, "System role not supported")
        return None

    outside.script = script
    api = await launch(models={MODEL: {"params": {"temperature": 0, "seed": 7}}})

    run = await api.finish(job(3, EXTRACT | {"max_attempts": 1}, concurrency=1))

    assert ["refuses `temperature`" in notice["message"] for notice in run["notices"]] == [True]
    assert [asked.answered for asked in outside.asked] == [False] * 4 + [True] * 3
    assert outside.asked[-1].body["seed"] == 7
    assert EXTRACT["action"] in outside.asked[-1].text


async def test_a_parameter_that_may_be_the_users_condition_is_never_given_up(launch, outside):
    outside.script = lambda asked: http_error(400, "Provider returned error") if "provider" in asked.body else None
    api = await launch(models={MODEL: {"params": {"provider": {"data_collection": "deny"}}}})
    run = await api.finish(job(1), "paused")
    assert "Provider returned error" in run["reason"]["message"] and not outside.answered


@pytest.mark.parametrize(
    ("status", "complaint"),
    [
        (400, "Invalid schema for response_format 'answer'"),
        (400, "The provided JSON schema contains features not supported by xgrammar."),
        (500, "JSON schema conversion failed: Unrecognized schema"),
        (400, "Schemas contains too many parameters with union types (18). The limit is 16."),
        (400, "response_format.json_schema.strict: Input should be True"),
        (422, "That is too intricate."),
    ],
    ids=["OpenAI", "vLLM", "llama.cpp", "Anthropic", "strict only", "unknown words"],
)
async def test_a_schema_that_the_server_cannot_take_lowers_the_mode_for_that_schema_only(
    api, outside, status, complaint
):
    def script(asked):
        if asked.tools:
            return call_tool("answer", **ANSWER)
        return http_error(status, complaint) if "about" in asked.wants else None

    outside.script = script
    await api.finish(job(2, concurrency=1))
    await api.finish(job(1, EXTRACT | {"fields": [{"name": "topic"}]}, thread_id="other"))
    assert [mode(asked) for asked in outside.asked if not asked.is_probe] == [
        "json_schema",
        "tool",
        "tool",
        "json_schema",
    ]


async def test_a_change_that_does_not_help_is_not_remembered(api, outside):
    outside.script = lambda asked: http_error(400, "Bad input: 'a guided tour'") if asked.number == 0 else None

    await api.finish(job(2, concurrency=1), "partial")

    assert (await api.list("items", status="failed"))[0]["error"]["code"] == "model_rejected"
    assert [mode(asked) for asked in outside.asked if asked.number == 1] == ["json_schema"]


def complains(asked):
    message = f"request ({asked.prompt_tokens} tokens) exceeds the available context size (4096 tokens)"
    return http_error(400, message, code=400, type="exceed_context_size_error", n_ctx=4096)


def names_no_window(_):
    return http_error(413, "Payload Too Large")


def reads_the_end_only(_):
    return Reply({"marks": ["made up"]}, usage={"prompt_tokens": 2050, "completion_tokens": 9})


@pytest.mark.parametrize("too_long", [complains, names_no_window, reads_the_end_only])
async def test_a_prompt_over_the_real_window_is_split_and_a_stated_window_is_kept(api, outside, too_long):
    marks = [f"mark{number}x" for number in range(60)]
    document = "\n\n".join(f"{mark} " + "The goods came in at the north gate. " * 12 for mark in marks)
    step = EXTRACT | {"fields": [{"name": "marks", "type": "list"}], "max_attempts": 1}
    work = job(0, step, inputs={"notes": {"items": [{"id": "long", "text": document}]}})

    def script(asked):
        if asked.prompt_tokens > 4096:
            return too_long(asked)
        return {"marks": [{"quote": mark, "value": mark} for mark in re.findall(r"mark\d+x", asked.text)]}

    outside.script = script

    await api.finish(work)
    assert outside.asked[0].prompt_tokens > 4096
    assert await api.outputs("extract") == {"long": {"marks": marks}}

    outside.asked.clear()
    await api.finish(work | {"thread_id": "again"})
    assert (max(asked.prompt_tokens for asked in outside.asked) <= 4096) == (too_long is not names_no_window)


async def test_a_refusal_that_states_no_window_splits_that_request_only(launch, outside):
    def document(thread_id, words):
        return job(0, thread_id=thread_id, inputs={"notes": {"items": ["word " * words]}})

    outside.script = lambda asked: names_no_window(asked) if len(outside.asked) == 1 else None
    api = await launch()
    await api.finish(document("refused", 3000))
    assert len(outside.answered) > 1

    outside.script = None
    outside.asked.clear()
    await api.finish(document("larger", 9000))
    assert len(outside.asked) == 1
    assert (await (await launch(worker=False)).services.models.get(MODEL)).window == 128_000
