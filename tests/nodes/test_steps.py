"""How steps hang together, on a real run."""

import asyncio
import csv
import io
import json

from support.api import step_of
from support.jobs import EXTRACT, SAVE, job
from support.outside import never


def tool(step_id, name, /, **args):
    return {
        "id": step_id,
        "action": "Use it.",
        "strategy": "tool",
        "tool": name,
        "args": args,
        "on_failure": "continue",
    }


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


async def test_a_healthy_run_pays_for_its_items_and_nothing_else(api, outside):
    run = await api.finish(job(30, EXTRACT, SAVE))
    assert table(await api.artifact("notes.csv")) == [{"key": f"n{n}", "about": f"answer {n}"} for n in range(30)]
    assert len(outside.asked) == run["usage"]["calls"] == len(await api.list("calls", step="extract")) == 30
    assert run["result"]["rows"] == 30
    assert {"plan", "execute", "reflect", "finish"} <= {
        node for each in await api.list("history") for node in each["next"]
    }


async def test_checkpoints_do_not_grow_with_the_items(api):
    sizes = []
    for count in (3, 300):
        await api.finish(job(count, EXTRACT, SAVE, thread_id=f"of-{count}"))
        history = await api.list("history", f"of-{count}")
        sizes.append((len(history), len(json.dumps(history[0]["values"]))))
    assert sizes[0][0] == sizes[1][0]
    assert sizes[1][1] - sizes[0][1] < 50


async def test_the_shared_part_of_a_prompt_comes_first_and_is_short(api, outside):
    await api.finish(job(2))
    first, second = (asked.body["messages"] for asked in outside.asked)
    assert first[0] == second[0]
    assert len(outside.asked[0].text) / 4 < 150


async def test_an_item_follows_as_soon_as_its_source_has_succeeded(api, outside):
    outside.script = lambda asked: never() if asked.number == 0 else None
    await api.start(job(5, EXTRACT, {"id": "next", "action": "Go on from {{ input.id }}.", "for_each": "extract"}))
    run = await api.until(lambda run: step_of(run, "next")["succeeded"] == 4)
    assert step_of(run, "extract")["running"] == 1
    assert any("Go on from n3." in asked.text and "answer 3" in asked.text for asked in outside.asked)


async def test_independent_steps_share_one_window(api, outside):
    gate = asyncio.Event()

    async def held(_):
        await gate.wait()

    outside.script = held
    await api.start(job(10, EXTRACT, EXTRACT | {"id": "other", "action": "Weigh it."}, concurrency=4))
    await outside.until(lambda: len(outside.asked) == 4)
    assert sum(step["running"] for step in (await api.run())["steps"]) == 4
    assert sum("Weigh it." in asked.text for asked in outside.asked) == 2
    gate.set()
    await api.rests("succeeded")


async def test_where_skips_and_a_failed_item_keeps_its_row(api, outside):
    outside.script = lambda asked: "no JSON here" if asked.number == 2 else None
    save = SAVE | {"args": SAVE["args"] | {"include": ["text"]}}
    run = await api.finish(job(4, EXTRACT | {"where": "key != 'n1'"}, save), "partial")
    rows = table(await api.artifact("notes.csv"))
    assert [(row["key"], row["about"], bool(row["error"])) for row in rows] == [
        ("n0", "answer 0", False),
        ("n2", "", True),
        ("n3", "answer 3", False),
    ]
    assert rows[1]["text"] == "Delivery note #2#."
    assert (step_of(run, "extract")["skipped"], len(outside.asked)) == (1, 5)


async def test_a_failed_check_or_judge_goes_back_with_the_reason(api, outside):
    def script(asked):
        if "passed" in asked.wants:
            return {"reason": "It names no goods.", "passed": "flour" in asked.text}
        if "names no goods" in asked.text:
            return {"about": "flour"}
        return {"about": "things" if "length > 2" in asked.text else "x"}

    outside.script = script
    await api.finish(job(1, EXTRACT | {"checks": ["output.about | length > 2"], "judge": True}))
    (item,) = await api.list("items")
    assert (item["output"], item["attempts"], item["error"]) == ({"about": "flour"}, 3, None)


async def test_a_step_fans_out_over_a_list_that_an_earlier_one_found(api, outside):
    find = {"id": "find", "action": "List them.", "fields": [{"name": "names", "type": "list"}]}
    kind = {"name": "kind", "choices": "{{ steps.find.names }}"}
    study = {"id": "study", "action": "Study {{ item }}.", "for_each": "steps.find.names", "fields": [kind]}
    outside.script = lambda asked: {"names": ["Ash", "Elm"]} if "names" in asked.wants else {"kind": "elm"}
    await api.finish(job(0, find, study))
    assert await api.outputs("study") == {"1": {"kind": "Elm"}, "2": {"kind": "Elm"}}
    assert sum("Study Ash." in asked.text for asked in outside.asked) == 1


async def test_a_for_each_that_gives_no_list_fails_with_the_cause(api):
    steps = [{"id": "find", "action": "Say."}, EXTRACT | {"for_each": "steps.find.text"}]
    await api.finish(job(0, *steps), "partial")
    assert (await api.list("items", status="failed"))[0]["error"]["code"] == "not_a_list"


