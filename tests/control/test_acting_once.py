"""Whatever runs an item again finds its action done, and asks if the arguments have changed."""

import asyncio

import pytest

from support.acting import correct, keys_sent, replans, send, sending, the_question
from support.jobs import EXTRACT, granted, job, post
from support.outside import http_error, note


def extract_and_post(outside, count=2, approval="never", **more):
    return job(count, EXTRACT, post(outside, **more), tools=granted(approval))


async def test_a_retry_sends_only_what_was_not_done_under_the_same_key(api, outside):
    outside.receiver = lambda received: http_error(400, "No") if received.body["key"] == "n1" else None
    await api.finish(sending(outside, 2), "partial")
    outside.receiver = None

    await api.control("retry", {"step": "post", "redo": True})
    await api.rests("succeeded")

    assert keys_sent(outside) == ["n0", "n1", "n1"]
    assert len({action.key for action in outside.actions}) == 2


@pytest.mark.parametrize("change", [{"action": "Report it politely."}, {"id": "report"}], ids=["changed", "renamed"])
async def test_a_replan_does_not_act_again(api, outside, change):
    await api.finish(sending(outside, 2))
    step = send(outside) | change
    outside.script = replans(step, remove=["post"] if "id" in change else [])

    await api.control("replan", {"instruction": "Change the step."})
    await api.rests("succeeded")

    assert len(await api.list("plans")) == 2
    assert (await api.outputs(step["id"]))["n1"] == {"status": 200, "body": {"ok": True}}
    assert keys_sent(outside) == ["n0", "n1"]


async def test_a_step_that_a_model_adds_beside_one_that_did_the_same_asks(api, outside):
    await api.finish(sending(outside, approval="unattended"))
    outside.script = replans(send(outside, id="again"))

    await api.control("replan", {"instruction": "Make sure."})

    assert (await the_question(api, "tool"))["request"]["already_done"]["step"] == "post"
    assert len(outside.actions) == 1


async def test_a_fork_of_a_deleted_runs_fork_with_a_renamed_step_does_not_act_again(api, outside):
    await api.finish(sending(outside, 2))
    await api.control("fork", {"thread_id": "child"})
    await api.rests("succeeded", "child")
    await api.ok("DELETE", "/v1/runs/job")

    await api.control("fork", {"thread_id": "last", "plan": {"steps": [send(outside, id="report")]}}, "child")
    await api.rests("succeeded", "last")

    assert len(await api.outputs("report", "last")) == 2
    assert keys_sent(outside) == ["n0", "n1"]


async def test_a_row_inserted_at_the_top_acts_alone_and_equal_rows_act_once_each(api, outside):
    async def rows(*names):
        return {"notes": {"rows": await api.upload("people.csv", "\n".join(["name,town", *names]).encode())}}

    args = send(outside)["args"] | {"json": {"key": "{{ item.name }}"}}
    await api.finish(sending(outside, step={"args": args}) | {"inputs": await rows("Ann,Ely", "Bo,Ayr", "Bo,Ayr")})
    assert keys_sent(outside) == ["Ann", "Bo", "Bo"]

    await api.control("fork", {"thread_id": "fork", "inputs": await rows("Cy,Rye", "Ann,Ely", "Bo,Ayr", "Bo,Ayr")})
    await api.rests("succeeded", "fork")

    assert keys_sent(outside) == ["Ann", "Bo", "Bo", "Cy"]


async def test_an_edited_row_without_an_id_acts_again_only_if_its_arguments_change_and_a_person_agrees(api, outside):
    def rows(*people):
        return {"notes": {"items": [{"name": name, "town": town} for name, town in people]}}

    args = send(outside)["args"] | {"json": {"key": "{{ item.name }}"}}
    await api.finish(sending(outside, step={"args": args}) | {"inputs": rows(("Ann", "Ely"), ("Bo", "Ayr"))})

    await api.control("fork", {"thread_id": "fork", "inputs": rows(("Ann", "Rye"), ("Bob", "Ayr"), ("Cy", "Ayr"))})
    await api.rests("waiting", "fork")
    edited, maybe_moved = sorted(await api.pending("fork"), key=lambda question: question["key"])

    assert (edited["key"], edited["request"]["already_done"]["args"]["json"]) == ("2", {"key": "Bo"})
    assert (maybe_moved["key"], keys_sent(outside)) == ("3", ["Ann", "Bo"])


async def test_an_item_under_a_new_key_asks_before_the_same_action(api, outside):
    args = send(outside)["args"] | {"json": {"key": "{{ item.text }}"}}
    await api.finish(sending(outside, step={"args": args}))
    await api.control("fork", {"thread_id": "fork", "inputs": {"notes": {"items": [note(0) | {"id": "renamed"}]}}})
    assert (await the_question(api, "tool", "fork"))["request"]["already_done"]["status"] == "done"
    assert len(outside.actions) == 1


