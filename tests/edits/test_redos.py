"""Rows that a person wants asked anew get new answers, whatever starts them over before their turn has come."""

import pytest

from support.jobs import SIZED, job
from support.outside import fitting
from support.site import sql

NEW = {"n0": "new", "n1": "new", "n2": "new", "n3": "answer 3"}
ENOUGH = {"budget": {"max_calls": 100}}


@pytest.fixture(autouse=True)
async def one_of_three_rows_redone(api, outside):
    await api.finish(job(4, concurrency=1, budget={"max_calls": 5}))
    outside.script = lambda asked: fitting(asked.schema, "new")
    await api.control("retry", {"step": "extract", "redo": True, "keys": ["n0", "n1", "n2"]})
    await api.rests("paused")
    assert len(outside.asked) == 5


async def abouts(api, thread="job"):
    return {key: output["about"] for key, output in (await api.outputs("extract", thread)).items()}


async def test_a_fork_asks_the_rows_that_its_parent_has_not_redone_yet(api, outside, database):
    await api.control("fork", {"thread_id": "fork"} | ENOUGH)

    await api.rests("succeeded", "fork")
    assert await abouts(api, "fork") == NEW
    assert [asked.number for asked in outside.asked[5:]] == [1, 2]
    assert sql(database, "SELECT DISTINCT thread_id FROM redos JOIN runs ON id = run_id") == [{"thread_id": "job"}]


async def test_an_edit_during_a_redo_brings_no_old_answer_back_and_buys_no_new_one_twice(api, outside):
    await api.control("edit", {"plan": {"steps": [SIZED]}} | ENOUGH)

    await api.rests("succeeded")
    assert await abouts(api) == NEW
    assert [asked.wants for asked in outside.asked[5:]] == [{"size"}, {"about", "size"}, {"about", "size"}, {"size"}]