async def test_context_says_what_a_step_sees_of_earlier_ones(launch, outside):
    api = await launch(context_tokens=16_000)
    ends = [
        {"id": mode, "action": f"Mode {mode}.", "depends_on": "extract", "context": mode} for mode in ("none", "full")
    ]
    await api.finish(job(600, EXTRACT, *ends, {"id": "default", "action": "Mode default.", "depends_on": "extract"}))
    seen = {
        mode: next(a.text for a in outside.asked if f"Mode {mode}." in a.text) for mode in ("none", "full", "default")
    }
    assert "answer 0" not in seen["none"]
    assert "answer 599" in seen["full"]
    assert "600 succeeded" in seen["default"] and "answer 0" in seen["default"] and "answer 599" not in seen["default"]


async def test_a_schema_that_is_no_object_is_asked_for_inside_one(api, outside):
    outside.script = lambda _: {"value": [1, 2]}
    run = await api.finish(
        job(0, {"id": "s", "action": "Count.", "schema": {"type": "array", "items": {"type": "integer"}}})
    )
    assert run["result"] == [1, 2]


async def test_one_bad_document_fails_its_own_item_without_a_call(api, outside):
    files = [
        await api.upload(name, content)
        for name, content in (("a/1.txt", b"Note #1#"), ("2.pdf", b"junk"), ("3.txt", b" "))
    ]
    await api.finish(job(0, EXTRACT | {"on_failure": "reflect"}, SAVE, inputs={"notes": {"files": files}}), "partial")
    assert await api.outputs("extract") == {"a/1.txt": {"about": "answer 1"}}
    assert [item["error"]["code"] for item in await api.list("items", status="failed")] == ["corrupt", "empty"]
    assert len(outside.asked) == 1


async def test_query_joins_a_step_to_its_rows_and_python_sees_tables(api):
    rows = await api.upload("sold.csv", b"Sold in May\n\ncode;price\n007;1,50\n008;2,25\n")
    sql = "select code, price * 2 as twice, about from extract join notes using (key) order by code"
    steps = [EXTRACT, tool("q", "query", sql=sql), tool("p", "python", code="sum(r['twice'] for r in q)", tables=["q"])]
    run = await api.finish(
        job(0, *steps, tool("t", "write_table", source="q", name="q.md"), inputs={"notes": {"rows": rows}})
    )
    assert (await api.outputs("q"))["q"]["rows"][0] == {"code": "007", "twice": 3.0, "about": "fine"}
    assert (await api.outputs("p"))["p"]["result"] == 7.5
    assert "| 2 | 008 | 4.5 | fine |" in await api.artifact("q.md")
    assert step_of(run, "q")["depends_on"] == ["extract"]


async def test_read_and_find_reach_inputs_and_artifacts(api):
    steps = [
        tool("write", "write_file", name="memo.txt", content="A delivery   memo."),
        tool("find", "find", text="DELIVERY memo") | {"depends_on": "write"},
        tool("read", "read", source="notes", key="n1", offset=2, length=5),
    ]
    await api.finish(job(2, *steps))
    assert [match["source"] for match in (await api.outputs("find"))["find"]["matches"]] == ["memo.txt"]
    assert (await api.outputs("read"))["read"] == {"text": 'id":"', "next_offset": 7}


async def test_a_deleted_artifact_can_be_brought_back(api):
    write = tool("write", "write_file", name="a.txt", content="first")
    delete = tool("delete", "delete_file", name="a.txt") | {"depends_on": "write"}
    assert (await api.finish(job(0, write, delete, thread_id="gone")))["artifacts"] == []
    await api.finish(
        job(0, write, delete, tool("undo", "write_file", name="a.txt", restore=1) | {"depends_on": "delete"})
    )
    assert await api.artifact("a.txt") == "first"


async def test_two_writers_of_one_artifact_get_a_conflict(api):
    await api.finish(job(0, *(tool(name, "write_file", name="a.txt", content=name) for name in ("x", "y"))), "partial")
    (loser,) = await api.list("items", status="failed")
    assert loser["error"]["code"] == "conflict"
    assert {await api.artifact("a.txt"), loser["step"]} == {"x", "y"}


async def test_an_artifact_cannot_be_named_outside_its_folder(api):
    await api.finish(job(0, tool("write", "write_file", name="a/../../b.txt", content="x")), "partial")
    assert (await api.list("items"))[0]["error"]["code"] == "bad_name"


async def test_a_step_has_a_time_limit(api, outside):
    outside.script = never
    await api.finish(job(1, EXTRACT | {"timeout_seconds": 0.2, "max_attempts": 1}), "partial")
    assert (await api.list("items"))[0]["error"]["code"] == "timeout"


async def test_an_empty_input_gives_an_empty_table(api):
    await api.finish(job(0, EXTRACT, SAVE))
    assert (await api.artifact("notes.csv")).split() == ["key,about"]


async def test_a_file_that_is_skipped_by_its_name_is_never_read(api):
    files = [await api.upload(name, content) for name, content in (("a.txt", b"Note #1#"), ("b.pdf", b"junk"))]
    run = await api.finish(
        job(0, EXTRACT | {"where": "item.name.endswith('.txt')"}, inputs={"notes": {"files": files}})
    )
    assert (run["steps"][0]["succeeded"], run["steps"][0]["skipped"]) == (1, 1)


async def test_a_step_that_asks_about_every_item_is_stopped_early(api, outside):
    outside.script = lambda _: "junk"
    run = await api.finish(job(300, EXTRACT | {"on_failure": "ask", "max_attempts": 1}), "paused")
    assert run["reason"]["code"] == "failures" and len(outside.asked) < 40


async def test_twenty_failures_at_the_very_end_do_not_pause_the_run(api, outside):
    outside.script = lambda asked: None if asked.number < 2 else "junk"
    await api.finish(job(22, EXTRACT | {"max_attempts": 1}, concurrency=1), "partial")
