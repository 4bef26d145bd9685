"""The stock SDK is the judge."""

import asyncio

import pytest
from aiohttp import web
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import ConflictError, NotFoundError, PermissionDeniedError, UnprocessableEntityError

from support.api import eventually
from support.jobs import EXTRACT, granted, job, post
from support.served import Served, new_key
from support.site import sql

APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


@pytest.fixture
async def served(api):
    async with Served(api.app) as server:
        yield server


@pytest.fixture
async def sdk(served):
    async with get_client(url=f"{served.url}/langgraph", api_key=None) as client:
        await client.threads.create(thread_id="job", metadata={"team": "north"})
        yield client


@pytest.fixture
def release(outside):
    """The model answers nothing until it is set."""
    event = asyncio.Event()

    async def script(_):
        await event.wait()

    outside.script = script
    return event


def asking(outside, count=1):
    return job(count, EXTRACT, post(outside), tools=granted("always"))


async def test_a_job_is_started_interrupted_found_approved_and_read_back(sdk, api, outside):
    (assistant,) = await sdk.assistants.search()
    assert assistant == await sdk.assistants.get("perdure")
    assert await sdk.assistants.search(graph_id="other") == []
    created = []
    values = await sdk.runs.wait("job", "perdure", input=asking(outside), on_run_created=created.append)
    (interrupt,) = values["__interrupt__"]
    (action,) = interrupt["value"]["action_requests"]
    assert (action["name"], action["args"]["json"]["key"], outside.actions) == ("http_request", "n0", [])

    (thread,) = await sdk.threads.search(status="interrupted", metadata={"team": "north", "graph_id": "perdure"})
    assert thread["interrupts"] == {interrupt["id"]: [interrupt]}
    state = await sdk.threads.get_state("job")
    assert state["next"] == ["wait"] and state["interrupts"] == state["tasks"][0]["interrupts"] == [interrupt]

    parts = [part async for part in sdk.runs.stream("job", "perdure", command=APPROVE)]
    assert (parts[0].event, parts[-1].event) == ("metadata", "end")
    assert parts[-2].data == await api.run() == (await sdk.threads.get("job"))["values"]
    assert [sent.body for sent in outside.actions] == [action["args"]["json"]]
    turns = [(turn["run_id"], turn["status"]) for turn in await sdk.runs.list("job")]
    assert turns == [(parts[0].data["run_id"], "success"), (created[0]["run_id"], "interrupted")]
    assert len(await sdk.runs.list("job", status="interrupted")) == 1

    newest, second, third = await sdk.threads.get_history("job", limit=3)
    assert newest["parent_checkpoint"] == second["checkpoint"]
    assert await sdk.threads.get_history("job", limit=1, before=second["checkpoint"]) == [third]
    assert await api.ok("POST", "/langgraph/threads/job/history", {"before": "", "limit": 1}) == [newest]
    assert await sdk.threads.get_state("job", checkpoint=third["checkpoint"]) == third
    assert await sdk.threads.get_state("job", checkpoint_id=second["checkpoint"]["checkpoint_id"]) == second
    with pytest.raises(NotFoundError):
        await sdk.threads.get_state("job", checkpoint_id="ffffffff")


