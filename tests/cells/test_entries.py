"""An entry is a row that people can work with."""

import asyncio

import pytest

from support.api import step_of
from support.jobs import SAVE
from support.statements import COLUMNS, LIST, PAYMENTS, Lister, list_job, payment, row, statement

PLACE = {"step": "extract", "key": "a.txt"}
INVENTED = {"account": "A0", "reference": "P99999", "amount": 999.5}


async def listed(api):
    return await api.ok("GET", "/v1/runs/job/entries", params=PLACE | {"field": "payments"})


async def edit(api, *edits, thread="job"):
    await api.ok("PATCH", f"/v1/runs/{thread}/items", PLACE | {"entries": {"payments": list(edits)}})


async def item_of(api):
    await api.rests("succeeded")
    return (await api.list("items", step="extract"))[0]


def inventing(model):
    def script(asked):
        answer = model(asked)
        if "A fictional statement" in asked.text and "payments" in asked.wants and "‹line" not in asked.text:
            answer["payments"].append({"value": INVENTED, "quote": "P99999 Yew Ltd 999.50"})
        return answer

    return script


async def test_a_whole_list_changes_only_the_entries_that_differ_and_accepts_no_invention(api, outside):
    outside.script = inventing(Lister(lambda n, _: n == 7))
    await api.finish(await list_job(api, statement(12), steps=[LIST | {"evidence": True}]))
    before = await listed(api)
    given = [entry["value"] for entry in before["entries"]]
    given[2] = payment(2) | {"amount": 3}
    given.insert(7, payment(7))
    del given[4]
    await api.ok("PATCH", "/v1/runs/job/items", PLACE | {"cells": {"payments": given}})
    item, after = await item_of(api), await listed(api)
    assert item["output"]["payments"] == given[:-1] and not item["gaps"]
    assert item["cells"]["payments"]["state"] == "unproven" and after["entries"][-1] == before["entries"][-1]
    changed = [entry for entry in after["entries"] if entry not in before["entries"]]
    assert [(e["state"], e["quote"], e["claimed"]) for e in changed] == [
        ("corrected", row(2), payment(2)),
        ("corrected", row(7), None),
    ]
    assert [(each["verdict"], each["value"]) for each in after["dropped"]] == [("removed", payment(4))]

    await api.ok("PATCH", "/v1/runs/job/items", PLACE | {"confirm": ["payments"]})
    item = await item_of(api)
    assert item["output"]["payments"] == given and item["evidence"]["payments"][0]["quote"] == row(0)
    await api.ok("PATCH", "/v1/runs/job/items", PLACE | {"revert": ["payments"]})
    assert await listed(api) == before


@pytest.mark.parametrize("evidence", [False, True])
async def test_people_work_side_by_side_and_their_verdicts_follow_their_lines(api, outside, evidence):
    outside.script = Lister(lambda n, _: n in (5, 9))
    step = LIST | {"evidence": evidence}
    await api.finish(await list_job(api, statement(12), steps=[step, SAVE]))
    seen = await listed(api)
    ids, (fifth, ninth) = [entry["id"] for entry in seen["entries"]], [gap["id"] for gap in seen["gaps"]]
    await asyncio.gather(
        edit(api, {"op": "change", "id": ids[1], "value": {"amount": 11}, "was": payment(1)}),
        edit(api, {"op": "remove", "id": ids[2]}, {"op": "confirm", "id": ids[3]}),
        edit(api, {"op": "fill", "id": fifth, "value": payment(5) | {"amount": 55}}),
        edit(api, {"op": "add", "value": INVENTED, "after": ids[0]}),
    )
    for late, words in (
        ({"op": "confirm", "id": ids[1], "was": payment(1)}, "amount is now 11"),
        ({"op": "confirm", "id": ids[2]}, "has removed that entry"),
    ):
        refused = await api.http.patch("/v1/runs/job/items", json=PLACE | {"entries": {"payments": [late]}})
        assert refused.status_code == 409 and words in refused.json()["detail"]
    await item_of(api)
    assert row(9) in await api.artifact("notes.csv")
    await edit(api, {"op": "dismiss", "id": ninth})
    wanted = [payment(0), INVENTED, payment(1) | {"amount": 11}, payment(3), payment(4), payment(5) | {"amount": 55}]
    wanted += map(payment, (6, 7, 8, 10, 11))
    item = await item_of(api)
    assert item["output"]["payments"] == wanted
    assert item["cells"]["payments"]["state"] == ("inferred" if evidence else "corrected")  # no quote has the account
    assert step_of(await api.run(), "extract")["gaps"] == 0 and "gaps" not in await api.artifact("notes.csv")

    # Read again with one more column: line 3 is now missed, and line 5 is found.
    model = Lister(lambda n, _: n in (3, 9))

    def script(asked):
        answer = model(asked)
        for entry in answer["payments"] if isinstance(answer.get("payments"), list) else ():
            entry.get("value", entry).update(note="new")
        return answer

    outside.script = script
    wider = step | {"fields": [PAYMENTS | {"fields": [*COLUMNS, {"name": "note", "evidence": False}]}]}
    await api.control("edit", {"plan": {"steps": [wider, SAVE]}})
    item = await item_of(api)
    unread = (INVENTED["reference"], payment(3)["reference"])
    assert item["output"]["payments"] == [e | {"note": None if e["reference"] in unread else "new"} for e in wanted]
    assert not item["gaps"] and not (await api.run())["set_aside"]
    states = [entry["state"] for entry in (await listed(api))["entries"]]
    assert [states[at] for at in (1, 2, 3, 5)] == ["corrected", "corrected", "confirmed", "corrected"]


