"""A new or reworded column asks for itself alone, and no other cell changes."""

import pytest

from support.jobs import EXTRACT, SIZED, job
from support.outside import fitting

TERM = {"name": "term"}
WIDER = SIZED | {"fields": [*SIZED["fields"], TERM]}


def expected(count):
    return {f"n{n}": {"about": f"answer {n}", "size": 1, "term": "later"} for n in range(count)}


@pytest.mark.parametrize("more", [{}, {"judge": True, "checks": ["output.about"]}])
async def test_adding_rewording_and_removing_a_column(api, table, more):
    await api.finish(job(3, SIZED | more))
    table.change_answers()
    _, paid = await table.fork("wider", WIDER | more)
    assert await api.outputs("extract", "wider") == expected(3)
    assert [asked.wants for asked in paid if "passed" not in asked.wants] == [{"term"}] * 3
    await api.ok("DELETE", "/v1/runs/job")
    reworded = [{"name": "about", "description": "In a word."}, *WIDER["fields"][1:]]
    _, paid = await table.fork("reworded", WIDER | more | {"fields": reworded}, parent="wider")
    assert [asked.wants for asked in paid if "passed" not in asked.wants] == [{"about"}] * 3
    _, paid = await table.fork("narrow", EXTRACT | more, parent="reworded")
    assert paid == [] and (await table.item("n1", "narrow"))["output"] == {"about": "answer 1"}


async def test_a_batched_step_asks_for_the_new_column_in_batches(api, table, outside):
    def in_batch(word):
        def script(asked):
            each = asked.schema["properties"]["answers"]["items"]["properties"]["answer"]
            return {"answers": [{"item": n + 1, "answer": fitting(each, word(n))} for n in range(4)]}

        return script

    outside.script = in_batch(lambda n: f"answer {n}")
    await api.finish(job(4, SIZED | {"batch": 4}))
    outside.script = in_batch(lambda _: "later")
    _, (asked,) = await table.fork("wider", WIDER | {"batch": 4})
    assert "- size" not in asked.text and await api.outputs("extract", "wider") == expected(4)


async def test_a_replan_that_adds_a_column_keeps_the_others_and_their_corrections(api, table, outside):
    await api.finish(job(3, SIZED))
    await table.patch("n1", cells={"size": 9})
    patch = {"reason": "As asked.", "steps": [WIDER], "remove": []}
    outside.script = lambda asked: patch if "remove" in asked.wants else fitting(asked.schema, "later")
    await api.control("replan", {"instruction": "Add the term."})
    await api.until(lambda run: run["status"] == "succeeded" and len(run["plan"]["steps"][0]["fields"]) == 3)
    assert await api.outputs("extract") == expected(3) | {"n1": {"about": "answer 1", "size": 9, "term": "later"}}


async def test_a_correction_made_during_a_replan_does_not_buy_the_replan_again(api, outside):
    async def script(asked):
        if "remove" not in asked.wants:
            return fitting(asked.schema, "later")
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n1", "cells": {"size": 9}})
        return {"reason": "As asked.", "steps": [WIDER], "remove": []}

    await api.finish(job(3, SIZED))
    outside.script = script
    await api.control("replan", {"instruction": "Add the term."})
    await api.until(lambda run: run["status"] == "succeeded" and len(run["plan"]["steps"][0]["fields"]) == 3)
    assert sum("remove" in asked.wants for asked in outside.asked) == 1
    assert await api.outputs("extract") == expected(3) | {"n1": expected(3)["n1"] | {"size": 9}}


async def test_a_column_added_in_a_pilot_is_all_that_its_items_are_asked_again(api, table, outside):
    await api.finish(job(4, SIZED, pilot=2), "waiting")
    table.change_answers()
    await api.decide((await api.pending())[0], "edit", args=WIDER)
    await api.until(lambda run: run["status"] == "waiting" and len(outside.asked) == 4)
    assert [asked.wants for asked in outside.asked[2:]] == [{"term"}] * 2


async def test_a_kept_cell_that_breaks_a_new_check_is_asked_for_again(api, table):
    await api.finish(job(2, SIZED))
    table.change_answers()
    _, (asked,) = await table.fork("strict", SIZED | {"checks": ["output.about != 'answer 1'"]})
    assert (asked.wants, asked.number) == ({"about"}, 1)


async def test_a_new_action_asks_for_every_column_and_says_so(api, table):
    await api.finish(job(1, SIZED))
    run, (asked,) = await table.fork("both", WIDER | {"action": "Find subject, size and term."})
    assert asked.wants == {"about", "size", "term"}
    assert [notice["code"] for notice in run["notices"]] == ["all_columns_asked"]


async def test_retry_with_redo_still_asks_anew(api, table):
    await api.finish(job(1, SIZED))
    await table.fork("copy")
    table.change_answers()
    await api.control("retry", {"step": "extract", "redo": True}, "copy")
    await api.rests("succeeded", "copy")
    assert (await table.item("n0", "copy"))["output"]["about"] == "later"
