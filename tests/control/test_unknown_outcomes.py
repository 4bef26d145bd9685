"""An action that timed out or got a 5xx may have happened. One that was refused did not."""

from unittest.mock import ANY

import pytest

from perdure.core.durable.hosts import DOUBTS_IN_A_ROW
from perdure.core.store import events
from support.acting import keys_sent, replans, send, sending, statuses, the_question
from support.api import eventually
from support.jobs import granted
from support.outside import Outside, http_error, never


def failing(*statuses):
    """A receiver that gives the first actions these statuses."""
    left = list(statuses)
    return lambda received: http_error(left.pop(0), "Trouble") if left and received.method == "POST" else None


def verify(outside):
    args = {"url": outside.url + "/sent/{{ idempotency_key }}?key={{ args.json.key }}"}
    return {"tool": "http_request", "args": args, "checks": ["output.body.found"]}


@pytest.mark.parametrize(
    ("decision", "sent", "item", "action"),
    [("done", 1, "succeeded", "done"), ("redo", 2, "succeeded", "done"), ("reject", 1, "rejected", "begun")],
)
async def test_a_5xx_is_put_to_a_person(api, outside, decision, sent, item, action):
    outside.receiver = failing(502)
    await api.start(sending(outside, step={"checks": ["output.status == 200"]}))
    question = await the_question(api, "in_doubt")
    assert question["request"]["idempotency_key"] == outside.actions[0].key
    assert "502" in question["request"]["cause"]

    await api.decide(question, decision)
    await api.rests("succeeded")

    assert [each.key for each in outside.actions] == [outside.actions[0].key] * sent
    assert await statuses(api, "post") == [item]
    assert [each["status"] for each in await api.list("actions")] == [action]


async def test_a_redo_that_is_in_doubt_again_asks_again(api, outside):
    outside.receiver = failing(502, 502)
    await api.start(sending(outside))
    first = await the_question(api, "in_doubt")

    await api.decide(first, "redo")

    assert (await the_question(api, "in_doubt"))["id"] != first["id"]
    assert len(outside.actions) == 2


async def test_a_timeout_is_put_to_a_person_whom_a_bulk_approval_cannot_stand_in_for(launch, outside):
    api = await launch(tool_timeout=1)
    outside.receiver = never
    await api.start(sending(outside))
    question = await the_question(api, "in_doubt")

    answer = await api.http.post("/v1/runs/job/approvals", json={"ids": [question["id"]], "decision": "approve"})

    assert answer.status_code == 422
    assert await api.pending() == [question | {"run_status": ANY}]
    assert len(outside.actions) == 1


async def test_a_step_timeout_during_the_last_attempts_action_asks_a_person(api, outside):
    outside.receiver = never
    await api.start(sending(outside, step={"max_attempts": 1, "timeout_seconds": 1.5}))
    await the_question(api, "in_doubt")
    assert len(outside.actions) == 1


async def test_an_idempotent_action_is_sent_again_under_the_same_key(api, outside):
    outside.receiver = failing(502, 503)
    await api.finish(sending(outside, idempotent=True))
    assert [each.key for each in outside.actions] == [outside.actions[0].key] * 3
    assert await api.list("approvals") == []


@pytest.mark.parametrize(("found", "sent", "settled_by"), [(True, 1, "verify"), (False, 2, "receiver")])
async def test_verify_tells_whether_to_send_again(api, outside, found, sent, settled_by):
    first_fails = failing(504)
    outside.receiver = lambda received: {"found": found} if received.method == "GET" else first_fails(received)

    await api.finish(sending(outside, verify=verify(outside)))

    assert outside.received[1].path == f"/sent/{outside.actions[0].key}?key=n0"
    assert len(outside.actions) == sent
    assert [(each["status"], each["settled_by"]) for each in await api.list("actions")] == [("done", settled_by)]


@pytest.mark.parametrize("status", [500, 401], ids=["its call fails", "its check cannot be evaluated"])
async def test_a_verify_that_cannot_tell_leaves_it_to_a_person(api, outside, status):
    outside.receiver = lambda received: http_error(status if received.method == "GET" else 504, "Trouble")
    await api.start(sending(outside, verify=verify(outside)))
    await the_question(api, "in_doubt")
    assert [each.method for each in outside.received] == ["POST", "GET"]


async def test_verify_looks_again_before_its_no_is_believed(api, outside):
    def receiver(received):
        return {"found": len(outside.received) > 2} if received.method == "GET" else http_error(504, "Still at work")

    outside.receiver = receiver
    await api.finish(sending(outside, verify=verify(outside)))
    assert [each.method for each in outside.received] == ["POST", "GET", "GET"]


