"""Finding, counting, exporting and comparing cells."""

import csv
import io
from datetime import date

import pytest
from python_calamine import CalamineWorkbook

from support.jobs import EXTRACT, SAVE, job
from support.outside import never
from support.readings import careful_reading

ROWS = [
    {"id": "a", "town": "Évora", "text": "Ash Ltd pays 30 on 3 March 2021 for rope and tar. #0#"},
    {"id": "b", "town": "Bergen", "text": 'Elm "Inc" pays 4 on 9 May 2020 for tar. #1#'},
    {"id": "c", "town": "Cork", "text": "Nobody pays. #2#"},
]
FIELDS = [
    {"name": "payer"},
    {"name": "sum", "type": "number"},
    {"name": "due", "type": "date"},
    {"name": "goods", "type": "list", "fields": [{"name": "what"}]},
    {"name": "tags", "type": "list", "evidence": False},
]
STEP = EXTRACT | {"fields": FIELDS, "evidence": True}


def said(value, quote=None):
    return {"value": value, "quote": quote or str(value)}


def goods(*names):
    return [said({"what": name}, name) for name in names]


ANSWERS = [
    {
        "payer": said("Ash Ltd"),
        "sum": said(30),
        "due": said("2021-03-03", "3 March 2021"),
        "goods": goods("rope", "tar"),
    }
    | {"tags": ["x", "y"]},
    {"payer": said('Elm "Inc"'), "sum": said(4), "due": said("2020-05-09", "9 May 2020"), "goods": goods("tar")}
    | {"tags": ["y"]},
    {"payer": said("=Oak()"), "sum": None, "due": None, "goods": None, "tags": None},
]


@pytest.fixture
async def paid(api, outside):
    outside.script = lambda asked: careful_reading(asked) or ANSWERS[asked.number]
    save = SAVE | {"args": {"source": "extract", "name": "notes.xlsx", "review": True}}
    return await api.finish(job(0, STEP, save, inputs={"notes": {"items": ROWS}}))


