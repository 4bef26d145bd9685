"""Users' graphs and functions as steps."""

import asyncio
import gc

import pytest

from support.api import eventually
from support.outside import http_error, note
from support.own import answer_all, coded, keyless, numbered
from support.site import sql


async def test_a_node_that_starts_over_repeats_nothing_and_another_node_is_heard_anew(own, outside, database):
    outside.script = numbered(outside)
    await own.start(coded(outside, "triage", step={"fields": [{"name": "stamp"}]}))
    (first,) = await answer_all(own)
    assert sql(database, "SELECT * FROM item_states")
    (second,) = await answer_all(own, data=False)
    run = await own.rests("succeeded")
    assert (first["kind"], first["request"]) == ("question", {"question": "Keep it?", "value": "Keep it?"})
    assert second["request"]["question"] == "Sure?"
    assert run["usage"]["calls"] == len(outside.asked) == 4
    stamp = (await own.outputs("own"))["n0"]["stamp"]
    assert [action.body["stamp"] for action in outside.actions] == [stamp, stamp]
    assert len({action.key for action in outside.actions}) == 2
    assert sql(database, "SELECT * FROM item_states") == []
    assert "answer" not in {memory["kind"] for memory in (await own.ok("GET", "/v1/memories"))["data"]}
    said = [entry["text"] for entry in await own.list("transcript", step="own") if entry["text"]]
    assert said == ["r0", "r1", "r2", "yes", "false", "r3"]


async def test_branches_ask_at_once_and_a_fork_gives_each_what_it_had(own, outside):
    outside.script = numbered(outside)
    await own.finish(coded(outside, "fanned", step={"fields": [{"name": "said", "type": "list"}]}), "waiting")
    pending = await own.pending()
    assert len(pending) == 3
    for number, approval in enumerate(reversed(pending)):
        await own.decide(approval, "answer", answer=f"a{number}")
    await own.rests("succeeded")
    said = (await own.outputs("own"))["n0"]["said"]
    assert [len({line.split()[column] for line in said}) for column in range(3)] == [3, 3, 3]
    assert (len(outside.asked), len({action.key for action in outside.actions}), len(outside.actions)) == (3, 6, 6)

    await own.control("fork", {"thread_id": "more", "inputs": {"notes": {"items": [note(1), note(0)]}}})
    assert {approval["key"] for approval in await answer_all(own, "more")} == {"n1"}
    await own.rests("succeeded", "more")
    assert (await own.outputs("own", "more"))["n0"]["said"] == said
    assert (len(outside.asked), len(outside.actions)) == (6, 12)

    await own.control("retry", {"step": "own", "keys": ["n0"], "redo": True}, "more")
    assert len(await answer_all(own, "more")) == 3
    await own.rests("succeeded", "more")
    assert (len(outside.asked), len(outside.actions)) == (9, 12)


async def test_the_users_types_come_back_and_an_answer_is_checked(own, outside):
    await own.finish(coded(outside, "typed", step={"fields": [{"name": "about"}]}), "waiting")
    assert outside.asked[0].schema["description"] == "What the note says."
    (approval,) = await own.pending()
    path = f"/v1/runs/job/approvals/{approval['id']}"
    refused = await own.http.post(path, json={"decision": "answer", "data": {"about": "x"}})
    assert refused.status_code == 422 and "'mood' is a required property" in refused.text
    await own.decide(approval, "answer", data={"about": "more", "mood": "calm"})
    await own.rests("succeeded")
    assert await own.outputs("own") == {"n0": {"about": "answer 0 calm more ['found', 'noted']"}}


async def test_a_subgraph_with_a_memory_hands_over_after_its_question(own, outside):
    await own.start(coded(outside, "hands_over", args={}))
    await answer_all(own, answer="air")
    await answer_all(own)
    await own.rests("succeeded")
    assert await own.outputs("own") == {"n0": {"stamp": "air", "said": ["air", "yes", "103000"]}}


async def test_a_plain_function_acts_waits_and_asks(own, outside):
    args = {"text": "{{ item.text }}", "url": f"{outside.url}/hook", "due": "2030-01-01"}
    await own.finish(coded(outside, "remind", 2, args=args), "waiting")
    await own.control("signals", {"name": "paid", "data": 12})
    await own.rests("waiting")
    first, second = sorted(await own.pending(), key=lambda approval: approval["key"])
    await own.decide(first, "answer", answer="yes")
    await own.decide(second, "reject")
    await own.rests("succeeded")
    assert [(item["status"], item["output"]) for item in await own.list("items")] == [
        ("succeeded", {"paid": 12, "ok": "yes"}),
        ("rejected", None),
    ]
    assert [action.body["weekday"] for action in outside.actions] == ["Tuesday"] * 2


@pytest.mark.parametrize("code", ["side_by_side", "traced"])
async def test_a_branch_that_waits_for_a_signal_holds_up_no_other(own, outside, code):
    await own.start(coded(outside, code))
    (approval,) = await eventually(own.pending)
    await own.decide(approval, "answer", answer="do")
    await outside.until(lambda: len(outside.actions) == 2)
    await own.rests("waiting")
    await own.control("signals", {"name": "paid", "data": "paid"})
    await own.rests("succeeded")
    assert (await own.outputs("own"))["n0"]["said"] == ["paid"] and len(outside.actions) == 2


