"""Stock graphs where features meet."""

import asyncio
import json

import pytest

from perdure.core.own import model_calls
from support.api import eventually
from support.jobs import granted
from support.outside import http_error
from support.own import answer_all
from support.stock import agent_job, install, last_words, playing


@pytest.fixture
async def desk(launch, outside, tmp_path, monkeypatch):
    graphs = "agent", "mixed", "gives_up", "falls_back"
    return await launch(tools=[install(tmp_path, monkeypatch, outside, "corners", *graphs)])


def filed(outside):
    return [action.body["what"] for action in outside.actions]


async def test_a_hand_over_that_acts_is_replayed_into_a_new_conversation(desk, outside):
    outside.script = playing(agent=[[("through_use", {})], [("hand_over", {})]])
    await desk.finish(agent_job("agent", step={"tools": ["http_request"]}, tools=granted("always")), "waiting")
    (approval,) = await desk.pending()
    await desk.decide(approval, "approve")
    await desk.rests("succeeded")
    await desk.control("retry", {"step": "agent", "keys": ["n0"], "redo": True})
    await desk.rests("succeeded")
    assert (filed(outside), await last_words(desk, "agent")) == (["used", "ticket"], {"n0": "5 messages"})
    *_, call, result, _ = (await desk.outputs("agent"))["n0"]["messages"]
    assert result["tool_call_id"] == call["tool_calls"][0]["id"]


async def test_an_action_ends_though_a_tool_beside_it_fails_the_attempt(desk, outside):
    failed = asyncio.Event()
    outside.script = playing(agent=[[("file_it", {"what": "a"}), ("refuse", {})]])

    async def receiver(got):
        await (failed.wait() if got.body else outside.until(lambda: outside.actions))

    outside.receiver = receiver
    await desk.start(agent_job("agent", step={"max_attempts": 2}))

    async def refusals():
        return [each for each in await desk.list("actions") if each["status"] == "not_done"]

    await eventually(refusals)
    failed.set()
    await desk.rests("partial")
    assert (filed(outside), len(outside.asked), await desk.pending()) == (["a"], 2, [])


async def test_an_action_that_the_budget_stops_halfway_is_in_doubt(desk, outside):
    outside.script = playing(agent=[[("think_it_over", {})]], thinker=[])
    await desk.finish(agent_job("agent", budget={"max_calls": 1}), "paused")
    await desk.control("resume", {"budget": {"max_calls": 3}})
    (doubt,) = await eventually(desk.pending)
    assert (doubt["kind"], doubt["request"]["tool"]) == ("in_doubt", "think_it_over")
    await desk.decide(doubt, "redo")
    await desk.rests("succeeded")
    assert len(outside.asked) == 3


@pytest.mark.parametrize("graph", ["on_a_thread", "on_the_loop", "on_a_bare_thread"])
async def test_a_blocking_call_is_held_to_the_budget_in_any_order_of_handlers(
    launch, outside, tmp_path, monkeypatch, graph
):
    api = await launch(tools=[install(tmp_path, monkeypatch, outside, "corners", graph)])
    outside.script = lambda _: "Fine."
    await api.finish(agent_job(graph, budget={"max_calls": 2}), "paused")
    assert len(outside.asked) == 2
    await api.control("resume", {"budget": {"max_calls": 3}})
    await api.rests("succeeded")
    assert len(outside.asked) == 3


async def test_a_short_budget_does_not_wait_for_a_call_that_the_code_blocks(desk, outside, monkeypatch):
    monkeypatch.setattr(model_calls, "BLOCKED_SECONDS", 0.1)
    outside.receiver = lambda _: outside.until(lambda: outside.asked)

    async def script(_):
        await outside.until(lambda: outside.received)
        await asyncio.sleep(0.3)

    outside.script = script
    run = await desk.finish(agent_job("mixed", budget={"max_calls": 1}), "paused")
    assert (run["reason"]["code"], len(outside.asked)) == ("budget", 1)


async def test_a_call_that_the_code_gives_up_before_it_is_made_keeps_no_budget(desk, outside):
    outside.receiver = lambda _: outside.until(lambda: outside.asked)
    outside.script = lambda _: outside.until(lambda: len(outside.received) == 2)
    run = await desk.finish(agent_job("gives_up", budget={"max_tokens": 6000}))
    assert (len(outside.asked), run["usage"]["calls"], run["usage"]["unconfirmed_calls"]) == (2, 2, 0)


async def test_a_refused_call_is_free_and_a_model_without_a_price_pauses_a_run_with_a_limit(desk, outside):
    outside.script = lambda asked: http_error(429, "Busy.") if len(outside.asked) == 1 else "Fine."
    await desk.start(agent_job("falls_back", budget={"max_cost_usd": 1}))
    await answer_all(desk)
    run = await desk.rests("paused")
    assert "'homemade' has no known price" in run["reason"]["message"]
    assert (len(outside.asked), run["usage"]["calls"], run["usage"]["unconfirmed_calls"]) == (2, 1, 0)


@pytest.mark.parametrize(
    "graphs, words",
    [({}, "graphs: Dictionary should have at least 1"), ({"a": "./a.ts:graph"}, "must be given as ./file.py:name")],
)
async def test_a_file_that_cannot_be_used_says_why(launch, tmp_path, graphs, words):
    (manifest := tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    api = await launch(worker=False, tools=[str(manifest)])
    refused = await api.http.post("/v1/runs", json=agent_job("a"))
    assert refused.status_code == 422 and words in refused.json()["detail"]


async def test_the_steps_model_has_its_window_for_a_summary_by_fraction(launch, outside, tmp_path, monkeypatch):
    tools = [install(tmp_path, monkeypatch, outside, "corners", "summarising")]
    api = await launch(tools=tools, context_tokens=8000)
    outside.script = lambda _: "Short."
    args = {"messages": [{"role": role, "content": "word " * 800} for role in ("user", "ai", "user")]}
    await api.finish(agent_job("summarising", step={"args": args}))
    summary, turn = outside.asked
    assert "Short." in turn.text and len(turn.text) < len(summary.text)
