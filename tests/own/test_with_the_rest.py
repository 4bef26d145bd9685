"""A user's code where it meets corrections, pilots, cancels and the batch tier."""

import pytest

from perdure.core.durable.batches import waves
from perdure.core.durable.batches.deferrals import TRIALS
from support.batching import OutsideWithBatches
from support.outside import note
from support.own import answer_all, coded
from support.site import sql

FIELDS = {"fields": [{"name": "about"}, {"name": "size", "type": "integer"}]}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


async def correct(api, key, **edit):
    await api.ok("PATCH", "/v1/runs/job/items", {"step": "own", "key": key} | edit)
    await api.rests("succeeded")


@pytest.mark.parametrize(
    "step, edit, wanted",
    [(FIELDS, {"cells": {"about": "mine"}}, {"about": "mine", "size": 18}), ({}, {"output": [1, 2]}, [1, 2])],
)
async def test_a_correction_outlasts_a_fork_and_a_redo(own, outside, step, edit, wanted):
    outside.script = lambda asked: "theirs"
    await own.finish(coded(outside, "sizes", 2, step=step))
    await correct(own, "n1", **edit)
    await own.control("fork", {"thread_id": "more", "inputs": {"notes": {"items": [note(2), note(1)]}}})
    await own.rests("succeeded", "more")
    assert len(outside.asked) == 3
    await own.control("retry", {"step": "own", "redo": True}, "more")
    await own.rests("succeeded", "more")
    assert await own.outputs("own", "more") == {"n2": {"about": "theirs", "size": 18}, "n1": wanted}


async def test_a_pilot_counts_the_codes_calls_and_a_cancel_leaves_no_checkpoint(own, outside, database):
    await own.finish(coded(outside, "sizes", 5, pilot=2), "waiting")
    (pilot,) = await own.pending()
    assert (pilot["kind"], len(outside.asked)) == ("pilot", 2) and pilot["request"]["forecast"]["tokens"] > 0
    await own.finish(coded(outside, "steady", thread_id="other"), "waiting")
    assert sql(database, "SELECT * FROM item_states")
    await own.control("cancel", thread="other")
    assert await own.pending("other") == sql(database, "SELECT * FROM item_states") == []


async def test_branches_share_a_batch_and_no_call_or_action_is_repeated(launch, source, outside, monkeypatch):
    monkeypatch.setattr(waves, "POLLS_OF_GATHERING", 100_000)  # so that a busy machine makes no more batches
    api = await launch(tools=[source], batch_poll_seconds=0.05)
    await api.start(coded(outside, "fanned", 4, tier="batch"))
    assert len(await answer_all(api)) == 12  # a branch that has asked holds up none whose reply is in the batch
    run = await api.rests("succeeded")
    assert run["usage"]["calls"] == len(outside.asked) == 12
    assert sum(map(len, outside.sent)) == 12 - TRIALS and len(outside.sent) < 4
    assert len({action.key for action in outside.actions}) == len(outside.actions) == 24
