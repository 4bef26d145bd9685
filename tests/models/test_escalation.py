"""`escalate`: a cheap model does the bulk, and a strong one the doubtful rest."""

import asyncio
from collections import Counter

import pytest

from support.batching import OutsideWithBatches
from support.jobs import EXTRACT, job
from support.outside import MODEL, http_error

STRONG = "gpt-4o"
DESCRIBED = {"description": "Of the delivery note"}  # in the document's words, so no second reading is needed
QUOTED = EXTRACT | {"evidence": True, "fields": [{"name": "kind"} | DESCRIBED, {"name": "about"} | DESCRIBED]}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


def to_strong(asked):
    return [(each.number, each.wants) for each in asked if each.body["model"] == STRONG]


def invents_for(*numbers):
    def script(asked):
        invents = asked.number in numbers and asked.body["model"] != STRONG
        about = "oak" if invents else "note"
        given = {"kind": "Delivery", "about": about, "term": "note"}
        return {name: {"value": given[name], "quote": given[name]} for name in asked.wants}

    return script


async def fork(api, outside, name, step, parent="job"):
    before = len(outside.asked)
    await api.control("fork", {"thread_id": name, "plan": {"steps": [step]}}, parent)
    await api.rests("succeeded", name)
    return outside.asked[before:]


@pytest.mark.parametrize("held_to", [{"checks": ["output.about != 'wrong'"]}, {"judge": True}])
async def test_an_item_that_is_turned_down_goes_to_the_strong_model(api, outside, held_to):
    def script(asked):
        if "passed" in asked.wants:
            return {"reason": "Looked.", "passed": '"wrong"' not in asked.text}
        return {"about": "wrong"} if asked.number == 2 and asked.body["model"] != STRONG else None

    outside.script = script
    step = EXTRACT | held_to | {"escalate": STRONG, "max_attempts": 1}

    by_model = (await api.finish(job(4, step)))["usage"]["by_model"]

    assert (await api.outputs("extract"))["n2"] == {"about": "answer 2"}
    each = 1 + ("judge" in held_to)
    assert {name: spent["calls"] for name, spent in by_model.items()} == {MODEL: 4 * each, STRONG: each}
    assert await fork(api, outside, "again", step) == []


async def test_only_unproven_cells_go_to_it_and_no_fork_pays_for_them_again(api, outside):
    outside.script = invents_for(1)
    await api.finish(job(3, QUOTED))
    assert (await api.list("items", key="n1"))[0]["cells"]["about"]["state"] == "unproven"

    paid = await fork(api, outside, "stronger", step := QUOTED | {"escalate": STRONG})

    assert len(paid) == 1 and to_strong(paid) == [(1, {"about"})] and "oak" not in paid[0].text
    (item,) = await api.list("items", "stronger", key="n1")
    assert (item["output"]["about"], item["cells"]["about"]["state"]) == ("note", "proven")
    wider = step | {"fields": [*step["fields"], {"name": "term"} | DESCRIBED]}
    paid = await fork(api, outside, "wider", wider, "stronger")
    assert [(each.body["model"], each.wants) for each in paid] == [(MODEL, {"term"})] * 3


async def test_a_cell_that_the_strong_model_cannot_prove_either_stays_unproven(api, outside):
    def script(asked):
        if asked.number == 1 and asked.body["model"] == STRONG:
            return http_error(400, "Blocked.", code="content_filter")
        return {name: {"value": "oak", "quote": "oak"} for name in asked.wants}

    outside.script = script
    run = await api.finish(job(2, step := QUOTED | {"escalate": STRONG}))

    assert {cell["state"] for item in await api.list("items") for cell in item["cells"].values()} == {"unproven"}
    assert [notice["code"] for notice in run["notices"]] == ["escalation_failed"]
    narrower = step | {"fields": step["fields"][1:]}
    assert to_strong(await fork(api, outside, "narrower", narrower)) == [(1, {"about"})]


async def test_a_pause_between_the_two_models_pays_neither_again(api, outside):
    script, gate = invents_for(0), asyncio.Event()

    async def held(asked):
        await gate.wait()
        return script(asked)

    outside.script = held
    await api.start(job(1, QUOTED | {"escalate": STRONG}))
    await outside.until(lambda: outside.asked)
    await api.control("pause")
    gate.set()
    await api.rests("paused")
    await api.control("resume")
    await api.rests("succeeded")
    assert [asked.body["model"] for asked in outside.asked] == [MODEL, STRONG]


async def test_each_model_is_tried_first_and_then_gets_batches_of_its_own(launch, outside):
    outside.script = invents_for(*range(4, 12))
    api = await launch(batch_poll_seconds=0.05)

    await api.finish(job(14, QUOTED | {"escalate": STRONG}, tier="batch", concurrency=1))

    assert Counter(line["body"]["model"] for lines in outside.sent for line in lines) == {MODEL: 10, STRONG: 4}
    assert (len(outside.ordinary), len(outside.asked)) == (8, 22)


async def test_a_cost_limit_needs_the_price_of_the_strong_model_too(api):
    whole = job(1, EXTRACT | {"escalate": "mine"}, budget={"max_cost_usd": 1})
    refusal = await api.http.post("/v1/runs", json=whole)
    assert refusal.status_code == 422 and "'mine' has no known price" in refusal.text