async def test_a_corrected_list_does_not_act_again_for_an_entry_that_only_changed_elsewhere(api, outside):
    found = {
        "id": "found",
        "action": "List.",
        "fields": [{"name": "people", "type": "list", "fields": [{"name": "name"}, {"name": "town"}]}],
    }
    args = send(outside)["args"] | {"json": {"key": "{{ item.name }}"}}
    await api.finish(job(0, found, send(outside, for_each="steps.found.people", args=args), tools=granted()))

    output = {"people": [{"name": "fine", "town": "Ely"}]}
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "found", "key": "found", "output": output})
    await api.rests("succeeded")

    assert keys_sent(outside) == ["fine"]


async def test_a_retry_asks_anew_after_the_receiver_refused_an_edit(api, outside):
    outside.receiver = lambda received: http_error(400, "No") if received.body["key"] == "typo" else None
    await api.start(sending(outside, approval="always"))
    question = await the_question(api, "tool")
    await api.decide(question, "edit", args=question["request"]["args"] | {"json": {"key": "typo"}})
    await api.rests("partial")

    await api.control("retry")
    await api.decide(await the_question(api, "tool"), "approve")
    await api.rests("succeeded")

    assert keys_sent(outside) == ["n0", "typo"]


async def test_two_written_steps_and_an_unrelated_run_each_do_their_own_equal_action(api, outside):
    await api.finish(job(1, send(outside), send(outside, id="again"), tools=granted()))
    await api.finish(sending(outside) | {"thread_id": "unrelated"})
    assert len({action.key for action in outside.actions}) == len(outside.actions) == 3


async def test_a_correction_that_leaves_the_arguments_alone_does_not_act_again(api, outside):
    await api.finish(extract_and_post(outside, args=send(outside)["args"]))
    await correct(api, "n0", "oak")
    await api.rests("succeeded")
    assert keys_sent(outside) == ["n0", "n1"]


@pytest.mark.parametrize("approval", ["never", "unattended"])
async def test_a_correction_that_changes_the_arguments_asks_whatever_the_grant(api, outside, approval):
    await api.finish(extract_and_post(outside, approval=approval))

    await correct(api, "n0", "oak")
    question = await the_question(api, "tool")

    assert question["request"]["args"]["json"] == {"key": "n0", "about": "oak"}
    assert question["request"]["already_done"]["args"]["json"] == {"key": "n0", "about": "answer 0"}
    assert len(outside.actions) == 2
    await api.decide(question, "approve")
    await api.rests("succeeded")
    assert [action.body["about"] for action in outside.actions[2:]] == ["oak"]


async def test_a_fork_or_a_replan_that_changes_the_arguments_asks(api, outside):
    await api.finish(sending(outside, approval="unattended"))
    changed = send(outside, args=send(outside)["args"] | {"json": {"key": "other"}})
    outside.script = replans(changed)

    await api.control("fork", {"thread_id": "fork", "plan": {"steps": [changed]}})
    await api.control("replan", {"instruction": "Send another key."})

    for thread in ("fork", "job"):
        assert (await the_question(api, "tool", thread))["request"]["already_done"]["status"] == "done"
    assert len(outside.actions) == 1


async def test_an_old_approval_does_not_cover_going_back_after_another_action_was_done(api, outside):
    outside.receiver = lambda _: http_error(400, "No")
    await api.start(extract_and_post(outside, 1, "always"))
    await api.decide(await the_question(api, "tool"), "approve")
    await api.rests("partial")
    outside.receiver = None
    await correct(api, "n0", "oak")
    await api.decide(await the_question(api, "tool"), "approve")
    await api.rests("succeeded")

    await correct(api, "n0", "answer 0")

    assert (await the_question(api, "tool"))["request"]["already_done"]["args"]["json"]["about"] == "oak"
    assert len(outside.actions) == 2


async def test_a_correction_after_the_fallback_tool_acted_asks_before_the_first_tool_acts(api_with_spare, outside):
    api, work = api_with_spare, extract_and_post(outside, 1, fallback_tool="spare")
    outside.receiver = lambda received: http_error(400, "No") if received.path == "/hook" else None
    await api.finish(work | {"tools": granted() | {"spare": {"approval": "never"}}})
    outside.receiver = None

    await api.control("retry", {"step": "post", "redo": True})
    await api.rests("succeeded")
    await correct(api, "n0", "oak")

    assert (await the_question(api, "tool"))["request"]["already_done"]["tool"] == "spare"
    assert [action.path for action in outside.actions] == ["/hook", "/hook/spare"]


async def test_a_fork_waits_for_an_action_that_its_parent_is_sending(api, outside):
    answer = asyncio.Event()

    async def receiver(received):
        if received.method == "POST" and received.body["key"] == "n0":
            await answer.wait()
        return {"found": False}

    outside.receiver = receiver
    verify = {"tool": "http_request", "args": {"url": outside.url}, "checks": ["output.body.found"]}
    await api.start(sending(outside, verify=verify))
    await outside.until(lambda: outside.actions)

    await api.control("fork", {"thread_id": "fork", "inputs": job(2)["inputs"]})
    await api.until(lambda run: run["steps"][0]["succeeded"], "fork")
    answer.set()
    await api.rests("succeeded", "fork")

    assert keys_sent(outside) == ["n0", "n1"]
    assert outside.received == outside.actions
