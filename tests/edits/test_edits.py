"""A job is edited in place: it keeps its name, its cells and its corrections, and pays only for the change."""

import asyncio

from perdure.core.control import edit_requests
from perdure.core.control.edit_requests import EditRequest
from perdure.core.runs.snapshot import load_snapshot
from perdure.core.store import items, runs
from support.acting import replans, statuses, the_question
from support.api import step_of
from support.jobs import EXTRACT, SAVE, SIZED, TAG, granted, job, post
from support.outside import Reply, call_tool, fitting, never, note
from support.site import sql

MINE = {"about": "mine"}
ANSWERS = {f"n{n}": f"answer {n}" for n in range(4)}


def refusing(number):
    return lambda asked: Reply("", "content_filter") if asked.number == number else None


async def test_a_column_is_added_while_others_correct_and_where_it_fails_only_its_cell_is_missing(api, outside, thread):
    await api.finish(job(4, EXTRACT, TAG, SAVE))
    await thread.patch("n1", "tag", cells={"tag": "my tag"})
    await api.rests("succeeded")
    tags, go = await thread.column("tag", "tag"), asyncio.Event()

    async def later(asked):
        await go.wait()
        return refusing(1)(asked)

    outside.script = later
    await api.control("edit", {"plan": {"steps": [SIZED, TAG, SAVE]}})
    await outside.until(lambda: len(outside.asked) == 12)
    await thread.patch("n2", cells=MINE, comment="By phone.", quote="Delivery note")
    assert await thread.column("about") == ANSWERS | {"n2": "mine"}
    go.set()
    run = await api.rests("partial")

    table = await thread.table()
    assert {key: row["size"] for key, row in table.items()} == {"n0": "1", "n1": "", "n2": "1", "n3": "1"}
    assert {key: row["about"] for key, row in table.items()} == ANSWERS | {"n2": "mine"} and table["n1"]["error"]
    assert await thread.column("tag", "tag") == tags and (await thread.table("tag"))["n1"]["error"]
    assert "n1,answer 1," in await api.artifact("notes.csv")
    assert [asked.wants for asked in outside.asked[8:] if "tag" not in asked.wants] == [{"size"}] * 4
    assert (run["revision"], run["set_aside"], run["total_usage"]["calls"]) == (2, [], 8 + run["usage"]["calls"])

    outside.script, before = lambda asked: fitting(asked.schema, "later"), len(outside.asked)
    await api.control("retry")
    await api.rests("succeeded")
    assert [asked.wants for asked in outside.asked[before:]] == [{"size"}, {"tag"}]  # which now sees a size too
    assert (await thread.table())["n1"] == {"about": "answer 1", "size": "1"}
    (tagged,) = await api.list("items", step="tag", key="n1")
    assert (tagged["output"]["tag"], tagged["cells"]["tag"]["claimed"]) == ("my tag", "later")
    history = await api.list("cells/history", step="extract", key="n2", field="about")
    assert [(each["value"], each["by"], each["comment"], each["quote"]) for each in history] == [
        ("answer 2", None, None, None),
        ("mine", "local", "By phone.", "Delivery note"),
    ]
    invented = {"step": "extract", "key": "n2", "cells": MINE, "quote": "Not in there"}
    assert (await api.http.patch("/v1/runs/job/items", json=invented)).json()["code"] == "no_such_quote"


async def test_a_cancelled_replan_leaves_every_row_and_going_back_is_free(api, outside, thread):
    await api.finish(job(4, EXTRACT, SAVE))
    outside.script = lambda asked: replans(SIZED)(asked) or never()
    await api.control("replan", {"instruction": "Add the size."})
    await outside.until(lambda: len(outside.asked) == 9)
    await api.control("cancel")
    assert await thread.column("about") == ANSWERS
    run, asked = await thread.edit(back_to=1)
    assert (run["revision"], asked, await thread.table()) == (3, [], await thread.table(revision=1))
    revisions = await api.list("revisions")
    assert [(each["cause"], each["status"], each["usage"]["calls"]) for each in revisions] == [
        ("start", "succeeded", 4),
        ("replan", "cancelled", 1),
        ("take_back", "succeeded", 0),
    ]
    assert revisions[1]["changes"] == ["Asked: Add the size.", "Added the column 'size' to 'extract'."]
    assert await thread.refusal(was_revision=2, goal="Late.") == (409, "changed")


