"""A list is complete, or says where it is not."""

import pytest

from support.api import step_of
from support.jobs import SAVE
from support.statements import LIST, PAYMENTS, Lister, list_job, payment, row, statement

TOTALLED = LIST | {"fields": [PAYMENTS | {"adds_up": {"amount": "total"}}, {"name": "total", "type": "number"}]}


@pytest.fixture
async def api(launch):
    return await launch(model="small", models={"small": {"output_tokens": 1500}})


async def items_of(api, *texts, **more):
    await api.finish(await list_job(api, *texts, **more))
    return await api.list("items", step="extract")


@pytest.mark.parametrize("evidence", [False, True])
async def test_long_lists_cost_one_cut_off_reply_and_keep_their_order_and_headings(api, outside, evidence):
    outside.script = model = Lister()
    items = await items_of(api, *[statement(160 + more) for more in range(3)], steps=[LIST | {"evidence": evidence}])
    assert [item["output"]["payments"] for item in items] == [list(map(payment, range(160 + n))) for n in range(3)]
    assert model.cut_off == 1
    assert all("Paid out" in asked.text for asked in outside.asked if "payments" in asked.wants)
    assert not any(item["gaps"] for item in items) and (items[0]["evidence"] is not None) == evidence


@pytest.mark.parametrize("evidence", [False, True])
async def test_missed_rows_are_asked_for_once_and_what_stays_open_is_a_gap_everywhere(api, outside, evidence):
    outside.script = model = Lister(lambda n, times: n == 77 or (not times and (n % 20 == 3 or 95 <= n < 110)))
    text = statement(160)
    (item,) = await items_of(api, text, steps=[LIST | {"evidence": evidence}, SAVE])
    assert item["output"]["payments"] == [payment(n) for n in range(160) if n != 77]
    assert model.times[77] == model.times[3] == 2 and model.times[4] == 1
    (gap,) = item["gaps"]
    assert gap["field"] == "payments" and gap["text"] == text[gap["start"] : gap["end"]] == row(77)
    assert item["cells"]["payments"]["state"] == "unproven"
    if evidence:
        assert [proof["quote"] for proof in item["evidence"]["payments"]] == [row(n) for n in range(160) if n != 77]
    assert step_of(await api.run(), "extract")["gaps"] == 1
    assert [len(await api.list("items", step="extract", gaps=wanted)) for wanted in (True, False)] == [1, 0]
    header, line = (await api.artifact("notes.csv")).splitlines()
    assert header.endswith("gaps") and row(77) in line

    calls = len(outside.asked)
    await api.control("fork", {"thread_id": "copy"})
    await api.rests("succeeded", "copy")
    assert (await api.list("items", "copy", step="extract"))[0]["gaps"] == [gap] and len(outside.asked) == calls


async def test_a_selection_costs_one_call_for_each_document(api, outside):
    outside.script = Lister(lambda n, _: n % 9 != 4)
    items = await items_of(api, statement(160), statement(170))
    assert sum(bool(asked.wants) for asked in outside.asked) == 2
    assert [len(item["output"]["payments"]) for item in items] == [18, 19]
    assert not any(item["gaps"] for item in items)


async def test_entries_that_stop_are_a_cut_off_unless_the_model_wants_no_more(api, outside):
    outside.script = Lister(lambda n, times: n >= 10 and not times)
    (item,) = await items_of(api, statement(40))
    assert item["output"]["payments"] == list(map(payment, range(40)))

    outside.script, calls = Lister(lambda n, _: n >= 10), len(outside.asked)
    outside.script.says_unwanted = True
    await api.finish(await list_job(api, statement(41), thread_id="first-ten"))
    (item,) = await api.list("items", "first-ten")
    assert len(item["output"]["payments"]) == 10 and not item["gaps"] and len(outside.asked) == calls + 2


async def test_a_list_that_does_not_add_up_is_read_once_more_and_keeps_its_rows(api, outside):
    model = Lister()

    def script(asked):
        answer = model(asked)
        if "A fictional" in asked.text and "Total 47.5" in asked.text and "did not add up" not in asked.text:
            answer["payments"][3]["amount"] = 8.25
        return answer

    outside.script = script
    mended, short = await items_of(api, statement(10, 47.5), statement(10, 60), steps=[TOTALLED])
    assert mended["output"]["payments"] == short["output"]["payments"] == list(map(payment, range(10)))
    assert not mended["gaps"] and len(outside.asked) == 4
    assert [(gap["kind"], "12.50 is not accounted for" in gap["text"]) for gap in short["gaps"]] == [("sum", True)]


