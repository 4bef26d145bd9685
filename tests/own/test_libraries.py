"""Agents from other packages, unchanged, across kill -9."""

import json
from collections import Counter

import pytest

from support.api import eventually
from support.jobs import job
from support.outside import never
from support.stock import agent_step, install, last_words, playing, role_of

GRAPHS = ("plain", "other", "deep", "team")
FILERS = ("plain", "other", "helper", "clerk")

_play = playing(
    plain=[[("write_todos", {"todos": [{"content": "File", "status": "pending"}]})], [("file_it", {"what": "plain"})]],
    deep=[
        [("write_file", {"file_path": "/memo.txt", "content": "kept in the state"})],
        [("task", {"description": "File it.", "subagent_type": "helper"})],
        [("read_file", {"file_path": "/memo.txt"})],
    ],
    helper=[[("file_it", {"what": "helper"})]],
    team=[[("transfer_to_clerk", {})]],
    clerk=[[("file_it", {"what": "clerk"})]],
)


def _as_anthropic(body):
    has_filed = len(body["messages"]) > 1
    call = {"type": "tool_use", "id": "toolu_1", "name": "file_it", "input": {"what": "other"}}
    message = {"id": f"msg_{has_filed}", "type": "message", "role": "assistant", "model": body["model"]}
    return message | {
        "content": [{"type": "text", "text": "other saw it"} if has_filed else call],
        "stop_reason": "end_turn" if has_filed else "tool_use",
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_each_goes_on_after_a_kill_and_repeats_nothing(launch, fleet, outside, tmp_path, monkeypatch):
    """The worker dies while each agent that has filed waits for its next reply."""
    held, paid = set(), []

    async def answer(body, reply):
        role = role_of(body)
        if role in FILERS and role not in held and "receipt" in json.dumps(body["messages"]):
            held.add(role)
            await never()
        paid.append(role)
        return reply

    async def script(asked):
        if asked.schema:  # the selector, which shares a node with the agent's own call
            paid.append("selector")
            return {"tools": ["file_it", "write_todos"]}
        return await answer(asked.body, _play(asked))

    def filed():
        return Counter(each.body["what"] for each in outside.received if each.path == "/desk")

    outside.script = script
    outside.receiver = lambda got: {"receipt": 7} if got.path == "/desk" else answer(got.body, _as_anthropic(got.body))
    tools = install(tmp_path, monkeypatch, outside, "libraries", *GRAPHS)
    worker = fleet.spawn(tools=tools)
    api = await launch(worker=False, tools=[tools])
    await api.start(job(1, *map(agent_step, GRAPHS)))
    await eventually(lambda: held == set(FILERS), 120)
    await worker.kill()
    await fleet.bury(worker)
    await launch(tools=[tools])
    run = await api.rests("succeeded")

    once = {"plain": 3, "selector": 3, "other": 2, "deep": 4, "helper": 2, "team": 2, "clerk": 2}
    assert (Counter(paid), filed()) == (once, dict.fromkeys(FILERS, 1))
    assert (run["usage"]["calls"], run["usage"]["unconfirmed_calls"]) == (len(paid), len(held))
    costs = [call["cost_usd"] for call in await api.list("calls", step="other") if call["kind"] == "model"]
    assert costs == [pytest.approx(0.0015)] * 2
    assert "kept in the state" in (await last_words(api, "deep"))["n0"]
    assert {action["tool"] for action in await api.list("actions")} == {"file_it"}

    for step in GRAPHS:  # the models are asked anew, and name their calls anew
        await api.control("retry", {"step": step, "keys": ["n0"], "redo": True})
    await api.rests("succeeded")
    assert (len(paid), filed()) == (2 * sum(once.values()), dict.fromkeys(FILERS, 1))
    assert (await last_words(api, "plain"))["n0"] == 'plain saw {"receipt": 7}'