async def test_a_replan_does_not_pay_again_for_rows_that_were_about_to_take_their_answers(api, outside, thread):
    await api.finish(job(4, EXTRACT, SAVE))
    outside.script = never
    await api.control("edit", {"plan": {"steps": [EXTRACT | {"action": "Guess."}, SAVE]}})
    await outside.until(lambda: len(outside.asked) == 8)
    await api.control("cancel")
    outside.script = replans(EXTRACT | {"max_attempts": 5})

    await api.control("replan", {"instruction": "Go back to the first wording."})
    await api.rests("succeeded")

    assert await thread.column("about") == ANSWERS
    assert not [asked for asked in outside.asked[8:] if "about" in asked.wants and EXTRACT["action"] in asked.text]


async def test_rows_keep_their_places_and_an_edit_touches_no_other_item(api, outside, thread, database):
    await api.finish(job(4, EXTRACT, TAG, SAVE))
    for key in ("n1", "n2"):
        await thread.patch(key, cells=MINE)
        await api.rests("succeeded")
    untouched = "SELECT xmin::text FROM items WHERE key = 'n0'"
    written, changed = sql(database, untouched), note(2) | {"text": "Delivery note #22#."}
    outside.script = refusing(22)
    run, asked = await thread.edit(inputs={"notes": {"items": [note(9), note(0), changed, note(3)]}}, status="partial")
    assert run["changes"] == {"notes": {"new": 1, "changed": 1, "gone": 1}} and sql(database, untouched) == written
    assert sorted(each.number for each in asked) == [9, 9, 22]
    assert list((await thread.column("about")).items()) == [
        ("n0", "answer 0"),
        ("n2", ""),
        ("n3", "answer 3"),
        ("n9", "answer 9"),
    ]
    (stale,) = await api.list("items", step="extract", key="n2")
    assert stale["cells"] == {"about": {"state": "unproven", "claimed": "mine"}}
    assert sorted(each["key"] for each in run["set_aside"]) == ["n1", "n2"]

    run, asked = await thread.edit(add={"notes": {"items": [note(1), note(2)]}}, remove={"notes": ["n3"]})
    assert (asked, run["set_aside"]) == ([], [])
    assert list((await thread.column("about")).items()) == [
        ("n0", "answer 0"),
        ("n1", "mine"),
        ("n2", "mine"),
        ("n9", "answer 9"),
    ]
    assert await thread.column("text", revision=1, include="text") == {f"n{n}": note(n)["text"] for n in range(3)}
    assert list(await thread.table(revision=2)) == ["n0", "n2", "n9"]
    counted = await api.control("query", {"sql": "SELECT list(key ORDER BY key) AS keys FROM notes", "revision": 2})
    assert counted["rows"] == [{"keys": ["n0", "n2", "n9"]}]
    assert (await api.ok("GET", "/v1/runs/job/diff", params={"revision": 1}))["differences"] == [
        f"Only revision 3 has a result for 1 of the rows of '{step}'." for step in ("extract", "tag")
    ]
    assert not sql(database, "SELECT 1 FROM calls WHERE key = 'n3'")