@pytest.mark.parametrize(("decision", "sent"), [("done", 1), ("redo", 2)])
async def test_an_item_that_does_not_come_back_to_its_action_in_doubt_still_asks(api, outside, decision, sent):
    outside.receiver = failing(502)
    outside.script = replans(send(outside, args={"url": outside.url}))
    await api.start(sending(outside))
    first = await the_question(api, "in_doubt")

    await api.control("replan", {"instruction": "Only look."})
    question = await the_question(api, "in_doubt")
    await api.decide(question, decision)
    await api.rests("succeeded")

    assert question["id"] == first["id"]
    assert [each.key for each in outside.actions] == [first["request"]["idempotency_key"]] * sent
    assert [each["status"] for each in await api.list("actions")] == ["done"]


async def test_a_verify_without_checks_is_refused(api, outside):
    answer = await api.http.post("/v1/runs", json=sending(outside, verify=verify(outside) | {"checks": []}))
    assert answer.status_code == 422
    assert "checks" in answer.json()["detail"]


async def test_a_4xx_was_not_done_and_is_tried_again_if_it_says_later(api, outside):
    outside.receiver = failing(429, 422)

    await api.finish(sending(outside), "partial")

    assert [(item["attempts"], item["error"]["code"]) for item in await api.list("items")] == [(2, "http_422")]
    assert [(each["status"], each["tries"]) for each in await api.list("actions")] == [("not_done", 2)]


async def test_a_refused_connection_was_not_done_and_asks_nobody(api):
    async with Outside() as gone:
        work = sending(gone)

    await api.finish(work, "partial")

    assert [(each["status"], each["tries"]) for each in await api.list("actions")] == [("not_done", 3)]
    assert await api.list("approvals") == []


@pytest.mark.parametrize(
    ("answers", "grant", "status", "paths"),
    [
        ([400], {}, "succeeded", ["/hook", "/hook/spare"]),
        ([502], {}, "waiting", ["/hook"]),
        ([502, 400], {"idempotent": True}, "partial", ["/hook", "/hook"]),
    ],
    ids=["after a refusal", "not after a 5xx", "not after a refusal that follows a 5xx"],
)
async def test_the_fallback_tool_is_used_only_when_nothing_can_have_happened(
    api_with_spare, outside, answers, grant, status, paths
):
    outside.receiver = failing(*answers)
    work = sending(outside, step={"fallback_tool": "spare", "max_attempts": len(answers)})

    await api_with_spare.finish(work | {"tools": granted(**grant) | {"spare": {"approval": "never"}}}, status)

    assert [each.path for each in outside.actions] == paths


async def test_a_failing_host_gets_no_more_actions_until_a_person_answers(api, outside):
    outside.receiver = failing(502, 502, 502)
    await api.finish(sending(outside, 10) | {"concurrency": 1}, "waiting")
    await api.control("resume")
    await api.rests("waiting")
    assert keys_sent(outside) == ["n0", "n1", "n2"]

    await api.decide((await api.pending())[0], "done")
    await api.rests("waiting")

    assert keys_sent(outside) == [f"n{number}" for number in range(10)]
    assert [each["key"] for each in await api.pending()] == ["n1", "n2"]


@pytest.mark.parametrize("concurrency", [1, 4])
async def test_a_failing_host_that_honours_keys_gets_no_new_actions_until_it_is_back(api, outside, concurrency):
    async def naps():
        rows = await api.services.db.read(events.after, 1, 0, 1000)
        return sum((row["data"].get("reason") or {}).get("code") == "destination" for row in rows)

    async def napped(times):
        return await naps() >= times

    outside.receiver = lambda _: http_error(503, "Down")
    await api.start(sending(outside, 20, idempotent=True) | {"concurrency": concurrency})
    await eventually(lambda: napped(1))
    tried = set(keys_sent(outside))
    await eventually(lambda: napped(4))
    assert set(keys_sent(outside)) == tried

    outside.receiver = None
    run = await api.until(lambda run: run["ended_at"])

    assert run["steps"][0]["failed"] < DOUBTS_IN_A_ROW
    assert await api.list("approvals") == []


@pytest.mark.parametrize(
    ("status", "check", "sent", "rests"),
    [
        (401, "output.status == 200", 1, "waiting"),
        (401, "output.body | length > 0", 1, "waiting"),
        (404, "output.status == 200", 2, "succeeded"),
    ],
)
async def test_only_an_answer_about_the_action_counts_as_the_word_of_verify(api, outside, status, check, sent, rests):
    first_fails = failing(504)
    outside.receiver = lambda received: http_error(status, "No") if received.method == "GET" else first_fails(received)
    await api.finish(sending(outside, verify=verify(outside) | {"checks": [check]}), rests)
    assert len(outside.actions) == sent
