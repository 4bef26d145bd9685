"""Graphs from a langgraph.json, with their own models and tools."""

import asyncio
import json

import pytest
from aiohttp import web
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command

from support.api import eventually
from support.outside import http_error
from support.own import answer_all
from support.served import Served
from support.stock import agent_job, calling, install, last_words, playing

FILE = ("file_it", {"what": "a"})


@pytest.fixture
async def desk(launch, outside, tmp_path, monkeypatch):
    return await launch(tools=[install(tmp_path, monkeypatch, outside, "desk", "agent", "reviewed", "by_hand")])


def filed(outside):
    return [action.body["what"] for action in outside.actions]


async def test_a_tool_runs_without_asking_in_its_context_and_the_budget_holds(desk, outside):
    outside.script = playing(agent=[[("file_it", {"wrong": 1})], [FILE, FILE]])
    step = {"runtime_context": {"office": "{{ key }}"}}
    run = await desk.finish(agent_job("agent", 2, step, budget={"max_calls": 3}), "paused")
    assert (run["reason"]["code"], run["usage"]["calls"], len(outside.asked)) == ("budget", 3, 3)
    await desk.control("resume", {"budget": {"max_calls": 6}})
    await desk.rests("succeeded")
    assert len(outside.asked) == 6 and "what: Field required" in outside.asked[-1].text
    assert sorted(action.body["office"] for action in outside.actions) == ["n0", "n0", "n1", "n1"]
    entries = await desk.list("transcript", step="agent", key="n0")
    assert [entry["kind"] for entry in entries] == ["turn", "result", "turn", "result", "result", "turn"]


async def test_an_approval_holds_up_no_tool_beside_it_and_an_unknown_outcome_goes_to_a_person(desk, outside):
    outside.script = playing(agent=[[FILE, ("look_up", {"what": "b"})]])
    outside.receiver = lambda got: http_error(504, "Slow.") if got.body and got.body["what"] == "lost" else None
    tools = {"*": {"approval": "always"}, "look_up": {"reads": True}}
    await desk.finish(agent_job("agent", 3, tools=tools), "waiting")
    assert [got.method for got in outside.received] == ["GET"] * 3
    first, second, third = sorted(await desk.pending(), key=lambda approval: approval["key"])
    assert first["request"] == {"tool": "file_it", "args": {"what": "a"}}
    await desk.decide(first, "approve")
    await desk.decide(second, "reject", comment="Not this one.")
    await desk.decide(third, "edit", args={"what": "lost"})
    (doubt,) = await eventually(desk.pending)
    assert (doubt["kind"], doubt["key"]) == ("in_doubt", "n2") and "504" in doubt["request"]["cause"]
    await desk.decide(doubt, "done")
    await desk.rests("succeeded")
    assert sorted(filed(outside)) == ["a", "lost"] and len(outside.received) == 5
    told = {key: json.dumps(output) for key, output in (await desk.outputs("agent")).items()}
    assert "Not this one." in told["n1"] and "its result was lost" in told["n2"]

    refused = await desk.http.post("/v1/runs", json=agent_job("agent", tools={"file_itt": {}}, thread_id="slip"))
    assert refused.status_code == 422 and "did you mean 'file_it'" in refused.text


async def test_a_tool_may_ask_or_run_an_agent_and_is_an_action_after_that(desk, outside):
    calls = [("check_first", {"what": "checked"}), ("delegate", {"what": "a"})]
    outside.script = playing(agent=[calls], helper=[[FILE]])
    await desk.finish(agent_job("agent", tools={"file_it": {}}), "waiting")
    waiting = {approval["kind"]: approval for approval in await desk.pending()}
    assert waiting.keys() == {"tool", "question"} and not outside.actions
    await desk.decide(waiting["tool"], "approve")
    await desk.decide(waiting["question"], "answer", answer="yes")
    await desk.rests("succeeded")
    done = ["a", "checked", 'report: helper saw {"ok": true}']
    assert (sorted(filed(outside)), len(outside.asked)) == (done, 4)
    await desk.control("retry", {"step": "agent", "keys": ["n0"], "redo": True})
    await desk.rests("succeeded")
    assert (sorted(filed(outside)), len(outside.asked)) == (done, 6)
    _, turn, *results = outside.asked[-1].body["messages"][1:]
    assert {each["tool_call_id"] for each in results} == {call["id"] for call in turn["tool_calls"]}


