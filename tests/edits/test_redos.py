"""Rows that a person wants asked anew get new answers, whatever starts them over before their turn has come."""

import pytest

from support.jobs import EXTRACT, SIZED, job
from support.outside import Reply, fitting, note
from support.site import sql

NEW = {"n0": "new", "n1": "new", "n2": "new", "n3": "answer 3"}
ENOUGH = {"budget": {"max_calls": 100}}


@pytest.fixture
async def one_of_three_rows_redone(api, outside):
    await api.finish(job(4, concurrency=1, budget={"max_calls": 5}))
    outside.script = lambda asked: fitting(asked.schema, "new")
    await api.control("retry", {"step": "extract", "redo": True, "keys": ["n0", "n1", "n2"]})
    await api.rests("paused")
    assert len(outside.asked) == 5


async def abouts(api, thread="job", step="extract"):
    return {key: output["about"] for key, output in (await api.outputs(step, thread)).items()}


@pytest.mark.usefixtures("one_of_three_rows_redone")
async def test_a_fork_asks_the_rows_that_its_parent_has_not_redone_yet(api, outside, database):
    await api.control("fork", {"thread_id": "fork"} | ENOUGH)

    await api.rests("succeeded", "fork")
    assert await abouts(api, "fork") == NEW
    assert [asked.number for asked in outside.asked[5:]] == [1, 2]
    assert sql(database, "SELECT DISTINCT thread_id FROM redos JOIN runs ON id = run_id") == [{"thread_id": "job"}]


@pytest.mark.usefixtures("one_of_three_rows_redone")
async def test_an_edit_during_a_redo_brings_no_old_answer_back_and_buys_no_new_one_twice(api, outside):
    await api.control("edit", {"plan": {"steps": [SIZED]}} | ENOUGH)

    await api.rests("succeeded")
    assert await abouts(api) == NEW
    assert [asked.wants for asked in outside.asked[5:]] == [{"size"}, {"about", "size"}, {"about", "size"}, {"size"}]


@pytest.mark.usefixtures("one_of_three_rows_redone")
async def test_a_redo_follows_its_step_to_another_name(api, outside):
    await api.control("fork", {"thread_id": "fork", "plan": {"steps": [EXTRACT | {"id": "renamed"}]}} | ENOUGH)
    await api.rests("succeeded", "fork")
    assert await abouts(api, "fork", "renamed") == NEW

    steps = [EXTRACT | {"id": "renamed"}, EXTRACT | {"action": "Name its subject."}]
    await api.control("edit", {"plan": {"steps": steps}} | ENOUGH)
    await api.rests("succeeded")
    assert await abouts(api, "job", "renamed") == NEW


async def test_only_a_row_whose_redo_has_failed_stays_without_its_old_answers(api, outside):
    reworded = {"plan": {"steps": [EXTRACT | {"action": "Name its subject."}]}}
    await api.finish(job(2))
    await api.control("edit", reworded)
    await api.rests("succeeded")
    outside.script = lambda asked: Reply("", "content_filter") if asked.number == 1 else None
    await api.control("retry", {"step": "extract", "redo": True})
    await api.rests("partial")
    outside.script, before = lambda asked: fitting(asked.schema, "new"), len(outside.asked)

    await api.control("edit", {"plan": {"steps": [EXTRACT]}})

    await api.rests("succeeded")
    assert (await abouts(api), len(outside.asked)) == ({"n0": "answer 0", "n1": "new"}, before + 1)


async def test_the_children_of_a_subplan_that_is_being_redone_are_asked_anew_in_a_fork(api, outside):
    child = EXTRACT | {"id": "child", "for_each": "others"}
    outside.script = lambda asked: {"steps": [child]} if "steps" in asked.wants else None
    whole = job(1, EXTRACT | {"strategy": "subplan"}, budget={"max_calls": 3})
    await api.finish(whole | {"inputs": whole["inputs"] | {"others": {"items": [note(7)]}}})
    await api.control("retry", {"step": "extract", "redo": True})
    await api.rests("paused")

    await api.control("fork", {"thread_id": "fork"} | ENOUGH)

    await api.rests("succeeded", "fork")
    assert [asked.wants for asked in outside.asked[3:]] == [asked.wants for asked in outside.asked[:3]]