async def test_a_graph_that_a_plain_function_invokes_may_have_branches(own, outside):
    await own.finish(coded(outside, "on_threads"))
    assert sorted(action.body["side"] for action in outside.actions) == ["left", "right"]


async def test_an_answer_that_comes_while_the_graph_runs_waits_for_no_other_branch(own, outside):
    answered = asyncio.Event()
    outside.script = lambda _: answered.wait()
    await own.finish(coded(outside, "two_askers"), "waiting")
    asked = {approval["request"]["question"]: approval for approval in await own.pending()}
    await own.decide(asked["Think?"], "answer", answer="do")
    await outside.until(lambda: outside.asked)
    await own.decide(asked["Send?"], "answer", answer="do")
    answered.set()
    await outside.until(lambda: outside.actions)


async def test_code_that_is_stopped_leaves_no_traceback_in_the_log(own, outside, tmp_path, caplog):
    await own.finish(coded(outside, "leaves_a_task", args={"text": str(tmp_path / "ended")}), "waiting")
    await eventually((tmp_path / "ended").exists)
    gc.collect()
    assert "CodeStopped" not in caplog.text


async def test_an_approval_is_not_swallowed_and_the_codes_actions_count_as_a_models(own, outside):
    await own.finish(coded(outside, "swallows", 2, approval="never"), "waiting")
    first, second = sorted(await own.pending(), key=lambda approval: approval["key"])
    await own.decide(first, "approve")
    assert await eventually(lambda: own.outputs("own")) == {"n0": "sent"}
    await own.decide(second, "reject")
    await own.rests("succeeded")
    assert (await own.outputs("own"))["n1"] == "swallowed" and len(outside.actions) == 1


async def test_a_retry_policy_tries_again_only_what_failed(own, outside):
    outside.receiver = lambda got: (
        http_error(503, "Busy.") if got.method == "GET" and len(outside.received) < 4 else None
    )
    await own.finish(coded(outside, "retried", step={"max_attempts": 1}))
    assert [got.method for got in outside.received] == ["POST", "GET", "GET", "GET"] and len(outside.asked) == 1


async def test_a_budget_pauses_the_graph_and_nothing_is_paid_twice(own, outside):
    run = await own.finish(coded(outside, "steady", budget={"max_calls": 2}), "paused")
    assert (run["reason"]["code"], len(outside.asked)) == ("budget", 2)
    await own.control("resume", {"budget": {"max_calls": 10}})
    await own.rests("waiting")
    assert len(outside.asked) == 3


async def test_a_graph_that_calls_nothing_can_be_paused(own, outside, database, tmp_path):
    await own.start(coded(outside, "spins", args={"text": str(tmp_path / "gate")}))
    await eventually(lambda: sql(database, "SELECT * FROM item_states"))
    await own.control("pause")
    await own.rests("paused")
    assert len(sql(database, "SELECT * FROM item_states")) <= 3  # only the newest checkpoint
    (tmp_path / "gate").touch()
    await own.control("resume")
    await own.rests("succeeded")


async def test_a_fault_is_the_items_and_shows_the_users_frames(own, outside, monkeypatch):
    monkeypatch.setenv("A_SECRET", own.services.settings.openai_api_key.get_secret_value())
    await own.finish(coded(outside, "faulty", 4, args={"text": "{{ item.text }}"}, step={"max_attempts": 1}), "partial")
    errors = [item["error"]["message"] for item in await own.list("items", status="failed")]
    assert errors[0].startswith("ZeroDivisionError: division by zero\nTraceback") and "in divide" in errors[0]
    assert errors[0].count("File ") == 2
    assert errors[1].startswith("SystemExit: [secret]") and "lock" in errors[2]
    assert await own.outputs("own") == {"n3": 1 / 3}


async def test_a_node_that_blocks_stalls_no_other_run(own, outside, tmp_path):
    gate = tmp_path / "gate"
    await own.start(coded(outside, "blocks", args={"text": "#0#", "gate": str(gate)}))
    await eventually(gate.with_suffix(".reached").exists)
    await own.finish(coded(outside, "blocks", args={"text": "#1#", "gate": str(gate)}, thread_id="other"))
    assert (await own.run())["status"] == "running"
    gate.touch()
    await own.rests("succeeded")


@pytest.mark.parametrize(
    "code, args, words",
    [("nothing", {}, "unknown code 'nothing' (there is: triage"), ("faulty", {"txt": "x"}, "(it takes: text)")],
)
async def test_a_step_that_cannot_run_is_refused(own, outside, code, args, words):
    refused = await own.http.post("/v1/runs", json=coded(outside, code, args=args))
    assert refused.status_code == 422 and words in refused.json()["detail"]


async def test_a_redo_asks_a_renumbered_row_anew_and_no_other(own, outside):
    async def asked_by_redoing_the_first(thread):
        await own.rests("succeeded", thread)
        await own.control("retry", {"step": "own", "keys": ["1"], "redo": True}, thread)
        return [approval["request"]["question"] for approval in await answer_all(own, thread)]

    await own.start(coded(outside, "asking") | keyless(1, 2))
    await answer_all(own)
    await own.rests("succeeded")
    await own.control("edit", keyless(2, 1))
    assert await asked_by_redoing_the_first("job") == ["Note #2#."]

    await own.rests("succeeded")
    await own.control("fork", {"thread_id": "back"} | keyless(1, 2))
    assert await asked_by_redoing_the_first("back") == ["Note #1#."]
