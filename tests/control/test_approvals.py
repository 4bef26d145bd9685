"""Deciding on actions."""

import asyncio
from unittest.mock import ANY

from support.acting import keys_sent, replans, send, sending, statuses, the_question
from support.jobs import granted, job
from support.outside import call_tool
from support.site import sql


def gated(outside, count=1, **more):
    return sending(outside, count, approval="always") | more


async def answer(api, number, body, thread="job"):
    return (await api.http.post(f"/v1/runs/{thread}/approvals/{number}", json=body)).status_code


async def test_each_action_is_approved_edited_or_rejected_without_waiting_for_the_others(api, outside, database):
    await api.finish(gated(outside, 3, concurrency=1), "waiting")
    first, second, third = await api.pending()
    assert sql(database, "SELECT lease_id FROM runs") == [{"lease_id": None}]
    assert sql(database, "SELECT id FROM procrastinate_jobs WHERE status = 'todo'") == []

    await api.decide(third, "edit", args=third["request"]["args"] | {"json": {"key": "{{ key }}"}})
    await api.decide(second, "reject", comment="Not this one.")
    await api.rests("waiting")
    assert await statuses(api, "post") == ["waiting", "rejected", "succeeded"]
    await api.decide(first, "approve")
    await api.rests("succeeded")

    assert keys_sent(outside) == ["n0", "{{ key }}"]
    assert "Not this one." in (await api.list("items", status="rejected"))[0]["error"]["message"]


async def test_an_items_second_gate_still_asks_when_it_is_taken_up_after_the_first_answer(api, outside):
    def script(asked):
        sent = sum(message["role"] == "tool" for message in asked.body["messages"])
        if sent == 2:
            return call_tool("finish", text="Sent.")
        return call_tool("http_request", method="POST", url=outside.url, json={"key": sent})

    outside.script = script
    agent = {"id": "agent", "action": "Report it twice.", "strategy": "react", "tools": ["http_request"]}
    await api.start(job(1, agent, tools=granted("always")))
    await api.decide(await the_question(api, "tool"), "approve")
    second = await the_question(api, "tool")

    await api.control("pause")
    await api.control("resume")

    assert await the_question(api, "tool") == second | {"run_status": ANY}
    assert keys_sent(outside) == [0]
    await api.decide(second, "approve")
    await api.rests("succeeded")
    assert (keys_sent(outside), len(outside.asked)) == ([0, 1], 3)


async def test_of_answers_and_resumes_that_arrive_together_one_wins_and_the_action_runs_once(api, outside):
    await api.start(gated(outside))
    question = await the_question(api, "tool")
    await api.control("pause")
    edit = {"decision": "edit", "args": question["request"]["args"] | {"json": {"key": "edited"}}}

    bodies = [{"decision": "approve"}, edit] * 2
    resumes = [api.http.post("/v1/runs/job/resume") for _ in range(2)]
    codes = (await asyncio.gather(*(answer(api, question["id"], body) for body in bodies), *resumes))[:4]
    await api.rests("succeeded")

    assert (codes, keys_sent(outside)) in [([200, 409] * 2, ["n0"]), ([409, 200] * 2, ["edited"])]


async def test_a_wrong_answer_changes_nothing_and_a_right_one_still_works(api, outside):
    await api.start(gated(outside, thread_id="other"))
    await api.start(sending(outside, approval="always", allow=[outside.url.removeprefix("http://")]))
    question, foreign = await the_question(api, "tool"), await the_question(api, "tool", "other")
    args = question["request"]["args"]
    wrong = [
        None,
        {},
        {"decision": "done"},
        {"decision": "edit"},
        {"decision": "edit", "args": {}},
        {"decision": "edit", "args": args | {"method": "SEND"}},
        {"decision": "edit", "args": args | {"url": api.services.settings.openai_base_url.replace("http", "ftp")}},
        {"decision": "approve", "args": args},
    ]

    for number in (999, "x", 10**30, foreign["id"]):
        assert await answer(api, number, {"decision": "approve"}) == 404
    assert [await answer(api, question["id"], body) for body in wrong] == [422] * len(wrong)

    assert await the_question(api, "tool") == question | {"run_status": ANY}
    await api.decide(question, "approve", comment="NUL: \x00")
    await api.rests("succeeded")
    assert len(outside.actions) == 1


async def test_a_bulk_decision_holds_for_all_or_for_none(api, outside):
    async def approve(ids):
        return (await api.http.post("/v1/runs/job/approvals", json={"ids": ids, "decision": "approve"})).status_code

    await api.finish(gated(outside, 4, concurrency=1), "waiting")
    *ids, last = [approval["id"] for approval in await api.pending()]
    await answer(api, last, {"decision": "reject"})

    assert [await approve([*ids, 999]), await approve([*ids, last]), await approve([])] == [404, 409, 422]
    assert len(await api.pending()) == 3
    assert [await approve(ids), await approve(ids)] == [200, 200]
    await api.rests("succeeded")
    assert keys_sent(outside) == ["n0", "n1", "n2"]


async def test_an_approval_that_expires_fails_its_item_and_a_retry_asks_anew(api, outside, database):
    await api.start(gated(outside, approval_timeout_seconds=3600))
    question = await the_question(api, "tool")

    sql(database, "UPDATE approvals SET expires_at = expires_at - interval '1 hour'")
    await api.until(lambda run: run["status"] == "partial")

    assert [item["error"]["code"] for item in await api.list("items")] == ["approval_expired"]
    assert await answer(api, question["id"], {"decision": "approve"}) == 409
    await api.control("retry")
    assert (await the_question(api, "tool"))["id"] != question["id"]
    assert [approval["status"] for approval in await api.list("approvals")] == ["expired", "pending"]
    assert outside.actions == []


async def test_an_approval_is_void_once_its_step_has_changed_or_its_run_is_cancelled(api, outside):
    await api.start(gated(outside))
    old = await the_question(api, "tool")
    outside.script = replans(send(outside, args=send(outside)["args"] | {"json": {"key": "new"}}))

    await api.control("replan", {"instruction": "Send another key."})
    new = await the_question(api, "tool")
    assert await answer(api, old["id"], {"decision": "approve"}) == 409
    await api.control("cancel")
    assert await answer(api, new["id"], {"decision": "approve"}) == 409

    assert new["request"]["args"]["json"] == {"key": "new"}
    assert outside.actions == []
