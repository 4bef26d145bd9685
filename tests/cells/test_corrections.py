"""People's work on cells lasts, or is set aside with a reason."""

import pytest

from support.jobs import EXTRACT, SAVE, SIZED, job
from support.outside import http_error, note

MINE = {"about": "mine"}
MEMO = {"id": "memo", "action": "Sum up.", "strategy": "reduce", "over": "extract"}


def lines(*texts):
    return {"notes": {"items": [{"text": text} for text in texts]}}


async def test_a_cell_is_corrected_confirmed_and_given_back(api, table, outside):
    await api.finish(job(3, SIZED, SAVE))
    run = await table.patch("n1", cells=MINE, confirm=["size"])
    item = await table.item("n1")
    by = item["cells"]["about"]["by"]
    assert item["cells"] == {
        "about": {"state": "corrected", "by": by, "claimed": "answer 1"},
        "size": {"state": "confirmed", "by": by, "claimed": 1},
    }
    assert run["steps"][0]["cells"] == {"answered": 4, "corrected": 1, "confirmed": 1}
    assert "n1,mine,1" in await api.artifact("notes.csv")
    await table.patch("n1", revert=["about"])
    assert (await table.item("n1"))["cells"]["about"] == {"state": "answered"}
    assert "n1,answer 1,1" in await api.artifact("notes.csv")
    assert len(outside.asked) == 3


async def test_confirming_an_unproven_cell_takes_its_claim(api, table, outside):
    outside.script = lambda _: {"about": {"value": "barges", "quote": "not there"}}
    await api.finish(job(1, EXTRACT | {"evidence": True}))
    await table.patch("n0", confirm=["about"])
    item = await table.item("n0")
    assert (item["output"], item["cells"]["about"]["state"]) == ({"about": "barges"}, "confirmed")
    await table.patch("n0", revert=["about"])
    assert (await table.item("n0"))["cells"] == {"about": {"state": "unproven", "claimed": "barges"}}


async def test_a_bad_or_late_edit_is_refused_and_changes_nothing(api, table):
    await api.finish(job(2, SIZED))
    await table.patch("n1", cells=MINE, was={"about": "answer 1"})
    for edit, status, cause in [
        ({"cells": {"size": "large"}}, 422, "does not fit"),
        ({"confirm": ["colour"]}, 422, "no field 'colour'"),
        ({"cells": MINE, "revert": ["about"]}, 422, "only one of"),
        ({}, 422, "give either"),
        ({"cells": {"about": "theirs"}, "was": {"about": "answer 1"}}, 409, 'to \\"mine\\"'),
        ({"revert": ["about"], "was_cells": {"about": {"state": "answered"}}}, 409, "local has corrected 'about'"),
    ]:
        response = await api.http.patch("/v1/runs/job/items", json={"step": "extract", "key": "n1"} | edit)
        assert response.status_code == status and cause in response.text, edit
        assert (await table.item("n1"))["output"] == MINE | {"size": 1}


async def test_a_correction_outlasts_any_edit_that_leaves_its_row_and_field(api, table):
    await api.finish(job(0, SIZED, SAVE, inputs=lines("a #1#", "b #2#")))
    await table.patch("2", cells=MINE)
    table.change_answers()
    reworded = SIZED | {"action": "Name the subject.", "model": "gpt-4o"}
    await table.fork("one", reworded, goal="Another goal.", inputs=lines("new #0#", "a #1#", "b #2#"))
    await api.ok("DELETE", "/v1/runs/job")
    run, _ = await table.fork("two", reworded | {"id": "renamed"}, parent="one")
    item = await table.item("3", "two", "renamed")
    assert (item["output"]["about"], item["cells"]["about"]["claimed"], run["set_aside"]) == ("mine", "later", [])
    await table.fork("clean", parent="two", corrections=False)
    assert (await table.item("3", "clean", "renamed"))["output"]["about"] == "later"