def sheets(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


async def test_filters_sorts_and_counts(api, paid):
    for query, keys in [
        ({"state": "unproven"}, "c"),
        ({"state": "proven,empty", "field": "sum"}, "abc"),
        ({"state": "proven", "field": "payer"}, "ab"),
        ({"field": "sum", "value": "4.0"}, "b"),
        ({"field": "tags", "value": "y"}, "ab"),
        ({"field": "town", "value": "Cork"}, "c"),
        ({"q": "éVORA"}, "a"),
        ({"q": 'elm "inc'}, "b"),
        ({"q": "payer"}, ""),
        ({"q": ".*"}, ""),
        ({"sort": "sum"}, "bac"),
        ({"sort": "-sum"}, "abc"),
        ({"sort": "-key", "q": "tar"}, "ba"),
        ({"sort": "town", "state": "empty,answered"}, "bca"),
    ]:
        found = await api.list("items", step="extract", limit=1, **query)
        page = await api.ok("GET", "/v1/runs/job/items", params=query | {"step": "extract", "count": True, "limit": 1})
        assert ("".join(item["key"] for item in found), page["total"]) == (keys, len(keys)), query
    assert (await api.list("items", field="sum", value="30"))[0]["input"] == ROWS[0]
    for query, cause in [({"state": "sure"}, "no state"), ({"value": "1"}, "needs the"), ({"sort": "x"}, "no column")]:
        response = await api.http.get("/v1/runs/job/items", params=query | {"step": "extract"})
        assert response.status_code == 422 and cause in response.text
    query = {"step": "extract", "state": "proven,unproven", "count": True, "limit": 1}
    for more in ({}, {"after": "2:extract"}, {"after": "9:extract"}, {"sort": "-payer", "after": "1:extract"}):
        assert (await api.ok("GET", "/v1/runs/job/items", params=query | more))["total"] == 3
    facets = {facet["field"]: facet for facet in await api.list("facets")}
    assert facets["payer"]["states"] == {"proven": 2, "unproven": 1}
    assert facets["tags"]["values"] == [{"value": "y", "count": 2}, {"value": "x", "count": 1}]


async def test_the_review_workbook_can_be_handed_on_and_read_back(api, table, paid):
    await table.patch("b", cells={"sum": 5})
    content = (await api.http.get("/v1/runs/job/artifacts/notes.xlsx")).content
    book = sheets(content)
    header, first, second, third = book["Table"]
    assert list(book) == ["Table", "goods", "Legend"]
    assert header[:5] == ["key", "payer", "payer_quote", "sum", "sum_quote"]
    assert (first[header.index("due")], first[header.index("goods_count")]) == (date(2021, 3, 3), 2)
    assert "sum was corrected by" in second[-1] and "“=Oak()”" in third[-1]
    assert book["goods"] == [["key", "what", "quote"], ["a", "rope", "rope"], ["a", "tar", "tar"], ["b", "tar", "tar"]]
    inputs = {"notes": {"rows": await api.upload("notes.xlsx", content)}}
    total = {"id": "total", "action": "Add.", "strategy": "tool", "tool": "query"}
    total |= {"args": {"sql": "SELECT sum(sum) AS paid, max(due) AS last FROM notes"}}
    run = await api.finish(job(0, total, inputs=inputs, thread_id="back"))
    assert run["result"]["rows"] == [{"paid": 35, "last": "2021-03-03"}]


async def test_a_cancelled_run_gives_its_table_with_its_corrections(api, table, outside):
    outside.script = lambda asked: never() if asked.number == 2 else None
    await api.start(job(3))
    await api.until(lambda run: run["steps"][0]["succeeded"] == 2)
    await api.control("cancel")
    await table.patch("n1", cells={"about": "mine"}, status="cancelled")

    async def export(**query):
        response = await api.http.get("/v1/runs/job/table", params=query)
        return list(csv.reader(io.StringIO(response.raise_for_status().content.decode("utf-8-sig"))))

    assert await export() == [["key", "about"], ["n0", "answer 0"], ["n1", "mine"]]
    assert await export(state="corrected", include="id", keys=False) == [["id", "about"], ["n1", "mine"]]
    assert (await api.http.get("/v1/runs/job/table", params={"format": "pdf"})).status_code == 422


async def test_cells_reach_expressions_sql_and_a_memos_writer(api, table, outside, paid):
    look = {"id": "look", "action": "Check {{ cells.payer.claimed }}.", "for_each": "extract"}
    look |= {"where": "cells.payer.state == 'unproven'", "checks": ["cells.text.state == 'answered'"]}
    count = {"id": "count", "action": "Count.", "strategy": "tool", "tool": "query"}
    count |= {"args": {"sql": "SELECT key, claimed FROM cells WHERE step = 'extract' AND state = 'unproven'"}}
    memo = {"id": "memo", "action": "Sum up.", "strategy": "reduce", "over": "extract"}
    outside.script = None
    _, asked = await table.fork("more", STEP, look, count, memo)
    assert list(await api.outputs("look", "more")) == ["c"] and any("Check =Oak()." in each.text for each in asked)
    assert (await api.outputs("count", "more"))["count"] == {"rows": [{"key": "c", "claimed": "=Oak()"}]}
    (summed,) = [each.text for each in asked if "Sum up" in each.text]
    assert "payer is unproven" in summed and 'due rests on: "3 March 2021"' in summed
    await table.patch("c", "more", cells={"payer": None})
    assert (await api.outputs("count", "more"))["count"] == {"rows": []}


async def test_two_runs_are_compared_cell_by_cell(api, table):
    await api.finish(job(3))
    await table.fork("other", EXTRACT | {"fields": [{"name": "about"}, {"name": "term"}]}, inputs=job(2)["inputs"])
    await table.patch("n1", "other", cells={"about": "mine"})
    diff = await api.ok("GET", "/v1/runs/other/diff", params={"against": "job"})
    assert (diff["compared"], diff["changed"], diff["usage_after"]["calls"]) == (2, 1, 2)
    assert [(each["key"], each["before"], each["after"]) for each in diff["changes"]] == [("n1", "answer 1", "mine")]
    assert diff["differences"] == [
        "Only job has a result for 1 of the rows of 'extract'.",
        "Only other has the column 'term' in 'extract'.",
    ]