async def test_a_sum_is_checked_anew_when_an_entry_or_the_total_is_corrected(api, outside):
    outside.script = Lister()
    step = LIST | {"fields": [PAYMENTS | {"adds_up": {"amount": "total"}}, {"name": "total", "type": "number"}]}
    await api.finish(await list_job(api, statement(4, 10), steps=[step]))

    async def differences():
        return [gap["text"].split(": ")[1].split()[0] for gap in (await item_of(api))["gaps"]]

    assert await differences() == ["3.00"]
    await api.ok("PATCH", "/v1/runs/job/items", PLACE | {"cells": {"total": 7}})
    assert await differences() == [] and (await item_of(api))["cells"]["payments"] == {"state": "answered"}
    first = (await listed(api))["entries"][0]["id"]
    await edit(api, {"op": "change", "id": first, "value": {"amount": 1.25}})
    assert await differences() == ["-1.00"]
    await edit(api, {"op": "dismiss", "id": (await listed(api))["gaps"][0]["id"]})
    assert await differences() == []
    await edit(api, {"op": "change", "id": first, "value": {"amount": 2.25}})
    assert await differences() == ["-2.00"]
    for wrong in ({"op": "change", "id": first, "value": {"sum": 1}}, {"op": "add"}):
        refused = await api.http.patch("/v1/runs/job/items", json=PLACE | {"entries": {"payments": [wrong]}})
        assert refused.status_code == 422
    for id, status in ((first, 409), ("*", 422)):
        taken = {"op": "add", "id": id, "value": INVENTED}
        refused = await api.http.patch("/v1/runs/job/items", json=PLACE | {"entries": {"payments": [taken]}})
        assert refused.status_code == status


async def test_taking_a_forks_corrections_merges_what_each_has_said_or_taken_back_of_single_entries(api, outside):
    def change(at, amount):
        return {"op": "change", "id": ids[at], "value": {"amount": amount}}

    def revert(at):
        return {"op": "revert", "id": ids[at]}

    async def amounts_after_taking():
        await api.control("corrections", {"source": "copy"})
        return [entry["amount"] for entry in (await item_of(api))["output"]["payments"]]

    outside.script = Lister()
    await api.finish(await list_job(api, statement(4)))
    ids = [entry["id"] for entry in (await listed(api))["entries"]]
    await edit(api, change(0, 10), change(1, 11))
    await api.control("fork", {"thread_id": "copy"})
    await api.rests("succeeded", "copy")

    await edit(api, revert(1), change(2, 12), change(3, 13))
    await edit(api, revert(0), change(2, 22), thread="copy")
    assert await amounts_after_taking() == [0.25, 1.25, 22, 13]

    await edit(api, revert(1), revert(2), thread="copy")  # which leaves the fork no word on the list
    assert await amounts_after_taking() == [0.25, 1.25, 2.25, 13]