async def test_each_shape_of_answer_becomes_its_decision(sdk, api, outside):
    args = {"method": "POST", "url": f"{outside.url}/hook", "json": {"edited": True}}
    answers = [
        ({"decisions": [{"type": "edit", "edited_action": {"name": "http_request", "args": args}}]}, "edit", None),
        ({"decisions": [{"type": "reject", "message": "No."}]}, "reject", "No."),
        ({"type": "approve"}, "approve", None),
        ({"type": "respond", "message": "Later."}, "reject", "Later."),
        ([{"type": "accept", "args": {"action": "http_request", "args": {}}}], "approve", None),
        ([{"type": "edit", "args": {"action": "http_request", "args": args}}], "edit", None),
        ([{"type": "response", "args": "Why?"}], "reject", "Why?"),
        ([{"type": "ignore", "args": None}], "reject", None),
    ]
    waiting = (await sdk.runs.wait("job", "perdure", input=asking(outside, len(answers))))["__interrupt__"]
    resume = {interrupt["id"]: answer for interrupt, (answer, *_) in zip(waiting, answers, strict=True)}
    assert (await sdk.runs.wait("job", "perdure", command={"resume": resume}))["status"] == "succeeded"
    recorded = [(approval["decision"], approval["comment"]) for approval in await api.list("approvals")]
    assert recorded == [(decision, comment) for _, decision, comment in answers]
    assert sorted("edited" in action.body for action in outside.actions) == [False, False, True, True]
    assert (await sdk.runs.wait("job", "perdure", command={"resume": resume}))["status"] == "succeeded"
    assert len(outside.actions) == 4


async def test_a_wrong_answer_is_refused_and_stores_nothing(sdk, api, outside):
    first, second = [
        each["id"] for each in (await sdk.runs.wait("job", "perdure", input=asking(outside, 2)))["__interrupt__"]
    ]
    approve = {"type": "approve"}
    for resume, refusal, cause in [
        (APPROVE["resume"], ConflictError, "Several interrupts"),
        ({first: approve, "999": approve}, ConflictError, "no interrupt 999"),
        ({first: approve, second: "yes"}, UnprocessableEntityError, "exactly one decision"),
        ({first: {"decisions": [approve, approve]}}, UnprocessableEntityError, "exactly one decision"),
        (
            {first: {"type": "edit", "edited_action": {"name": "send_email", "args": {}}}},
            UnprocessableEntityError,
            "keep",
        ),
        (
            {first: {"type": "edit", "edited_action": {"name": "http_request", "args": {}}}},
            UnprocessableEntityError,
            "url",
        ),
    ]:
        with pytest.raises(refusal, match=cause):
            await sdk.runs.create("job", "perdure", command={"resume": resume})
    assert (len(await api.pending()), len(await sdk.runs.list("job"))) == (2, 1)


async def test_an_action_in_doubt_takes_a_word_and_never_an_approval(sdk, outside):
    outside.receiver = lambda _: web.Response(status=500)
    values = await sdk.runs.wait("job", "perdure", input=job(1, EXTRACT, post(outside), tools=granted()))
    assert values["__interrupt__"][0]["value"]["kind"] == "in_doubt"
    for command in (APPROVE, {"resume": [{"type": "response", "args": "maybe"}]}):
        with pytest.raises(UnprocessableEntityError, match="done"):
            await sdk.runs.create("job", "perdure", command=command)
    values = await sdk.runs.wait("job", "perdure", command={"resume": [{"type": "response", "args": "Done "}]})
    assert (values["status"], len(outside.actions)) == ("succeeded", 1)


async def test_a_plan_is_edited_and_a_question_answered(sdk, outside):
    outside.script = lambda asked: {"about": "flour" if "Say flour." in asked.text else "dust"}
    values = await sdk.runs.wait("job", "perdure", input=job(1, approve_plan=True))
    (action,) = values["__interrupt__"][0]["value"]["action_requests"]
    action["args"]["steps"][0] |= {"checks": ["output.about != 'dust'"], "on_failure": "ask", "max_attempts": 1}
    values = await sdk.runs.wait("job", "perdure", command={"resume": {"type": "edit", "edited_action": action}})
    assert values["__interrupt__"][0]["value"]["kind"] == "question"
    assert (await sdk.runs.wait("job", "perdure", command={"resume": "Say flour."}))["status"] == "succeeded"