async def test_a_trial_holds_back_later_steps_and_other_edits_and_rejecting_it_keeps_corrections(api, outside, thread):
    await api.finish(job(4, EXTRACT, SAVE))
    saved = await api.artifact("notes.csv")
    run, asked = await thread.edit(SIZED, SAVE, pilot=2, add={"notes": {"items": [note(7)]}}, status="waiting")
    trial = await the_question(api, "pilot")
    assert (len(asked), run["on_trial"], await api.artifact("notes.csv")) == (2, True, saved)
    assert (
        trial["request"]["forecast"]["items"] == 3 and trial["request"]["forecast"]["later_steps"][0]["step"] == "save"
    )
    assert await thread.refusal(goal="Another.") == (409, "on_trial")
    await thread.patch("n3", cells=MINE)
    await api.decide(trial, "reject")
    run = await api.until(lambda run: run["status"] == "succeeded")
    assert await thread.table() == {key: {"about": about} for key, about in (ANSWERS | {"n3": "mine"}).items()}
    assert (run["revision"], len(outside.asked)) == (3, 6) and "mine" in await api.artifact("notes.csv")

    await thread.edit(SIZED, SAVE, pilot=3, status="waiting")
    await api.decide(
        await the_question(api, "pilot"), "edit", args=SIZED
    )  # which changes nothing, and approves nothing
    await api.until(lambda run: run["status"] == "waiting")
    await api.decide(await the_question(api, "pilot"), "approve")
    await api.rests("succeeded")
    assert len(outside.asked) == 8 and set((await thread.column("size")).values()) == {"1"}
    await thread.edit(back_to=1)
    assert (await api.list("revisions"))[-1]["cause"] == "take_back"


async def test_a_dry_run_says_what_would_be_asked_kept_and_set_aside_and_changes_nothing(api, outside, thread):
    await api.finish(job(4, SIZED, SAVE))
    await thread.patch("n1", cells={"size": 5})
    run = await api.rests("succeeded")
    more = await api.control("edit", {"add": {"notes": {"items": [note(7), note(8)]}}, "dry_run": True})
    assert (more["asked"], more["kept"], more["changes"]) == (2, 4, ["notes: 2 new, 0 changed, 0 gone."])
    assert more["tokens"] == round((run["usage"]["input_tokens"] + run["usage"]["output_tokens"]) / 2)
    narrow = await api.control("edit", {"plan": {"steps": [EXTRACT, SAVE]}, "dry_run": True})
    assert (narrow["asked"], narrow["cost_usd"], [each["field"] for each in narrow["set_aside"]]) == (0, 0, ["size"])
    assert await api.run() == run


async def test_a_planners_job_keeps_its_rules_and_hints_through_a_new_column_and_follows_a_new_goal(
    api, outside, thread
):
    brief = {
        "deliverable": "A table.",
        "success_criteria": [],
        "constraints": ["In French."],
        "clear": True,
        "question": "",
    }

    def planning(asked):
        if "clear" in asked.wants:
            return brief
        return {"steps": [EXTRACT, SAVE]} if "steps" in asked.wants else refusing(1)(asked)

    outside.script = planning
    await api.finish(job(2, plan=None), "partial")
    outside.script = None
    await api.control("retry", {"hint": "It is harmless."})
    await api.rests("succeeded")
    _, asked = await thread.edit(SIZED, SAVE)
    assert [each.wants for each in asked] == [{"size"}] * 2 and all("In French." in each.text for each in asked)
    assert ["It is harmless." in each.text for each in sorted(asked, key=lambda each: each.number)] == [False, True]

    outside.script = lambda asked: brief if "clear" in asked.wants else replans(TAG)(asked)
    run, asked = await thread.edit(goal="Tabulate and tag the notes.")
    assert "Goal: Tabulate and tag the notes." in asked[1].text and step_of(run, "tag")["succeeded"] == 2
    assert [each.wants for each in asked[2:]] == [{"tag"}] * 2 and await thread.column("size") == {"n0": "1", "n1": "1"}


async def test_a_correction_does_not_pass_to_another_row_under_the_same_id(api, thread):
    await api.finish(job(2))
    await thread.patch("n1", cells=MINE)
    run, _ = await thread.edit(inputs={"notes": {"items": [{"id": f"n{n}", "body": f"#{n + 50}#"} for n in range(2)]}})
    assert await thread.column("about") == {"n0": "answer 50", "n1": "answer 51"} and len(run["set_aside"]) == 1


async def test_a_value_that_is_corrected_and_then_reverted_is_asked_about_and_sent_under_a_new_key(
    api, outside, thread
):
    await api.finish(job(1, EXTRACT, post(outside), tools=granted()))
    for edit in ({"cells": MINE}, {"revert": ["about"]}):
        await thread.patch("n0", **edit)
        await api.decide(await the_question(api, "tool"), "approve")
        await api.rests("succeeded")
    await thread.edit(EXTRACT, post(outside, action="Report it again."))
    assert [action.body["about"] for action in outside.actions] == ["answer 0", "mine", "answer 0"]
    assert len({action.key for action in outside.actions}) == 3


