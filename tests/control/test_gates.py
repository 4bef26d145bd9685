"""Where a plan, a step or a failure waits for a person."""

import pytest

from support.acting import replans, statuses, the_question
from support.jobs import EXTRACT, SAVE, job
from support.outside import Reply
from support.site import sql

EDITED = EXTRACT | {"action": "Name the goods."}
REFUSAL = Reply(extra={"refusal": "No."})


async def test_a_plan_waits_for_approval_and_an_edit_is_checked_like_a_job(api, outside):
    await api.start(job(2, approve_plan=True, budget={"max_steps": 2, "max_cost_usd": 1}))
    question = await the_question(api, "plan")
    wrong = [
        [],
        [EXTRACT | {"for_each": "nothing"}],
        [EXTRACT, SAVE, SAVE | {"id": "third"}],
        [EXTRACT | {"model": "unpriced"}],
    ]
    for steps in wrong:
        body = {"decision": "edit", "args": {"steps": steps}}
        assert (await api.http.post(f"/v1/runs/job/approvals/{question['id']}", json=body)).status_code == 422
    assert outside.asked == []

    await api.decide(question, "edit", args={"steps": [EDITED, SAVE]})
    await api.rests("succeeded")

    assert [EDITED["action"] in asked.text for asked in outside.asked] == [True, True]
    assert "answer 1" in await api.artifact("notes.csv")


async def test_rejecting_a_replan_keeps_the_plan(api, outside):
    outside.script = replans(EDITED)
    await api.start(job(1, approve_plan=True))
    await api.decide(await the_question(api, "plan"), "approve")
    before = await api.rests("succeeded")

    await api.control("replan", {"instruction": "Ask for the goods."})
    question = await the_question(api, "plan")
    await api.decide(question, "reject")

    assert question["request"]["plan"]["steps"][0]["action"] == EDITED["action"]
    assert (await api.rests("succeeded"))["plan"] == before["plan"]


GATES = {
    "plan": (job(3, approve_plan=True), "plan", 0),
    "confirm": (job(3, EXTRACT | {"confirm": True}), "plan", 0),
    "pilot": (job(3, pilot=1), "pilot", 1),
}


@pytest.mark.parametrize("gate", ["plan", "pilot"])
async def test_rejecting_a_first_plan_or_a_pilot_cancels_the_run(api, outside, gate):
    work, kind, calls = GATES[gate]
    await api.start(work)
    await api.decide(await the_question(api, kind), "reject")
    await api.rests("cancelled")
    assert len(outside.asked) == calls


@pytest.mark.parametrize("gate", GATES)
async def test_an_approval_without_an_item_that_expires_fails_the_run(api, outside, database, gate):
    work, kind, calls = GATES[gate]
    await api.start(work | {"approval_timeout_seconds": 3600})
    await the_question(api, kind)

    sql(database, "UPDATE approvals SET expires_at = expires_at - interval '1 hour'")
    run = await api.until(lambda run: run["ended_at"])

    assert (run["status"], run["reason"]["code"], len(outside.asked)) == ("failed", "approval_expired", calls)


async def test_confirm_holds_only_its_step_which_is_approved_edited_or_rejected(api, outside):
    steps = [EXTRACT | {"id": name, "confirm": True} for name in ("kept", "edited", "extract")]
    await api.finish(job(1, *steps, SAVE, EXTRACT | {"id": "free"}), "waiting")
    asking = {approval["step"]: approval for approval in await api.pending()}
    assert len(outside.asked) == len(await api.outputs("free")) == 1

    await api.decide(asking["edited"], "edit", args=steps[1] | {"action": EDITED["action"]})
    await api.decide(asking["kept"], "approve")
    await api.decide(asking["extract"], "reject")
    run = await api.rests("succeeded")

    assert [step["status"] for step in run["steps"]] == ["succeeded", "succeeded", "rejected", "skipped", "succeeded"]
    assert sum(EDITED["action"] in asked.text for asked in outside.asked) == 1


async def test_a_pilot_shows_its_items_and_a_forecast_and_runs_again_after_an_edit(api, outside):
    await api.start(job(6, pilot=2))
    await api.decide(await the_question(api, "pilot"), "edit", args=EDITED)
    question = await the_question(api, "pilot")
    before = (await api.run())["usage"]
    assert [item["output"]["about"] for item in question["request"]["items"]] == ["answer 0", "answer 1"]

    await api.decide(question, "approve")
    after = (await api.rests("succeeded"))["usage"]

    assert [EDITED["action"] in asked.text for asked in outside.asked] == [False] * 2 + [True] * 6
    assert {item["version"] for item in await api.list("items")} == {2}
    forecast = question["request"]["forecast"]
    assert forecast["cost_usd"] == pytest.approx(after["cost_usd"] - before["cost_usd"], rel=0.1)


async def test_on_failure_ask_takes_a_hint_or_leaves_the_item_failed(api, outside):
    outside.script = lambda asked: REFUSAL if asked.number < 2 and "It is harmless" not in asked.text else None
    await api.finish(job(3, EXTRACT | {"on_failure": "ask"}, concurrency=1), "waiting")
    first, second = await api.pending()
    assert (first["kind"], first["request"]["error"]["code"]) == ("question", "refusal")
    assert await statuses(api, "extract") == ["waiting", "waiting", "succeeded"]
    for body in ({"decision": "answer", "answer": " "}, {"decision": "answer"}, {"decision": "approve"}):
        assert (await api.http.post(f"/v1/runs/job/approvals/{first['id']}", json=body)).status_code == 422

    await api.decide(first, "answer", answer="It is harmless.\x00")
    await api.decide(second, "reject")
    await api.rests("partial")

    assert await statuses(api, "extract") == ["succeeded", "failed", "succeeded"]


async def test_on_failure_continue_lets_the_other_items_and_steps_finish(api, outside):
    outside.script = lambda asked: REFUSAL if asked.number == 3 else None
    run = await api.finish(job(12, EXTRACT, SAVE), "partial")
    assert [(step["succeeded"], step["failed"]) for step in run["steps"]] == [(11, 1), (1, 0)]


async def test_on_failure_abort_ends_the_run_early(api, outside):
    outside.script = lambda asked: REFUSAL if asked.number == 1 else None
    run = await api.finish(job(200, EXTRACT | {"on_failure": "abort"}, SAVE, concurrency=1), "failed")
    assert (run["reason"]["code"], run["artifacts"]) == ("aborted", [])
    assert len(outside.asked) < 100


async def test_twenty_failures_in_a_row_pause_the_run_and_resume_goes_on(api, outside):
    outside.script = lambda _: REFUSAL
    run = await api.finish(job(25, concurrency=1), "paused")
    assert (run["reason"]["code"], len(outside.asked)) == ("failures", 20)

    outside.script = None
    await api.control("resume")

    assert (await api.rests("partial"))["steps"][0]["succeeded"] == 5
