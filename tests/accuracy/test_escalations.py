"""`escalate` with `share` and `when`."""

import asyncio

import pytest

from support.batching import OutsideWithBatches
from support.jobs import granted
from support.tickets import LABEL, STRONG, adding, edit, route, ticket, tickets_job, truth, wrong_about

TENTH = LABEL | {"escalate": {"model": STRONG, "share": 0.1}}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


def to_strong(asked):
    return sorted(each.number for each in asked if each.body["model"] == STRONG)


async def test_the_doubtful_share_is_chosen_once_and_before_anything_acts_on_it(api, outside):
    outside.script = wrong_about(7, 20, 33, 44)
    await api.finish(tickets_job(39, TENTH, route(outside, key="{{ key }}", topic="{{ item.topic }}"), tools=granted()))

    assert to_strong(outside.asked) == [7, 20, 33]
    assert sorted((each.body["key"], each.body["topic"]) for each in outside.received) == sorted(
        (f"t{n}", truth(n)) for n in range(39)
    )
    await api.control("fork", {"thread_id": "copy", "plan": {"steps": [TENTH | {"id": "renamed"}]}})
    await api.rests("succeeded", "copy")
    assert len(outside.asked) == 42

    night = await edit(api, outside, **adding(*map(ticket, range(39, 48))))
    assert (len(night), to_strong(night)) == (10, [44])
    assert await api.outputs("label") == {f"t{n}": {"topic": truth(n)} for n in range(48)}


async def test_a_fork_takes_up_the_rows_that_its_parent_chose_while_both_were_at_work(api, outside):
    last_goes_on, wrong = asyncio.Event(), wrong_about(7)

    async def script(asked):
        if asked.number == 12:
            await last_goes_on.wait()
        return wrong(asked)

    outside.script = script
    await api.start(tickets_job(13, TENTH))
    await outside.until(lambda: len(outside.asked) == 13)
    await api.control("fork", {"thread_id": "copy"})
    await api.until(lambda run: run["steps"] and run["steps"][0]["succeeded"] == 12, "copy")
    await api.control("pause", thread="copy")
    await api.rests("paused", "copy")
    last_goes_on.set()
    await api.rests("succeeded")
    await api.control("resume", thread="copy")
    await api.rests("succeeded", "copy")

    assert (await api.outputs("label", "copy"))["t7"] == {"topic": truth(7)}
    assert (len(outside.asked), to_strong(outside.asked)) == (14, [7])


async def test_a_budget_stops_the_strong_model_and_batches_go_on(launch, outside):
    outside.script = wrong_about(7, 20, 23)
    api = await launch(batch_poll_seconds=0.05)
    run = await api.finish(tickets_job(30, TENTH, tier="batch", budget={"max_calls": 31}), "paused")
    assert (run["reason"]["code"], len(to_strong(outside.asked))) == ("budget", 1)

    await api.control("resume", {"budget": {"max_calls": 33}})
    await api.rests("succeeded")
    assert (len(outside.asked), to_strong(outside.asked)) == (33, [7, 20, 23])


async def test_when_picks_rows_by_the_first_answer(api, outside):
    outside.script = wrong_about(1)
    await api.finish(tickets_job(6, LABEL | {"escalate": {"model": STRONG, "when": "output.topic == 'login'"}}))
    assert to_strong(outside.asked) == [1, 2, 5] and (await api.outputs("label"))["t1"] == {"topic": "delivery"}

    for step, complaint in [
        (LABEL | {"escalate": {"model": STRONG, "when": "output.nope"}}, "has no field 'nope'"),
        (TENTH | {"strategy": "review"}, "need strategy call"),
    ]:
        refusal = await api.http.post("/v1/runs", json=tickets_job(1, step, thread_id="other"))
        assert refusal.status_code == 422 and complaint in refusal.text