async def test_a_pause_lets_a_call_land_and_max_turns_ends_a_loop(desk, outside):
    paused = asyncio.Event()

    async def script(_):
        await paused.wait()
        return calling(("look_up", {"what": "again"}))

    outside.script = script
    await desk.start(agent_job("agent", step={"max_turns": 3}, tools={"look_up": {"reads": True}}))
    await outside.until(lambda: outside.asked)
    await desk.control("pause")
    paused.set()
    assert (await desk.rests("paused"))["usage"]["unconfirmed_calls"] == 0
    await desk.control("resume")
    await desk.rests("partial")
    (item,) = await desk.list("items")
    assert (item["error"]["code"], len(outside.asked)) == ("turn_limit", 3)


async def test_a_node_that_starts_over_pays_only_for_a_stream_and_asks_before_it_acts_again(desk, outside):
    def script(asked):
        if not asked.body.get("stream"):
            return None if asked.schema else f"r{len(outside.asked)}"
        choice = {"index": 0, "delta": {"role": "assistant", "content": "streamed"}, "finish_reason": "stop"}
        return web.Response(text=f"data: {json.dumps({'choices': [choice]})}\n\n", content_type="text/event-stream")

    outside.script = script
    await desk.start(agent_job("by_hand"))
    await answer_all(desk)
    (again,) = await eventually(desk.pending)
    assert again["request"]["already_done"]["tool"] == "file_it" and len(outside.actions) == 1
    await desk.decide(again, "approve")
    run = await desk.rests("succeeded")
    streams = sum("STREAM" in asked.text for asked in outside.asked)
    assert (len(outside.asked) - streams, streams, run["usage"]["calls"], len(outside.actions)) == (3, 3, 6, 2)
    assert outside.actions[0].body["office"] == "head office"
    words = (await last_words(desk, "by_hand"))["n0"]
    assert words.startswith("['answer 0', 'r") and words.endswith("'streamed', [('seen', 'notes')]]")
    assert (await desk.ok("GET", "/v1/memories"))["data"] == []


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_the_review_middleware_gets_its_own_decisions(desk, outside, mode):
    outside.script = playing(agent=[[FILE]])
    step = {"configurable": {"mode": mode}, "runtime_context": {"office": "north"}}
    await desk.finish(agent_job("reviewed", 3, step), "waiting")
    first, second, third = sorted(await desk.pending(), key=lambda approval: approval["key"])
    wrong = {"decision": "answer", "data": {"decisions": [{"type": "approve"}] * 2}}
    assert (await desk.http.post(f"/v1/runs/job/approvals/{first['id']}", json=wrong)).status_code == 422
    await desk.decide(first, "approve")
    await desk.decide(second, "reject", comment="Not today.")
    await desk.rests("waiting")
    edit = {"type": "edit", "edited_action": {"name": "file_it", "args": {"what": "edited"}}}
    async with Served(desk.app) as served:
        remote = RemoteGraph("perdure", url=f"{served.url}/langgraph", api_key="")
        config = {"configurable": {"thread_id": "job"}}
        await remote.ainvoke(Command(resume={"decisions": [edit]} if mode == "batched" else edit), config)
        await remote.client.aclose()
    await desk.rests("succeeded")
    assert filed(outside) == ["a", "edited"] and third["request"]["question"] == "May the agent run file_it?"
    assert "Not today." in (await last_words(desk, "reviewed"))["n1"]
