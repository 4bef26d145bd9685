import asyncio
import inspect
import pickle
import socket
import subprocess
import sys

import httpx2
import pytest
from aiohttp import web

from perdure.sdk import ApiError, AsyncClient, Client
from support.api import eventually
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import never
from support.served import Served, new_key


@pytest.fixture
async def served(api):
    async with Served(api.app) as server:
        yield server


@pytest.fixture
async def client(served):
    async with AsyncClient(served.url) as opened:
        yield opened


def held(outside, number):
    """The model keeps back its answer to one note until the event is set."""
    release = asyncio.Event()

    async def script(asked):
        if asked.number == number:
            await release.wait()

    outside.script = script
    return release


async def test_uploads_become_a_table_that_can_be_corrected_forked_and_deleted(client, outside, tmp_path):
    (tmp_path / "a.txt").write_text("Note #1#.")
    uploads = [await client.upload(tmp_path / "a.txt"), await client.upload(b"Note #2#.", "sub/ü.txt")]
    save = SAVE | {"args": {"source": "extract", "name": "out/notes 50%.csv"}}
    await client.start(job(0, EXTRACT, save, inputs={"notes": {"files": [each.id for each in uploads]}}))
    assert (await client.wait("job")).status == "succeeded"
    outputs = {item.key: item.output["about"] async for item in client.items("job", step="extract")}
    assert outputs == {"a.txt": "answer 1", "sub/ü.txt": "answer 2"}

    await client.correct("job", "extract", "a.txt", {"about": "flour"})
    await client.wait("job")
    assert b"flour" in await client.download("job", "out/notes 50%.csv")
    assert b"flour" not in await client.download("job", "out/notes 50%.csv", version=1)

    fork = await client.fork("job", {"thread_id": "copy"})
    assert (fork.forked_from, (await client.wait("copy")).status, len(outside.asked)) == ("job", "succeeded", 2)
    await client.delete("job")
    assert [run.thread_id async for run in client.list(status="succeeded")] == ["copy"]


async def test_a_revision_that_is_named_as_the_later_side_is_compared_with_the_one_before_it(client, api):
    await api.finish(job(1))
    for name in ("second", "third"):
        await client.edit("job", {"add": {"notes": {"items": [{"id": name, "text": "Note #1#."}]}}})
        await api.rests("succeeded")
    second = await client.diff("job", before_revision=1, after_revision=2)
    assert await client.diff("job", after_revision=2) == second != await client.diff("job")


async def test_lists_go_past_the_first_page(client):
    await client.start(job(1001, EXTRACT | {"where": "false"}))
    await client.wait("job")
    assert [item.key async for item in client.items("job")] == [f"n{number}" for number in range(1001)]


async def test_decisions_reach_the_outside_as_given(client, outside):
    await client.start(job(3, EXTRACT, post(outside), tools=granted("always")))
    assert (await client.wait("job")).status == "waiting"
    first, *others = [approval async for approval in client.approvals()]
    await client.decide("job", first.id, "edit", args=first.request["args"] | {"json": {"edited": True}})
    await client.decide("job", [each.id for each in others], "reject", comment="Not these.")
    assert (await client.wait("job")).status == "succeeded"
    assert [action.body for action in outside.actions] == [{"edited": True}]
    assert [each.comment async for each in client.approvals("job", status=None)] == [None, "Not these.", "Not these."]


async def test_follow_gives_each_event_once_across_a_broken_connection(client, served, outside):
    release, seen = held(outside, 1), []
    await client.start(job(2))
    async for event in client.follow("job"):
        seen.append(event)
        if event.type == "item.succeeded" and not release.is_set():
            served.cut()
            release.set()
    assert [event.id for event in seen] == list(range(1, len(seen) + 1))
    assert seen[-1].type == "run.succeeded"
    assert 0 < int(served.sent(b"last-event-id")[1]) < seen[-1].id
    assert [event async for event in client.follow("job", after=seen[-2].id)] == seen[-1:]


async def test_follow_stays_through_a_quiet_spell(client, served, outside, monkeypatch):
    monkeypatch.setattr("perdure.core.control.event_feed.QUIET_SECONDS", 0.1)
    release = held(outside, 0)
    await client.start(job(1))
    following = asyncio.create_task(anext(event async for event in client.follow("job") if event.type == "step.ended"))
    async with httpx2.AsyncClient() as http, http.stream("GET", f"{served.url}/v1/runs/job/events") as stream:
        alive = (line async for line in stream.aiter_lines() if line.startswith(":"))
        await anext(alive), await anext(alive)
    release.set()
    assert (await following).data["status"] == "succeeded"


