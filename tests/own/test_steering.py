"""An agent's transcript, and messages to it."""

import asyncio

import httpx2

from perdure.sdk import AsyncClient
from support.jobs import job
from support.outside import call_tool
from support.own import keyless
from support.site import sql

AGENT = {"id": "look", "action": "Look it up.", "for_each": "notes", "strategy": "react", "tools": ["read", "wait"]}


def turns(asked):
    return sum(message["role"] == "tool" for message in asked.body["messages"])


def client_of(api):
    return AsyncClient("http://127.0.0.1", transport=httpx2.ASGITransport(api.app))


async def test_a_message_is_read_at_the_next_turn_and_stays_there_in_a_replay_and_a_fork(api, outside, database):
    sent = asyncio.Event()

    async def script(asked):
        await sent.wait()
        moves = [call_tool("read", source="notes"), call_tool("wait", signal="on"), call_tool("finish", text="done")]
        return moves[turns(asked)]

    outside.script = script
    await api.start(job(2, AGENT))
    await outside.until(lambda: len(outside.asked) == 2)
    await api.control("messages", {"step": "look", "key": "n0", "text": "Mind the dates."})
    listed = await api.ok("GET", "/v1/runs/job/transcript", params={"step": "look", "key": "n0"})
    assert (listed["data"], listed["unread"]) == ([], [{"text": "Mind the dates.", "by": "local"}])
    sent.set()
    await api.rests("waiting")
    await api.control("messages", {"step": "look", "text": "Be brief."})
    await api.control("signals", {"name": "on"})
    await api.rests("succeeded")
    heard = [("Mind the dates." in asked.text, "Be brief." in asked.text, turns(asked)) for asked in outside.asked]
    assert sorted(heard) == [(0, 0, 0), (0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 0, 1), (1, 1, 2)]

    async with client_of(api) as client:
        entries = [entry async for entry in client.transcript("job", "look", "n0", follow=True)]
    assert [entry.kind for entry in entries] == ["turn", "result", "message"] * 2 + ["turn"]
    assert (entries[0].calls[0].args, entries[2].text) == ({"source": "notes"}, "Mind the dates.")
    assert "Delivery note #1#" in str(entries[1].result)
    events = sql(database, "SELECT type FROM events WHERE data->>'key' = 'n1' ORDER BY id")
    assert [event["type"] for event in events] == ["item.turn"] * 3 + ["item.succeeded"]

    await api.control("fork", {"thread_id": "again"})
    await api.rests("succeeded", "again")
    assert len(outside.asked) == 6


async def test_an_agent_does_not_end_over_a_message_that_came_in_its_last_turn(api, outside):
    sent = asyncio.Event()

    async def script(asked):
        await sent.wait()
        return call_tool("finish", text="French" if "In French" in asked.text else "English")

    outside.script = script
    await api.start(job(1, AGENT))
    await outside.until(lambda: outside.asked)
    await api.control("messages", {"step": "look", "text": "In French, please."})
    sent.set()
    await api.rests("succeeded")
    assert await api.outputs("look") == {"n0": {"text": "French"}}


async def test_a_message_stays_with_its_row_when_an_edit_or_a_fork_renumbers_it(api, outside):
    def script(asked):
        said = "told" if "Mind the dates." in asked.text else "not told"
        return call_tool("finish", text=said) if turns(asked) else call_tool("wait", signal="on")

    outside.script = script
    await api.finish(job(0, AGENT) | keyless(1, 2), "waiting")
    await api.control("messages", {"step": "look", "key": "1", "text": "Mind the dates."})
    await api.control("fork", {"thread_id": "fork"} | keyless(2, 1))
    await api.control("edit", keyless(2, 1))
    await api.rests("waiting")
    listed = await api.ok("GET", "/v1/runs/job/transcript", params={"step": "look", "key": "1"})
    assert listed["unread"] == []
    for thread in ("job", "fork"):
        await api.control("signals", {"name": "on"}, thread)
        await api.rests("succeeded", thread)
        assert await api.outputs("look", thread) == {"1": {"text": "not told"}, "2": {"text": "told"}}


async def test_a_message_that_nobody_would_read_is_refused(api, outside):
    outside.script = lambda asked: call_tool("wait", signal="on") if asked.number else call_tool("finish", text="x")
    await api.finish(job(2, AGENT, {"id": "sum", "action": "Sum up.", "depends_on": ["look"]}), "waiting")
    refused = [({"step": "sum"}, 422), ({"step": "look", "key": "n0"}, 409), ({"step": "look", "key": "x"}, 404)]
    for body, status in refused:
        assert (await api.http.post("/v1/runs/job/messages", json=body | {"text": "Hello."})).status_code == status
    assert "several items" in (await api.http.get("/v1/runs/job/transcript?step=look")).text