@pytest.mark.parametrize(
    ("steps", "inputs", "reason"),
    [
        ([SIZED | {"fields": [{"name": "size"}]}], None, "no longer in the step"),
        ([SIZED | {"fields": [{"name": "about", "type": "number"}]}], None, "no longer fits"),
        ([SIZED | {"id": "other", "fields": [{"name": "size"}]}], None, "no longer in the plan"),
        ([SIZED | {"where": "key != 'n1'"}], None, "leaves this row out"),
        ([SIZED], [note(0)], "gone"),
        ([SIZED], [note(0), note(1) | {"text": "Rewritten #1#."}], "content has changed"),
    ],
)
async def test_a_correction_that_no_longer_applies_is_set_aside_until_it_does(api, table, steps, inputs, reason):
    await api.finish(job(2, SIZED))
    await table.patch("n1", cells=MINE)
    run, _ = await table.fork("edited", *steps, **({"inputs": {"notes": {"items": inputs}}} if inputs else {}))
    (aside,) = run["set_aside"]
    assert (aside["key"], aside["field"], aside["value"]) == ("n1", "about", "mine") and reason in aside["reason"]
    assert "mine" not in str(await api.list("items", "edited"))
    run, _ = await table.fork("undone", SIZED, parent="edited", inputs=job(2)["inputs"])
    assert ((await table.item("n1", "undone"))["output"]["about"], run["set_aside"]) == ("mine", [])


async def test_a_change_to_a_column_that_is_not_shown_costs_nothing_and_loses_nothing(api, table, outside):
    def rows(seen):
        return {"notes": {"items": [note(n) | {"seen": seen} for n in range(2)]}}

    await api.finish(job(0, SIZED | {"show": ["item.text"]}, inputs=rows("Monday")))
    await table.patch("n1", cells=MINE)
    run, paid = await table.fork("next", inputs=rows("Tuesday"))
    assert ((await table.item("n1", "next"))["output"]["about"], run["set_aside"], paid) == ("mine", [], [])
    assert not any("Monday" in asked.text for asked in outside.asked)


async def test_a_corrected_memo_lasts_until_what_it_was_made_from_changes(api, table):
    await api.finish(job(2, EXTRACT, MEMO))
    await table.patch("memo", step="memo", cells={"text": "My memo."})
    run, _ = await table.fork("reworded", EXTRACT, MEMO | {"action": "Write a memo."})
    assert run["result"] == {"text": "My memo."}
    run = await table.patch("n0", cells=MINE)
    assert run["result"] != {"text": "My memo."} and run["set_aside"][0]["value"] == "My memo."


async def test_a_correction_costs_a_finished_run_no_call_and_cannot_stop_it(api, table, outside):
    def script(asked):
        return http_error(400, "No.") if asked.number == 2 and "about" in asked.wants else None

    step = SIZED | {"on_failure": "reflect", "checks": ["output.about != 'mine'"], "max_attempts": 1}
    outside.script = lambda asked: (
        {"reason": "", "verdict": "go_on", "message": ""} if "message" in asked.wants else script(asked)
    )
    await api.finish(job(3, step, SAVE, success_criteria=["A row for each note."]), "partial")
    paid = len(outside.asked)
    await table.patch("n1", cells=MINE, status="partial")
    response = await api.http.patch("/v1/runs/job/items", json={"step": "extract", "key": "n2", "cells": MINE})
    assert response.status_code == 422 and "give them all" in response.text
    await table.patch("n2", cells=MINE | {"size": 7})
    assert len(outside.asked) == paid and "n2,mine,7" in await api.artifact("notes.csv")
    await table.fork("again")
    assert (await table.item("n1", "again"))["output"]["about"] == "mine"


async def test_a_cell_that_the_model_never_answered_is_asked_for_when_given_back(api, table, outside):
    outside.script = lambda _: {"about": 5}
    await api.finish(job(1, EXTRACT), "partial")
    await table.patch("n0", cells=MINE)
    table.change_answers()
    await table.fork("reworded", EXTRACT | {"action": "Name the subject."})
    await table.patch("n0", "reworded", revert=["about"])
    assert (await table.item("n0", "reworded"))["output"] == {"about": "later"}
