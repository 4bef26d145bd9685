"""What tables, queries and later steps get from a source."""

import pytest

from support.jobs import EXTRACT, SAVE, job

FOLLOW = EXTRACT | {"id": "follow", "for_each": "extract"}


def query(sql, **more):
    return {"id": "ask", "action": "Query.", "strategy": "tool", "tool": "query", "args": {"sql": sql}} | more


def save(source):
    return SAVE | {"args": {"source": source, "name": "notes.csv"}}


async def table(api):
    return (await api.artifact("notes.csv")).splitlines()


async def test_an_item_that_failed_earlier_in_a_chain_keeps_its_row(api, outside):
    outside.script = lambda asked: "junk" if asked.number in (1, 3) else None
    await api.finish(job(4, EXTRACT, FOLLOW, save("follow")), "partial")
    header, *rows = await table(api)
    assert header == "key,about,error"
    assert [(row[:2], row.endswith(",")) for row in rows] == [("n0", True), ("n1", False), ("n2", True), ("n3", False)]


async def test_rows_that_bring_a_key_are_saved_under_it(api):
    await api.finish(job(2, EXTRACT, query("select key, about from extract order by key desc"), save("ask")))
    assert await table(api) == ["key,about", "n1,answer 1", "n0,answer 0"]


async def test_a_table_of_files_has_their_text(api):
    await api.finish(job(0, save("notes"), inputs={"notes": {"files": [await api.upload("a.txt", b"Oak.")]}}))
    assert await table(api) == ["key,name,text", "a.txt,a.txt,Oak."]


@pytest.mark.parametrize("count", [0, 2], ids=["no rows", "only nulls"])
async def test_a_query_knows_the_columns_and_types_of_a_step_without_values(api, outside, count):
    outside.script = lambda _: {"price": None, "due": None}
    priced = EXTRACT | {"fields": [{"name": "price", "type": "number"}, {"name": "due", "type": "date"}]}
    run = await api.finish(
        job(count, priced, query("select sum(price) total, max(year(due)) y, count(key) n from extract"))
    )
    assert run["result"] == {"rows": [{"total": None, "y": None, "n": count}]}


async def test_a_step_whose_tool_reads_all_of_its_source_waits_for_all_of_it(api):
    await api.finish(job(20, EXTRACT, query("select count(*) n from extract", for_each="extract"), concurrency=2))
    assert list((await api.outputs("ask")).values()) == [{"rows": [{"n": 20}]}] * 20


async def test_a_computed_list_may_repeat_an_id(api):
    await api.finish(job(2, query("select 7 id, key as note from notes"), FOLLOW | {"for_each": "steps.ask.rows"}))
    assert list(await api.outputs("follow")) == ["1", "2"]


async def test_a_template_may_give_each_item_its_own_source(api):
    each = SAVE | {"for_each": "notes", "args": {"source": "{{ item.lines }}", "name": "notes.csv"}}
    await api.finish(job(0, each, inputs={"notes": {"items": [{"lines": [{"wood": "oak"}]}]}}))
    assert await table(api) == ["key,wood", "1,oak"]


async def test_choices_take_their_fields_type(api, outside):
    fields = [{"name": "year", "choices": [2025, 2026]}, {"name": "stars", "type": "integer", "choices": ["1", "2"]}]
    await api.finish(job(1, EXTRACT | {"fields": fields}))
    assert await api.outputs("extract") == {"n0": {"year": "2025", "stars": 1}}


async def test_items_with_a_task_of_their_own_share_a_batch_and_a_bad_one_fails_alone(api, outside):
    outside.script = lambda _: {"answers": [{"item": n, "answer": {"about": f"answer {n}"}} for n in (1, 2)]}
    items = [{"wood": "oak"}, {"stone": "slate"}, {"wood": "ash"}]
    step = EXTRACT | {"action": "Describe {{ item.wood }}.", "batch": 5}
    await api.finish(job(0, step, inputs={"notes": {"items": items}}), "partial")
    (asked,) = outside.asked
    assert asked.text.count("Task: Describe ‹item.wood›.") == 1
    assert "For item 1:\n‹item.wood› = oak" in asked.text and "For item 2:\n‹item.wood› = ash" in asked.text
    assert await api.outputs("extract") == {"1": {"about": "answer 1"}, "3": {"about": "answer 2"}}
