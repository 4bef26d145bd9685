"""Pilots, forks, retries and corrections: an edit costs only the change."""

from support.api import step_of
from support.jobs import EXTRACT, SAVE, job
from support.outside import note

FOLLOW = {"id": "follow", "action": "Comment.", "for_each": "extract"}


def notes(numbers):
    return {"notes": {"items": [note(number) for number in numbers]}}


async def fork(api, changes, status="succeeded"):
    await api.control("fork", {"thread_id": "fork"} | changes)
    return await api.rests(status, "fork")


async def test_a_pilot_shows_its_items_and_a_forecast_and_holds_back_what_follows(api, outside):
    await api.finish(job(40, EXTRACT | {"where": "key != 'n1'"}, FOLLOW, pilot=3), "waiting")
    (pilot,) = await api.pending()
    assert [item["key"] for item in pilot["request"]["items"]] == ["n0", "n2", "n3"]
    assert len(outside.asked) == 3
    await api.decide(pilot, "approve")
    await api.rests("succeeded")
    rest = (await api.list("calls"))[3:]
    forecast = pilot["request"]["forecast"]
    assert forecast["items"] == len(rest) - forecast["later_steps"][0]["items"] == 36
    assert 0.7 < forecast["tokens"] / sum(call["input_tokens"] + call["output_tokens"] for call in rest) < 1.3
    assert 0.7 < forecast["cost_usd"] / sum(call["cost_usd"] for call in rest) < 1.3


async def test_a_fork_with_a_row_on_top_pays_for_that_row(api, outside):
    lines = [f"Line #{number}#" for number in range(6)]
    await api.finish(job(0, EXTRACT, FOLLOW, inputs={"notes": {"items": lines[1:]}}))
    run = await fork(api, {"inputs": {"notes": {"items": lines}}})
    assert run["usage"]["calls"] == 2 and len(outside.asked) == 12
    assert (await api.outputs("extract", "fork"))["6"] == {"about": "answer 5"}


async def test_a_fork_pays_for_an_edited_step_and_not_for_an_edited_goal(api, outside):
    await api.finish(job(5, EXTRACT, FOLLOW))
    await fork(api, {"goal": "Another goal.", "plan": {"steps": [EXTRACT, FOLLOW | {"action": "Criticise."}]}})
    assert ["Criticise." in asked.text for asked in outside.asked[10:]] == [True] * 5


async def test_ten_more_documents_cost_ten_calls_where_the_planner_wrote_the_plan(api, outside):
    outside.script = lambda asked: (
        {"steps": [EXTRACT | {"reflect_after": True}, SAVE]} if "steps" in asked.wants else None
    )
    await api.finish(job(5, plan=None))
    before = len(outside.asked)
    await fork(api, {"inputs": notes(range(15))})
    assert sorted(asked.number for asked in outside.asked[before:]) == list(range(5, 15))
    assert len((await api.artifact("notes.csv", "fork")).splitlines()) == 16


async def test_a_correction_redoes_what_depends_on_it_and_is_kept_by_a_fork(api, outside):
    await api.finish(job(3, EXTRACT, FOLLOW, SAVE))
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n1", "output": {"about": "barley"}})
    await api.rests("succeeded")
    assert ["barley" in asked.text for asked in outside.asked[6:]] == [True]
    assert "n1,barley" in await api.artifact("notes.csv")
    await fork(api, {"inputs": notes([7, 0, 1, 2])})
    assert "n1,barley" in await api.artifact("notes.csv", "fork")
    assert len(outside.asked) == 9


async def test_a_retry_redoes_the_failed_items_with_the_hint_then_their_dependants(api, outside):
    outside.script = lambda asked: (
        "junk" if asked.number == 1 and not ("upside down" in asked.text or "answer 1" in asked.text) else None
    )
    await api.finish(job(3, EXTRACT | {"max_attempts": 1}, FOLLOW, SAVE), "partial")
    await api.control("retry", {"hint": "It is upside down."})
    run = await api.rests("succeeded")
    assert (len(outside.asked), step_of(run, "follow")["succeeded"]) == (7, 3)
    assert "n1,answer 1" in await api.artifact("notes.csv")
    assert run["artifacts"][0]["version"] == 2


async def test_redo_pays_for_a_succeeded_item_again(api, outside):
    await api.finish(job(3))
    await api.control("retry", {"step": "extract", "keys": ["n2"], "redo": True})
    await api.rests("succeeded")
    assert [asked.number for asked in outside.asked[3:]] == [2]


async def test_a_fork_of_a_batched_step_pays_only_for_its_new_items(api, outside):
    answers = [{"item": number, "answer": {"about": "flour"}} for number in range(1, 6)]
    outside.script = lambda asked: {"answers": answers} if "answers" in asked.wants else None
    await api.finish(job(10, EXTRACT | {"batch": 5}))
    await fork(api, {"inputs": notes([99, *range(10)])})
    assert [asked.number for asked in outside.asked] == [None, None, 99]


async def test_a_correction_lapses_once_its_item_is_given_something_else(api):
    await api.finish(job(2))
    for key in ("n0", "n1"):
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": key, "output": {"about": "oak"}})
    await api.rests("succeeded")
    await api.control("fork", {"thread_id": "fork", "inputs": {"notes": {"items": [note(0), note(5) | {"id": "n1"}]}}})
    await api.rests("succeeded", "fork")
    assert await api.outputs("extract", "fork") == {"n0": {"about": "oak"}, "n1": {"about": "answer 5"}}


async def test_a_retry_of_a_key_that_does_not_exist_says_so(api):
    await api.finish(job(1))
    response = await api.http.post("/v1/runs/job/retry", json={"step": "extract", "keys": ["n0", "n9"]})
    assert (response.status_code, "'n9'" in response.json()["detail"]) == (404, True)
