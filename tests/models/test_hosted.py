"""Today's hosted models: they reason, have two APIs, and bill for more than input and output."""

from dataclasses import replace

import pytest

from perdure.app.cli.model_check import _OperatorPays, describe_working
from perdure.core.context.prompts import Prompt
from perdure.core.models.calls import ModelCall
from perdure.core.models.context_window import ContextWindow
from perdure.core.models.gateway import Gateway
from perdure.core.models.model import Model
from perdure.core.models.requests import Request, user, user_with_images
from perdure.core.spec.settings import ModelSettings
from perdure.core.spec.shapes import record, text
from support.hosted import REASONER
from support.jobs import EXTRACT, job
from support.outside import Reply, call_tool, http_error

AGENT = EXTRACT | {"strategy": "react", "tools": ["find"], "max_attempts": 1}
ONE_ATTEMPT = EXTRACT | {"max_attempts": 1}


def finds_then_finishes(asked):
    if asked.body["messages"][-1]["role"] == "tool":
        return call_tool("finish", about="oak")
    return call_tool("find", source="notes", text="note")


async def test_a_known_reasoning_model_is_right_the_first_time_and_costs_what_is_billed(use_hosted, hosted):
    hosted.thinks = 20_000
    api = await use_hosted(provider="openai", reasoning_effort="high")

    usage = (await api.finish(job(5, ONE_ATTEMPT)))["usage"]

    assert await api.outputs("extract") == {f"n{n}": {"about": f"answer {n}"} for n in range(5)}
    assert [asked.body["reasoning"] for asked in hosted.asked] == [{"effort": "high"}] * 5
    assert usage["cost_usd"] == pytest.approx(hosted.bill)


@pytest.mark.parametrize(("thinks", "wasted"), [(6000, 2), (60_000, 6)])
async def test_the_cap_that_an_unknown_model_needs_is_learned_once_for_all(use_hosted, hosted, thinks, wasted):
    hosted.thinks = thinks
    api = await use_hosted("mine", context_tokens=128_000)
    usage = (await api.finish(job(8, ONE_ATTEMPT, concurrency=2)))["usage"]
    assert 8 < usage["calls"] == len(hosted.bills) <= 8 + wasted

    assert (
        await (await use_hosted("mine", worker=False, context_tokens=128_000)).services.models.get("mine")
    ).output_cap > thinks


async def test_a_large_cap_pauses_no_small_budget_that_the_job_fits(use_hosted, hosted):
    api = await use_hosted(provider="openai")
    await api.finish(job(10, ONE_ATTEMPT, budget={"max_tokens": 5000}))
    assert len(hosted.asked) == 10 and max(asked.size for asked in hosted.asked) < 5000


async def test_thought_without_end_stops_at_the_window(use_hosted, hosted):
    hosted.thinks = 10**6
    api = await use_hosted(provider="openai", context_tokens=60_000)

    await api.finish(job(1, ONE_ATTEMPT), "partial")

    assert (await api.list("items"))[0]["error"]["code"] == "cut_off"
    assert 55_000 < max(asked.size for asked in hosted.asked) <= 60_000
    assert (await api.services.models.get(REASONER)).output_cap == 25_000


@pytest.mark.parametrize("provider", ["openai", "other"])
async def test_an_agent_uses_the_responses_api_and_gets_its_reasoning_back(use_hosted, hosted, provider):
    hosted.script = finds_then_finishes
    api = await use_hosted(provider=provider)

    await api.finish(job(1, AGENT))

    first, second = hosted.asked
    assert "find" in first.tools
    assert [item["type"] for item in second.body["input"][2:]] == ["reasoning", "function_call", "function_call_output"]
    await api.rests("succeeded", (await api.control("fork", {"thread_id": "again"}))["thread_id"])
    assert len(hosted.asked) == 2


async def test_reasoning_that_the_server_cannot_read_is_left_out(use_hosted, hosted):
    hosted.script, hosted.has_new_key = finds_then_finishes, True
    api = await use_hosted(provider="openai")

    await api.finish(job(1, AGENT))

    assert "reasoning" not in [item["type"] for item in hosted.asked[-1].body["input"]]
    assert (await api.services.models.get(REASONER)).dialect.returns_thought


async def test_an_api_that_is_set_and_will_not_do_pauses_the_run(use_hosted):
    api = await use_hosted(api="chat")
    assert "/v1/responses" in (await api.finish(job(1, AGENT), "paused"))["reason"]["message"]


@pytest.mark.parametrize("api_name", ["chat", "responses"])
async def test_only_what_is_sent_again_is_written_to_the_cache(use_hosted, hosted, api_name):
    step = EXTRACT | {"action": "Say what the note is about. " + "Mind the house rules. " * 400}
    notes = [f"Note #{number}#. " + "The goods came in at the north gate. " * 300 for number in range(5)]
    api = await use_hosted(api=api_name)

    run = await api.finish(job(0, step, inputs={"notes": {"items": notes}}, concurrency=1))

    cached = [usage["prompt_tokens_details"] for usage, _ in hosted.bills]
    shared = cached[1]["cache_write_tokens"]
    assert 2200 < shared < 2400
    assert [tuple(each.values()) for each in cached] == [(0, 0), (0, shared)] + [(shared, 0)] * 3
    assert run["usage"]["cost_usd"] == pytest.approx(hosted.bill)