async def test_wait_bears_a_gateway_error_once_the_server_has_answered(api, outside):
    release, inner, statuses = held(outside, 0), httpx2.ASGITransport(api.app), []

    async def gateway(request):
        response = httpx2.Response(502) if len(statuses) == 1 else await inner.handle_async_request(request)
        statuses.append(response.status_code)
        if len(statuses) == 2:
            release.set()
        return response

    await api.start(job(1))
    async with AsyncClient(transport=httpx2.MockTransport(gateway)) as client:
        assert (await client.wait("job")).status == "succeeded"
    assert statuses[:3] == [200, 502, 200]


async def test_a_wait_that_times_out_leaves_the_run_alone(client, served, outside):
    outside.script = never
    await client.start(job(1))
    with pytest.raises(TimeoutError):
        await client.wait("job", timeout=0.1)
    assert (await client.get("job")).status in ("queued", "running")
    assert (await client.cancel("job")).status == "cancelled"


async def test_a_refusal_has_its_status_code_and_detail(client):
    with pytest.raises(ApiError) as refused:
        await client.start({"goal": "Go.", "gaol": 1})
    error = pickle.loads(pickle.dumps(refused.value))
    assert (error.status, error.code) == (422, "invalid")
    assert "gaol: unknown field" in error.detail
    with pytest.raises(ApiError, match="404 not_found: There is no run 'what\\?'"):
        await anext(client.follow("what?"))


@pytest.mark.parametrize("status", [200, 502])
async def test_an_answer_from_something_else_is_named_as_such(outside, status):
    outside.receiver = lambda _: web.Response(status=status, text="<html>")
    async with AsyncClient(outside.url) as client:
        with pytest.raises(ApiError) as refused:
            await client.wait("job")
    assert (refused.value.status, refused.value.code) == (status, "unexpected_response")


async def test_a_wrong_address_fails_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        async with AsyncClient(f"http://127.0.0.1:{unused.getsockname()[1]}") as client:
            with pytest.raises(httpx2.ConnectError):
                await anext(client.follow("job"))


async def test_the_key_comes_from_the_environment(api, served, monkeypatch):
    monkeypatch.setenv("PERDURE_API_KEY", await new_key(api, "ann") + "\n")
    async with AsyncClient(served.url) as client:
        assert (await client.start(job(1))).created_by == "ann"


async def test_the_blocking_client_does_the_same_and_closes_a_stream_that_is_left(served, outside):
    release = held(outside, 0)

    def script():
        with Client(served.url) as client:
            client.start(job(1, EXTRACT, SAVE))
            assert next(client.follow("job")).type == "run.queued"
            with pytest.raises(ApiError, match="409"):
                client.delete("job")
            loop.call_soon_threadsafe(release.set)
            return [event.type for event in client.follow("job")][-1], client.download("job", "notes.csv")

    loop = asyncio.get_running_loop()
    last, table = await asyncio.to_thread(script)
    assert last == "run.succeeded" and b"answer 0" in table
    await eventually(lambda: not served.connections)


def test_both_clients_have_the_same_methods():
    def surface(client):
        names = [name for name in dir(client) if not name.startswith("_") or name == "__init__"]
        return {name: list(inspect.signature(getattr(client, name)).parameters.values()) for name in names}

    assert surface(Client) == surface(AsyncClient)


def test_a_script_loads_nothing_of_the_server_and_ends_without_closing_its_client():
    script = "import sys; from perdure.sdk import Client; client = Client(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=True)
    assert not {"fastapi", "psycopg", "langgraph", "langchain_core", "openai"} & set(loaded.stdout.split())
    assert loaded.stderr == ""


async def test_a_thread_that_exists_gets_one_schedule_whose_nights_are_its_revisions(client, api):
    await api.finish(job(2))
    made = await client.schedule_thread("nightly", "@daily", "job")
    assert (made.job["goal"], made.newest.status) == ("Tabulate the notes.", "succeeded")
    assert await client.schedule_thread("nightly", "@daily", "job") == made
    second = await api.http.post("/v1/schedules", json={"name": "other", "cron": "@daily", "thread_id": "job"})
    assert second.status_code == 409
    night = await client.run_schedule("nightly")
    assert (night.thread_id, night.revision, night.schedule) == ("job", 2, "nightly")
    assert [run.revision async for run in client.scheduled_runs("nightly")] == [2, 1]
