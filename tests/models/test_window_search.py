"""A model that no price list knows: its server is asked for the window, or else tried with a long prompt."""

import re

import pytest

from support.jobs import EXTRACT, job
from support.outside import Reply

MARKS = [f"mark{number}x" for number in range(40)]
STEP = EXTRACT | {"fields": [{"name": "marks", "type": "list"}], "max_attempts": 1}


def work(sentences, **more):
    text = "\n\n".join(f"{mark} " + "The goods came in at the north gate. " * sentences for mark in MARKS)
    return job(0, STEP, inputs={"notes": {"items": [{"id": "long", "text": text}]}}, **more)


def keeps_the_last(tokens):
    def script(asked):
        found = re.findall(r"mark\d+x", asked.text[-4 * tokens :])
        usage = {"prompt_tokens": min(asked.prompt_tokens, tokens), "completion_tokens": 9}
        quoted = [{"quote": mark, "value": mark} for mark in found]
        return Reply({"marks": quoted if "quote" in str(asked.schema) else found}, usage=usage)

    return script


def trials(outside):
    return [asked for asked in outside.asked if " the and for" in asked.text]


@pytest.mark.parametrize("window", [6000, 8700], ids=["by a third", "by a twentieth"])
async def test_a_server_that_cuts_prompts_and_tells_no_window_is_found_out_by_one_test(launch, outside, window):
    outside.script = keeps_the_last(window)
    api = await launch(model="house-model")

    for thread in ("job", "again"):
        await api.finish(work(24, thread_id=thread))
        assert await api.outputs("extract", thread) == {"long": {"marks": MARKS}}

    assert [asked for asked in outside.asked if asked.prompt_tokens > window] == trials(outside) == outside.asked[:1]
    assert (await (await launch(worker=False)).services.models.get("house-model")).window == window


async def test_a_server_that_reads_the_test_whole_gets_the_prompt_whole(launch, outside):
    outside.script = keeps_the_last(100_000)
    api = await launch(model="house-model")
    for thread, sentences in (("job", 20), ("longer", 24)):
        await api.finish(work(sentences, thread_id=thread))
    assert (len(trials(outside)), len(outside.asked)) == (1, 3)


async def test_a_window_in_the_servers_list_is_used(launch, outside):
    listed = [{"id": "other", "max_model_len": 4096}, {"id": "house-model", "max_model_len": 131_072}]
    outside.model_lists["/v1/models"], outside.script = lambda: {"data": listed}, keeps_the_last(131_072)
    api = await launch(model="house-model")

    await api.finish(work(120))

    assert [asked.prompt_tokens > 40_000 for asked in outside.asked] == [True]
    assert (await api.services.models.get("house-model")).stated_window == 32_768


async def test_ollama_is_asked_once_it_has_loaded_the_model_even_if_the_settings_say_more(launch, outside):
    loaded = {"name": "deepseek-r1:8b", "context_length": 7000}
    outside.model_lists["/api/ps"] = lambda: {"models": [loaded] if outside.asked else []}
    outside.script = keeps_the_last(7000)
    api = await launch(model="deepseek-r1:8b", context_tokens=128_000)

    run = await api.finish(work(24))

    assert await api.outputs("extract") == {"long": {"marks": MARKS}}
    assert max(asked.size for asked in outside.asked) <= 7000 and not trials(outside)
    assert run["usage"]["cost_usd"] is None