async def test_what_an_agent_has_read_is_read_again_only_by_a_refresh(api, outside, thread):
    agent = {"id": "look", "action": "Look.", "strategy": "react", "tools": ["http_request"]}
    save = SAVE | {"args": {"source": "look", "name": "a.csv"}}
    get = call_tool("http_request", method="GET", url=f"{outside.url}/page")
    outside.script = lambda asked: (
        get if asked.tools and '"ok"' not in asked.text else call_tool("finish", text="Seen.")
    )
    await api.finish(job(0, agent, save, tools=granted()))
    renamed = save | {"args": {"source": "look", "name": "b.csv"}}
    run, asked = await thread.edit(agent, renamed)
    assert ([each["name"] for each in run["artifacts"]], asked, len(outside.received)) == (["b.csv"], [], 1)
    _, asked = await thread.edit(agent | {"checks": ["true"]}, renamed)
    assert (asked, len(outside.received)) == ([], 1)
    _, asked = await thread.edit(refresh=True)
    assert (asked, len(outside.received)) == ([], 2)


async def test_a_row_of_a_file_that_is_edited_and_moved_is_known_by_its_id_or_else_asked_about(api, outside, thread):
    async def rows(header, *lines):
        return {"notes": {"rows": await api.upload("rows.csv", "\n".join([header, *lines]).encode())}}

    def remind(column):
        args = {"method": "POST", "url": outside.url, "json": [f"{{{{ item.{column} }}}}", "{{ item.amount }}"]}
        return post(outside, for_each="notes", args=args)

    await api.finish(job(0, remind("id"), inputs=await rows("id,amount", "1,100", "2,200"), tools=granted()))
    await thread.edit(inputs=await rows("id,amount", "9,5", "1,100", "2,210"), status="waiting")
    asked = await the_question(api, "tool")
    assert (asked["key"], asked["request"]["already_done"]["args"]["json"]) == ("3", [2, 200])
    assert sorted(action.body for action in outside.actions) == [[1, 100], [2, 200], [9, 5]]

    outside.received.clear()
    nameless = job(0, remind("who"), inputs=await rows("who,amount", "a,1", "b,2"), tools=granted(), thread_id="plain")
    await api.finish(nameless)
    await api.control("edit", {"inputs": await rows("who,amount", "c,3", "a,1", "b,2")}, "plain")
    await api.rests("succeeded", "plain")
    await api.control("edit", {"inputs": await rows("who,amount", "b,20", "c,3", "a,1")}, "plain")
    assert (await the_question(api, "tool", "plain"))["request"]["args"]["json"] == ["b", 20]
    assert sorted(action.body for action in outside.actions) == [["a", 1], ["b", 2], ["c", 3]]


async def test_a_step_starts_over_only_if_what_an_earlier_one_gives_all_its_items_has_changed(
    api, outside, thread, database
):
    topic = {"id": "topic", "action": "Name a topic.", "fields": [{"name": "name"}]}
    about = EXTRACT | {"action": "Say how it bears on {{ steps.topic.name }}."}
    await api.finish(job(2, topic, about))
    rounds = "SELECT round FROM items WHERE step = 'extract'"
    before = sql(database, rounds)
    await thread.edit(refresh=True)
    assert sql(database, rounds) == before
    await thread.patch("topic", "topic", cells={"name": "grain"})
    await api.rests("succeeded")
    assert ["grain" in asked.text for asked in outside.asked[-2:]] == [True, True]


async def test_a_fork_and_its_parent_tell_each_other_of_corrections_and_can_take_them_over(api, thread):
    await api.finish(job(2, EXTRACT, SAVE))
    await api.control("fork", {"thread_id": "copy"})
    await api.rests("succeeded", "copy")
    await thread.patch("n1", thread="copy", cells=MINE)
    run = await api.run()
    assert (run["forks"], [notice["code"] for notice in run["notices"]]) == (["copy"], ["corrected_elsewhere"])
    await api.control("corrections", {"source": "copy"})
    assert (await api.rests("succeeded"))["notices"] == [] and "n1,mine" in await api.artifact("notes.csv")