async def test_a_debate_reads_its_document_from_the_cache_in_each_rebuttal(use_hosted, hosted):
    step = EXTRACT | {"strategy": "debate", "roles": ["You are for it.", "You are against it."], "rounds": 1}
    notes = ["Note #0#. " + "The goods came in at the north gate. " * 300]

    await (await use_hosted()).finish(job(0, step, inputs={"notes": {"items": notes}}, concurrency=1))

    cached = [usage["prompt_tokens_details"] for usage, _ in hosted.bills]
    shares = [tuple(tokens > 2700 for tokens in each.values()) for each in cached]
    assert shares == [(False, True)] * 2 + [(True, False)] * 2 + [(False, False)], cached


@pytest.mark.parametrize("api_name", ["chat", "responses"])
async def test_pictures_and_a_choice_of_tool_reach_the_model(use_hosted, hosted, api_name):
    services = (await use_hosted(api=api_name, reasoning_effort="none")).services
    gateway = Gateway(services.models, services.settings, _OperatorPays())
    picture = Request("ocr", [user_with_images("Read it.", ("image/png", bytes(3_000_000)))])
    tools = [{"name": "look", "description": "Look.", "parameters": record({"word": text()})}]

    paid = await gateway.call(REASONER, picture)
    await gateway.call(REASONER, Request("chat", [user("Go.")], tools=tools, tool_choice="look"))

    assert 1000 < picture.weight < 3000
    assert paid.reply["message"]["content"] == "fine"
    assert "data:image/png;base64,AAAA" in str(hosted.asked[0].body["messages"][0]["content"][1])[:100]
    assert "look" in str(hosted.asked[1].body["tool_choice"])


async def test_doctor_makes_a_structured_call_and_a_tool_call_and_tells_what_it_found(use_hosted, hosted):
    hosted.script = lambda asked: call_tool("look_up", word="oak") if asked.tools else None

    said = await describe_working((await use_hosted()).services, REASONER)

    assert [(asked.wants, asked.tools) for asked in hosted.asked] == [({"colour"}, []), (set(), ["look_up"])]
    for fact in ("API: responses", "1,050,000 tokens", "mode: json_schema", "tools: native\n", "$0.1 in and $0.5 out"):
        assert fact in said


async def test_the_cap_comes_down_where_tokens_a_minute_are_short_and_a_long_answer_loses_no_attempt(
    use_hosted, hosted
):
    hosted.script = lambda asked: {"about": "oak " * 2000} if asked.number == 3 else None
    api = await use_hosted(provider="openai", tpm=10**9)

    await api.finish(job(5, ONE_ATTEMPT, concurrency=1))

    *first, last = [asked.body["max_output_tokens"] for asked in hosted.asked]
    assert first == [25_000, 1000, 1000, 1000, 25_000] and 8000 < last < 9000


@pytest.mark.parametrize(("provider", "counted"), [("openai", 900), ("azure", 1000), ("groq", 300)])
def test_what_the_provider_counts_is_booked_against_its_tokens_a_minute(provider, counted):
    model = Model("mine", ModelSettings(provider=provider), None, None, {}, ContextWindow())
    assert ModelCall(model, model.dialect, Request("call", []), "standard", estimate=100, cap=900).booked == counted


async def test_thought_that_is_hidden_in_the_output_raises_the_cap_for_all_items(launch, outside):
    def thinks_unseen(asked):
        cap = asked.body["max_tokens"]
        usage = {"prompt_tokens": asked.prompt_tokens, "completion_tokens": min(cap, 4200)}
        return Reply('{"about": "oa', "length", usage=usage) if cap < 4200 else Reply(asked.default(), usage=usage)

    outside.script = thinks_unseen
    await (await launch(model="mine")).finish(job(5, ONE_ATTEMPT, concurrency=1))
    assert len(outside.asked) == 6


async def test_an_effort_that_the_model_refuses_gives_way_to_the_nearest_with_a_notice(use_hosted, hosted):
    complaint = "Unsupported value: 'none' is not supported with this model. Supported values are: 'low' and 'high'."
    refusal = {"param": "reasoning.effort"}
    hosted.script = lambda a: http_error(400, complaint, **refusal) if a.body["reasoning"]["effort"] == "none" else None

    run = await (await use_hosted(provider="openai", reasoning_effort="none")).finish(job(2, concurrency=1))

    assert [asked.body["reasoning"]["effort"] for asked in hosted.asked] == ["none", "low", "low"]
    assert ["works with 'low'" in notice["message"] for notice in run["notices"]] == [True]


async def test_a_document_is_split_below_the_step_in_price_and_what_cannot_be_split_goes_whole(use_hosted, hosted):
    hosted.script = lambda a: {"about": {"value": None, "quote": None}} if "about" in a.wants else None
    api = await use_hosted(provider="openai")
    document = "The goods came in at the north gate.\n" * 31_000

    await api.finish(job(0, ONE_ATTEMPT, inputs={"notes": {"items": [document]}}))

    assert len(hosted.asked) == 2 and max(asked.prompt_tokens for asked in hosted.asked) < 272_000
    turn = Request("turn", [user(document)])
    assert (await api.services.models.get(REASONER)).room_for(turn) > turn.weight > 272_000


def test_examples_before_a_document_do_not_hide_that_it_can_be_split():
    prompt = Prompt("Read it.", "", "", "The goods came in. " * 1000, None, None)
    taught = replace(prompt, examples=[{"row": "r", "text": "A short one.", "values": {"about": "oak"}}])
    plain, with_examples = (Request("call", each.messages()) for each in (prompt, taught))
    assert with_examples.divisible_weight == plain.divisible_weight > 0.9 * plain.weight
