"""Lists where they meet crashes, budgets, batches, forks, edits and a database."""

import json
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from perdure.core.durable.batches import waves
from support.batching import OutsideWithBatches
from support.outside import MODEL
from support.sources import sqlite_file, store
from support.statements import LIST, PAYMENTS, Lister, list_job, payment, row, statement

SMALL = {"models": {MODEL: {"output_tokens": 1500}}}
PLACE = {"step": "extract", "key": "a.txt"}


@pytest.fixture
async def outside():
    async with OutsideWithBatches() as world:
        yield world


def forgetful():
    return Lister(lambda n, times: n == 77 or (n % 20 == 3 and not times))


async def assert_all_but_the_gap(api):
    (item,) = await api.list("items", step="extract")
    assert item["output"]["payments"] == [payment(n) for n in range(160) if n != 77]
    assert [gap["text"] for gap in item["gaps"]] == [row(77)]


def repeated(outside):
    return sum(count - 1 for count in Counter(asked.text for asked in outside.answered if asked.wants).values())


async def change(api, at, thread="job", field="payments", **edit):
    entries = (await api.ok("GET", f"/v1/runs/{thread}/entries", params=PLACE | {"field": field}))["entries"]
    edits = [{"op": "change", "id": entries[at]["id"]} | edit]
    await api.ok("PATCH", f"/v1/runs/{thread}/items", PLACE | {"entries": {field: edits}})
    await api.rests("succeeded", thread)


async def test_neither_a_budget_nor_a_crash_has_a_part_paid_for_twice(launch, outside, fleet):
    outside.script, api = forgetful(), await launch(worker=False, **SMALL)
    await api.start(await list_job(api, statement(160), budget={"max_calls": 4}))
    await fleet.crash("after:reply:2", models=json.dumps(SMALL["models"]))
    fleet.spawn(models=json.dumps(SMALL["models"]))
    assert (await api.rests("paused"))["reason"]["code"] == "budget"
    await api.control("resume", {"budget": {"max_calls": 100}})
    await api.rests("succeeded")
    await assert_all_but_the_gap(api)
    assert repeated(outside) == 0 and outside.script.cut_off == 1


async def test_in_the_batch_tier_no_reply_is_cut_off_and_missed_rows_go_in_a_later_batch(launch, outside, monkeypatch):
    monkeypatch.setattr(waves, "POLLS_OF_GATHERING", 100_000)  # so that a busy machine does not mix the batches
    outside.script, api = forgetful(), await launch(batch_poll_seconds=0.05, **SMALL)
    await api.finish(await list_job(api, statement(160), tier="batch"))
    await assert_all_but_the_gap(api)
    assert repeated(outside) == outside.script.cut_off == 0
    assert all("‹line" in json.dumps(line, ensure_ascii=False) for line in outside.sent[-1])


async def test_documents_that_share_a_call_each_have_their_missed_rows_found(api, outside):
    model, given = Lister(), [{"payments": [payment(n) for n in range(6) if n != missed]} for missed in (2, 4)]
    shared = {"answers": [{"item": number, "answer": answer} for number, answer in enumerate(given, 1)]}
    outside.script = lambda asked: shared if "answers" in asked.wants else model(asked)
    await api.finish(await list_job(api, statement(6), statement(6) + "\nThe end", steps=[LIST | {"batch": 2}]))
    assert list((await api.outputs("extract")).values()) == [{"payments": list(map(payment, range(6)))}] * 2
    assert model.times == {2: 1, 4: 1}


async def test_corrected_entries_reach_a_database_and_outlast_edits_a_night_and_a_fork(launch, outside, tmp_path):
    outside.script, crm = Lister(), sqlite_file(tmp_path / "crm.db")
    api, written = await launch(**crm.settings), store(source="extract.payments", prune=True)
    grant = {"write_rows": {"approval": "never"}}

    def amounts():
        return [amount for (amount,) in crm.sql("SELECT amount FROM topics ORDER BY item_key, entry")]

    await api.finish(await list_job(api, statement(3), steps=[LIST, written], tools=grant))
    assert amounts() == [0.25, 1.25, 2.25]
    await change(api, 1, value={"amount": 9})
    await change(api, 0, op="remove")
    assert amounts() == [9, 2.25]

    added = {"notes": {"files": [await api.upload("b.txt", statement(2).encode())]}}
    renamed = LIST | {"fields": [PAYMENTS | {"name": "paid", "renamed_from": "payments"}]}
    steps = [renamed, store(source="extract.paid", prune=True)]
    for edit in ({"add": added}, {"refresh": True}, {"plan": {"steps": steps}}):
        await api.control("edit", edit)
        await api.rests("succeeded")
        assert amounts() == [9, 2.25, 0.25, 1.25] and len(outside.asked) == 2

    await api.control("fork", {"thread_id": "copy", "plan": {"steps": [renamed]}})
    await api.rests("succeeded", "copy")
    await change(api, 1, "copy", "paid", value={"amount": 7})
    await change(api, 0, "job", "paid", value={"amount": 8})
    await api.control("corrections", {"source": "copy"})
    await api.rests("succeeded")
    assert amounts() == [8, 7, 0.25, 1.25]


async def test_a_planner_is_taught_to_check_a_list_against_its_printed_total(api, outside):
    fields = [{"name": "payments", "type": "list", "fields": [{"name": "amount", "type": "number"}]}]
    fields = [fields[0] | {"adds_up": {"amount": "total"}}, {"name": "total", "type": "number"}]
    plan = {"steps": [LIST | {"strategy": "call", "fields": fields, "expected_output": "", "success_criteria": []}]}
    read = {"payments": [{"amount": 0.25}], "total": 2}
    outside.script = lambda asked: (
        plan if "steps" in asked.wants else {n: read[n] for n in asked.wants & {*read}} or None
    )
    await api.finish(await list_job(api, statement(1, 2), plan=None, deliverable="A list", success_criteria=["Whole"]))
    planning = next(asked for asked in outside.asked if "steps" in asked.wants)
    assert "`adds_up: " in planning.text and Draft202012Validator(planning.schema).is_valid(plan)
    assert [gap["kind"] for gap in (await api.list("items", step="extract"))[0]["gaps"]] == ["sum"]