async def test_a_burst_of_corrections_rewrites_the_file_once(launch):
    api = await launch(poll_seconds=0.5)
    await api.finish(job(5, EXTRACT, SAVE))
    for number in range(5):
        await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": f"n{number}", "cells": MINE})
    run = await api.rests("succeeded")
    assert run["artifacts"][0]["version"] == 2 and (await api.artifact("notes.csv")).count("mine") == 5


async def test_a_worker_that_has_not_heard_of_an_edit_finds_none_of_the_items_that_it_started_over(api):
    await api.finish(job(2))
    db = api.services.db
    async with db.connection() as conn, conn.transaction(force_rollback=True):
        run = await runs.find(conn, "default", "job", lock=True)
        as_seen = (await load_snapshot(conn, run.id)).steps["extract"]
        await edit_requests.edit(conn, api.services, run, "ann", EditRequest(plan={"steps": [SIZED]}))
        now = (await load_snapshot(conn, run.id)).steps["extract"]
        found = [await items.ready(conn, run.id, step, "notes", None, 0, 9, [], 9) for step in (as_seen, now)]
    assert list(map(len, found)) == [0, 2]


async def test_a_stored_plan_keeps_braces_that_are_no_template(api, outside, thread, database):
    await api.finish(job(1, EXTRACT | {"expected_output": "Dear NAME"}))
    for table, column in (("runs", "plan"), ("runs", "job"), ("steps", "spec")):  # as release 0012 took them
        sql(database, f"UPDATE {table} SET {column} = replace({column}::text, 'NAME', '{{{{ name }}}}')::json")
    _, (asked,) = await thread.edit(add={"notes": {"items": [note(7)]}})
    assert "Dear {{ name }}" in asked.text
    _, asked = await thread.edit(EXTRACT | {"expected_output": "To {% raw %}{{ name }}{% endraw %}"})
    assert "To {{ name }}" in asked[0].text


async def test_a_revision_that_was_only_saving_a_correction_has_not_been_cancelled(launch, outside):
    api = await launch(poll_seconds=5)  # so that the file waits for more corrections
    await api.finish(job(2, EXTRACT, SAVE))
    corrected = await api.ok("PATCH", "/v1/runs/job/items", {"step": "extract", "key": "n0", "cells": MINE})
    assert corrected["status"] == "queued"
    await api.control("edit", {"plan": {"steps": [SIZED, SAVE]}})
    assert (await api.list("revisions"))[0]["status"] == "succeeded"


async def test_rows_that_have_acted_are_asked_about_when_they_come_from_another_input(api, outside, thread):
    args = {"method": "POST", "url": outside.url, "json": ["{{ item.who }}"]}
    sheet = {"sheet": {"rows": await api.upload("rows.csv", b"who,amount\na,1\n")}}
    await api.finish(job(0, post(outside, for_each="sheet", args=args), inputs=sheet, tools=granted()))
    people = {"people": {"items": [{"who": "a"}, {"who": "b"}], "key": "who"}}
    await thread.edit(post(outside, for_each="people", args=args), inputs=people, status="waiting")
    assert (await the_question(api, "tool"))["key"] == "a"
    assert [action.body for action in outside.actions] == [["a"], ["b"]]


async def test_a_signal_counts_for_a_row_that_returns_unchanged_and_not_for_one_that_has_changed(api, thread):
    async def rows(*lines):
        return {"notes": {"rows": await api.upload("rows.csv", "\n".join(["id,amount", *lines]).encode())}}

    gate = SAVE | {"id": "gate", "for_each": "notes", "tool": "wait", "args": {"signal": "go"}}
    await api.finish(job(0, gate, inputs=await rows("a,1", "b,2", "c,3", "d,4")), "waiting")
    await api.control("signals", {"name": "go"})
    await api.rests("succeeded")
    await thread.edit(inputs=await rows("c,3", "d,4"))
    await thread.edit(inputs=await rows("a,1", "b,20", "d,40", "c,3"), status="waiting")
    assert await statuses(api, "gate") == ["succeeded", "waiting", "succeeded", "waiting"]
