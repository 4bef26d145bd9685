"""The question whether an action happened belongs to the action. Only a person's answer ends it."""

from unittest.mock import ANY

import pytest

from perdure.app.ops.chores import delete_expired
from support.acting import replans, sending, statuses, the_question
from support.jobs import EXTRACT, granted, job, post
from support.outside import http_error, never
from support.site import sql


def fails_once(outside):
    return lambda _: http_error(502, "Trouble") if len(outside.actions) == 1 else None


@pytest.mark.parametrize(("decision", "status"), [("done", "done"), ("redo", "not_done"), ("reject", "begun")])
async def test_it_outlives_a_cancel_and_its_answer_sends_nothing(api, outside, decision, status):
    outside.receiver = fails_once(outside)
    await api.start(sending(outside))
    question = await the_question(api, "in_doubt")
    await api.control("cancel")
    assert await api.pending() == [question | {"run_status": "cancelled"}]
    assert (await api.http.delete("/v1/runs/job")).status_code == 409

    assert (await api.decide(question, decision))["status"] == "cancelled"
    assert [(each["status"], each["settled_by"]) for each in await api.list("actions")] == [(status, "local")]
    assert len(outside.actions) == 1
    await api.ok("DELETE", "/v1/runs/job")


async def test_a_cancel_asks_about_the_actions_that_are_out(api, outside):
    outside.receiver = never
    await api.start(sending(outside, 5) | {"concurrency": 2})
    await outside.until(lambda: len(outside.actions) == 2)
    await api.control("cancel")
    asked = {each["request"]["idempotency_key"] for each in await api.pending()}
    assert asked == {action.key for action in outside.actions}


async def test_a_run_does_not_succeed_over_it_when_its_step_is_removed(api, outside):
    outside.receiver, outside.script = fails_once(outside), replans(EXTRACT, remove=["post"])
    await api.start(sending(outside))
    question = await the_question(api, "in_doubt")
    await api.control("replan", {"instruction": "Only read."})
    assert await the_question(api, "in_doubt") == question | {"run_status": ANY}
    assert await statuses(api, "extract") == ["succeeded"]
    await api.decide(question, "done")
    await api.rests("succeeded")
    assert [each["status"] for each in await api.list("actions")] == ["done"]


@pytest.mark.parametrize(
    ("through", "decision", "sent", "ending"),
    [
        ("job", "done", 1, "succeeded"),
        ("job", "redo", 2, "succeeded"),
        ("fork", "redo", 2, "succeeded"),
        ("fork", "reject", 1, "rejected"),
    ],
)
async def test_a_run_and_its_fork_ask_once(api, outside, through, decision, sent, ending):
    outside.receiver = fails_once(outside)
    await api.start(sending(outside))
    question = await the_question(api, "in_doubt") | {"run_status": ANY}
    await api.control("fork", {"thread_id": "fork"})
    assert await the_question(api, "in_doubt", "fork") == question
    assert (await api.ok("GET", "/v1/approvals"))["data"] == [question]

    await api.decide(question | {"thread_id": through}, decision)
    for thread in ("job", "fork"):
        await api.rests("succeeded", thread)
        assert await statuses(api, "post", thread) == [ending]
    assert len(outside.actions) == sent


async def test_it_does_not_expire_and_retention_spares_its_run(launch, outside, database):
    api = await launch(retention_days=1)
    outside.receiver = fails_once(outside)
    await api.start(sending(outside) | {"approval_timeout_seconds": 60})
    question = await the_question(api, "in_doubt")
    assert question["expires_at"] is None
    await api.control("cancel")
    sql(database, "UPDATE runs SET ended_at = ended_at - interval '2 days'")
    await delete_expired(api.services)
    await api.decide(question, "done")
    await delete_expired(api.services)
    assert sql(database, "SELECT id FROM runs") == []


async def test_each_try_is_kept_with_who_allowed_it_and_who_settled_it(api, outside):
    outside.receiver = fails_once(outside)
    await api.start(sending(outside))
    await api.decide(await the_question(api, "in_doubt"), "redo")
    await api.rests("succeeded")
    (action,) = await api.list("actions")
    assert [(each["number"], each["allowed_by"], each["status"], each["settled_by"]) for each in action["history"]] == [
        (1, "grant:never", "not_done", "local"),
        (2, "local", "done", "receiver"),
    ]


async def test_a_redo_that_its_item_has_moved_past_outlasts_a_busy_receiver(api, outside):
    refusals = [http_error(429, "Later"), http_error(429, "Later"), http_error(502, "Trouble")]
    outside.receiver = lambda sent: refusals.pop() if refusals and sent.body["about"] == "answer 0" else None
    await api.start(job(1, EXTRACT, post(outside), tools=granted()))
    doubt = await the_question(api, "in_doubt")
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n0", "cells": {"about": "barley"}})
    await api.rests("waiting")
    (changed,) = (each for each in await api.pending() if each["kind"] == "tool")
    await api.decide(changed, "approve")
    await outside.until(lambda: len(outside.actions) == 2)
    await api.decide(doubt, "redo")

    await api.rests("succeeded")
    assert [action.body["about"] for action in outside.actions] == ["answer 0", "barley", *["answer 0"] * 3]
    history = (await api.list("actions"))[0]["history"]
    assert [(each["allowed_by"], each["status"]) for each in history[1:]] == [
        ("local", "not_done"),
        ("local", "not_done"),
        ("local", "done"),
    ]