async def test_a_broken_stream_goes_on_in_its_modes_with_nothing_lost_or_repeated(sdk, served, release):
    parts = []
    async for part in sdk.runs.stream("job", "perdure", input=job(2), stream_mode=["custom", "updates"]):
        parts.append(part)
        if part.event == "custom" and not release.is_set():
            served.cut()
            release.set()
    assert len(served.sent(b"last-event-id")) == 1
    assert {part.event for part in parts} == {"metadata", "custom", "updates", "end"}
    assert [part.data["type"] for part in parts if part.event == "custom"].count("item.succeeded") == 2
    run_id = parts[0].data["run_id"]
    assert [part async for part in sdk.runs.join_stream("job", run_id)] == parts
    for seen, part in enumerate(parts, 1):
        assert [each async for each in sdk.runs.join_stream("job", run_id, last_event_id=part.id)] == parts[seen:]


async def test_a_long_wait_sends_signs_of_life_and_outlasts_a_broken_connection(sdk, served, release, monkeypatch):
    monkeypatch.setattr("perdure.core.control.event_feed.QUIET_SECONDS", 0.1)
    created = []
    with pytest.warns(UserWarning, match="reconnect"):
        waiting = asyncio.create_task(sdk.runs.wait("job", "perdure", input=job(1), on_run_created=created.append))
        await eventually(lambda: created)
        for route, sign in (("join", ""), ("stream", ": alive")):
            async with sdk.http.client.stream("GET", f"/threads/job/runs/{created[0]['run_id']}/{route}") as reply:
                signs = (line async for line in reply.aiter_lines() if line == sign)
                assert [await anext(signs) for _ in range(5)] == [sign] * 5
        served.cut()
        release.set()
        assert (await waiting)["status"] == "succeeded"


async def test_a_failed_job_is_an_error_and_a_run_without_input_tries_it_again(sdk, outside):
    outside.script = lambda _: {"about": "dust"}
    step = EXTRACT | {"checks": ["output.about != 'dust'"], "on_failure": "abort", "max_attempts": 1}
    with pytest.raises(Exception, match="aborted: The step 'extract' failed"):
        await sdk.runs.wait("job", "perdure", input=job(1, step))
    (turn,) = await sdk.runs.list("job")
    assert turn["status"] == (await sdk.threads.get("job"))["status"] == "error"
    assert [part.event async for part in sdk.runs.join_stream("job", turn["run_id"])][-1] == "error"
    outside.script = None
    assert (await sdk.runs.wait("job", "perdure"))["status"] == "succeeded"


async def test_a_budget_interrupts_and_an_update_raises_it(sdk):
    values = await sdk.runs.wait("job", "perdure", input=job(2, budget={"max_calls": 1}))
    assert (values["reason"]["code"], values["__interrupt__"]) == ("budget", [])
    values = await sdk.runs.wait("job", "perdure", command={"update": {"budget": {"max_calls": 2}}})
    assert values["status"] == "succeeded"


async def test_cancelling_pauses_and_a_rollback_ends_the_job(sdk, outside):
    outside.script = lambda _: asyncio.sleep(0.1)
    turn = await sdk.runs.create("job", "perdure", input=job(1000, concurrency=1))
    await outside.until(lambda: outside.asked)
    await sdk.runs.cancel("job", turn["run_id"])
    assert (await sdk.runs.cancel("job", turn["run_id"], wait=True))["status"] == "paused"
    again = await sdk.runs.create("job", "perdure")
    await sdk.runs.cancel("job", turn["run_id"])
    assert (await sdk.runs.get("job", again["run_id"]))["status"] in ("pending", "running")
    await sdk.runs.cancel("job", again["run_id"], action="rollback")
    assert (await sdk.runs.join("job", again["run_id"]))["status"] == "cancelled"
    assert (await sdk.threads.get_state("job"))["next"] == []


