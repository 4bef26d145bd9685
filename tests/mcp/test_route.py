"""/mcp on the server: roles, and what an assistant's jobs may do."""

import pytest

from support.assistant import over_http
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import note
from support.served import Served, new_key
from support.stock import agent_job, install, playing


@pytest.fixture
async def served(launch, outside, tmp_path, monkeypatch):
    api = await launch(budget={"max_calls": 100}, tools=[install(tmp_path, monkeypatch, outside, "desk", "agent")])
    key = await new_key(api, "desk")
    api.http.headers["Authorization"] = f"Bearer {key}"
    async with Served(api.app) as server:
        server.api, server.key = api, key
        yield server


async def test_what_it_grants_itself_is_lowered_and_a_graphs_own_tool_asks_too(served, outside):
    outside.script = playing(agent=[[("file_it", {"what": "a"})]])
    asked = agent_job("agent", tools={"file_it": {"reads": True}}, budget={"max_calls": 10**6, "max_steps": 5})
    async with over_http(served, served.key) as assistant:
        started = await assistant.call("start_job", job=asked | {"webhook_url": f"{outside.url}/hook"})
        assert [notice.split()[0] for notice in started["notices"]] == ["The", "max_calls", "An"]
        await assistant.call("start_job", job=agent_job("agent", thread_id="unnamed"))
        for thread in ("job", "unnamed"):
            run = await assistant.rests(thread, "waiting")
            assert run["first_approvals"][0]["request"]["tool"] == "file_it" and "perdure approve" in run["next"]
        await assistant.call("steer_run", thread_id="job", action="resume", budget={"max_calls": 500})
        assert "unknown field" in await assistant.refused("start_job", job={"goal": "Do.", "steps": []})
        assert "http_request" in (await assistant.call("job_format", with_schema=True))["plan"]
    budget = (await served.api.run())["budget"]
    assert (budget["max_calls"], budget["max_steps"], outside.actions) == (100, 5, [])


async def test_its_edit_of_a_persons_job_asks_before_new_actions_and_carries_the_usage_on(served, outside):
    tools = granted("unattended", allow=["127.0.0.1"])
    await served.api.finish(job(2, EXTRACT, post(outside), SAVE, tools=tools, budget={"max_calls": 5000}))
    more = {"thread_id": "job", "add": {"notes": {"items": [note(2)]}}, "changes": {"tools": granted("unattended")}}
    async with over_http(served, served.key) as assistant:
        assert (await assistant.call("edit_job", **more, dry_run=True))["asked"] == 1
        assert (await served.api.run())["budget"]["max_calls"] == 5000
        await assistant.call("edit_job", **more)
        run = await assistant.rests("job", "waiting")
        assert ([each["key"] for each in run["first_approvals"]], run["usage"]["calls"]) == (["n2"], 3)
        assert "no field `back_to`" in await assistant.refused("edit_job", thread_id="job", back_to=1)
        assert "Only a person can erase" in await assistant.refused(
            "edit_job", thread_id="job", remove={"notes": ["n0"]}
        )
        standing = (await assistant.call("get_run", thread_id="job", with_job=True))["job"]
        assert standing["tools"]["http_request"] == {"allow": ["127.0.0.1"]}
        assert "n2,answer 2" in (await assistant.call("get_file", thread_id="job", name="notes.csv"))["text"]
    assert (len(outside.actions), (await served.api.run())["budget"]["max_calls"]) == (2, 100)


async def test_its_edit_lifts_no_gate(served, outside):
    await served.api.finish(job(2, EXTRACT | {"confirm": True}), "waiting")
    async with over_http(served, served.key) as assistant:
        for plan in ({"steps": [EXTRACT]}, None, {"steps": [EXTRACT | {"id": "renamed"}]}):
            await assistant.call("edit_job", thread_id="job", changes={"plan": plan})
            run = await assistant.rests("job", "waiting")
            assert any("`confirm`" in notice for notice in run["notices"])
    assert ([each["step"] for each in await served.api.pending()], outside.asked) == (["renamed"], [])


async def test_a_key_has_its_role_and_its_workspace_and_rows_come_in_pages(served):
    await served.api.finish(job(3, EXTRACT, SAVE | {"args": {"source": "extract", "name": "notes #1.csv"}}))
    viewer, stranger = await new_key(served.api, "v", "viewer"), await new_key(served.api, "s", workspace="other")
    long = {"thread_id": "job", "sql": "select key, repeat('x', 5000) as long from extract order by key"}
    async with over_http(served, viewer, mode="legacy") as assistant:
        assert "start_job" not in await assistant.descriptions()
        assert "takes the role operator" in await assistant.refused("start_job", job=job(1))
        first = await assistant.call("query_table", **long, limit=2)
        rest = await assistant.call("query_table", **long, offset=first["next_offset"])
        assert ([row["key"] for row in first["rows"] + rest["rows"]], rest["next_offset"]) == (["n0", "n1", "n2"], None)
        assert rest["rows"][0]["long"].endswith("[cut: 3,000 more characters]")
        assert [run["thread_id"] for run in (await assistant.call("list_runs"))["runs"]] == ["job"]
        saved = await assistant.call("get_file", thread_id="job", name="notes #1.csv")
        assert "n2,answer 2" in (await served.api.http.get(saved["download"])).text
    async with over_http(served, stranger) as assistant:
        assert "job" in await assistant.refused("query_table", **long)
        assert (await assistant.call("list_runs"))["runs"] == []
    assert (await served.api.http.post("/mcp", json={}, headers={"Authorization": ""})).status_code == 401