async def test_adds_up_must_name_two_numbers(api):
    step = LIST | {"fields": [PAYMENTS | {"adds_up": {"reference": "sum"}}]}
    refused = await api.http.post("/v1/runs", json=await list_job(api, "x", steps=[step]))
    assert refused.status_code == 422 and "'reference', which is no number" in refused.text and "'sum'" in refused.text


async def test_a_list_is_a_table_for_files_sql_and_the_table_route(api, outside):
    outside.script = Lister(lambda n, _: n == 4)
    save = SAVE | {"args": {"source": "extract.payments", "name": "lines.csv", "quotes": True}}
    sql = """SELECT key, count(*) AS n, sum(amount) AS paid, (SELECT count(*) FROM "extract.gaps") AS gaps
        FROM extract.payments GROUP BY key ORDER BY key"""
    query = SAVE | {"id": "sums", "tool": "query", "args": {"sql": sql}}
    await items_of(api, statement(3), statement(6), steps=[save, query, LIST])
    sums = [{"key": "a.txt", "n": 3, "paid": 3.75, "gaps": 1}, {"key": "b.txt", "n": 5, "paid": 12.25, "gaps": 1}]
    assert (await api.outputs("sums"))["sums"]["rows"] == sums == (await api.control("query", {"sql": sql}))["rows"]
    saved = await api.artifact("lines.csv")
    header, *lines = saved.splitlines()
    assert header.endswith("key,entry,account,reference,amount,entry_quote,gaps") and len(lines) == 8
    assert lines[1] == f"a.txt,2,A0,P00001,1.25,{row(1)}," and row(4) in lines[3]
    served = await api.http.get("/v1/runs/job/table", params={"step": "extract.payments", "quotes": True})
    assert served.text.splitlines()[1:] == lines
    book = await api.http.get("/v1/runs/job/table", params={"step": "extract.payments", "format": "xlsx"})
    assert book.status_code == 200
    assert (await api.http.get("/v1/runs/job/table", params={"step": "extract.none"})).status_code == 404


async def test_a_step_that_asks_for_every_row_pays_for_no_cut_off_reply(api, outside):
    outside.script = model = Lister()
    (item,) = await items_of(api, statement(160), steps=[LIST | {"action": "List all the rows of the statement."}])
    assert item["output"]["payments"] == list(map(payment, range(160))) and model.cut_off == 0


async def test_rows_that_use_the_same_columns_get_one_second_reading_under_their_header(api, outside):
    model = Lister()

    def script(asked):
        if "You check values" in asked.text:
            return {name: name.startswith("payments") for name in asked.wants}
        answer = model(asked)
        for entry in answer["payments"]:
            del entry["value"]["account"]
        answer["payments"][30]["value"]["amount"] = 1.5
        return answer

    outside.script = script
    step = LIST | {"evidence": True, "fields": [PAYMENTS | {"fields": PAYMENTS["fields"][1:]}]}
    (item,) = await items_of(api, statement(32), steps=[step])
    listed = await api.ok(
        "GET", "/v1/runs/job/entries", params={"step": "extract", "key": "a.txt", "field": "payments"}
    )
    assert [entry["state"] for entry in listed["entries"]] == ["proven"] * 30 + ["inferred", "proven"]
    first, odd = [asked for asked in outside.asked if any(name.startswith("payments") for name in asked.wants)][1:]
    assert first.wants == {"payments #1"} and "Paid out" in first.text and row(30) in odd.text
    assert not item["gaps"]


async def test_entries_far_longer_than_their_rows_cost_one_cut_off_reply(api, outside):
    outside.script = model = Lister(remark="The payee is known, and the amount is as usual. " * 4)
    wide = PAYMENTS | {"fields": [*PAYMENTS["fields"], {"name": "remark"}]}
    (item,) = await items_of(api, statement(160), steps=[LIST | {"action": "List every row.", "fields": [wide]}])
    assert [each["reference"] for each in item["output"]["payments"]] == [payment(n)["reference"] for n in range(160)]
    assert model.cut_off == 1


@pytest.mark.parametrize("given", [(), (3,), (1, 8)])
async def test_where_every_row_is_wanted_few_entries_are_no_selection(api, outside, given):
    outside.script = Lister(lambda n, times: n not in given and not times)
    (item,) = await items_of(api, statement(20), steps=[LIST | {"action": "List every row."}])
    assert item["output"]["payments"] == list(map(payment, range(20))) and not item["gaps"]