async def test_runs_from_elsewhere_are_threads_that_can_be_searched_dismissed_and_deleted(sdk, api, outside, database):
    await api.finish(asking(outside) | {"thread_id": "native"}, "waiting")

    async def found(**wanted):
        return [thread["thread_id"] for thread in await sdk.threads.search(**wanted)]

    assert await found() == await found(sort_by="updated_at") == ["native", "job"]
    assert await found(status="idle") == await found(metadata={"team": "north"}) == await found(offset=1) == ["job"]
    assert await found(sort_by="thread_id", sort_order="asc", limit=1) == await found(ids=["job", "x"]) == ["job"]
    with pytest.raises(ConflictError):
        await sdk.threads.create(thread_id="native")
    assert (await sdk.threads.create(thread_id="native", if_exists="do_nothing"))["status"] == "interrupted"
    await sdk.threads.update_state("native", None, as_node="__end__")
    assert (await api.run("native"))["status"] == "cancelled"
    await sdk.threads.delete("native")
    await sdk.runs.wait("job", "perdure", input=job(1))
    await api.ok("DELETE", "/v1/runs/job")
    assert await found() == sql(database, "SELECT * FROM turns") == []


async def test_the_blocking_sdk_runs_a_job_without_a_thread_and_the_same_job_again_is_not_paid_for(served, outside):
    def run():
        with get_sync_client(url=f"{served.url}/langgraph", api_key=None) as client:
            return client.runs.wait(None, "perdure", input=job(1)), list(
                client.runs.stream(None, "perdure", input=job(1))
            )

    values, parts = await asyncio.to_thread(run)
    assert (values["status"], parts[-2].data, len(outside.asked)) == ("succeeded", values, 1)


async def test_a_refusal_is_typed_and_names_its_cause(sdk):
    for thread, assistant, request, refusal, cause in [
        ("job", "agent", {"input": job(1)}, NotFoundError, "only one is 'perdure'"),
        ("other", "perdure", {"input": {"goal": "Go."}}, NotFoundError, "no thread 'other'"),
        ("job", "perdure", {"input": {"messages": []}}, UnprocessableEntityError, "messages: unknown field"),
        ("job", "perdure", {"input": job(1, thread_id="x")}, UnprocessableEntityError, "another thread_id"),
        (
            "job",
            "perdure",
            {"input": job(1), "interrupt_before": ["execute"]},
            UnprocessableEntityError,
            "interrupt_before",
        ),
        ("job", "perdure", {"command": {"goto": "finish"}}, UnprocessableEntityError, "goto"),
        ("job", "perdure", {"command": APPROVE}, ConflictError, "no job yet"),
    ]:
        with pytest.raises(refusal, match=cause):
            await sdk.runs.create(thread, assistant, **request)
    assert (await sdk.threads.get_state("job"))["values"] == {}
    await sdk.runs.create("other", "perdure", input=job(1, thread_id=None), if_not_exists="create", durability="exit")
    with pytest.raises(ConflictError, match="another job"):
        await sdk.runs.create("other", "perdure", input=job(2, thread_id=None))


async def test_an_approver_answers_interrupts_and_can_neither_start_nor_continue_a_job(api, served, outside):
    await api.finish(asking(outside), "waiting")
    key = await new_key(api, "amy", "approver")
    async with get_client(url=f"{served.url}/langgraph", api_key=key) as sdk:
        for request in ({"input": job(1)}, {}, {"command": {"update": {"budget": {"max_calls": 9}}}}):
            with pytest.raises(PermissionDeniedError):
                await sdk.runs.create("job", "perdure", **request)
        assert (await sdk.runs.wait("job", "perdure", command=APPROVE))["status"] == "succeeded"
    api.http.headers["x-api-key"] = key
    assert [approval["decided_by"] for approval in await api.list("approvals")] == ["amy"]


async def test_a_page_elsewhere_gets_in_only_with_a_key_and_only_here(api):
    origin = {"Origin": "https://inbox.example"}
    preflight = origin | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-api-key"}
    assert (await api.http.options("/langgraph/threads", headers=preflight)).status_code == 200
    assert (await api.http.post("/langgraph/threads", json={}, headers=origin)).status_code == 403
    keyed = origin | {"x-api-key": await new_key(api, "ann")}
    assert (await api.http.post("/langgraph/threads", json={}, headers=keyed)).headers["access-control-allow-origin"]
    assert "access-control-allow-origin" not in (await api.http.get("/v1/runs", headers=keyed)).headers
