"""Incremental schedules: one thread, of which each night is a revision."""

import itertools
import json

import pytest

from perdure.app.ops.chores import delete_expired, start_schedules
from support.acting import the_question
from support.jobs import EXTRACT, SIZED, post
from support.site import sql
from support.sources import store, ticket_job

GRANTS = {name: {"approval": "never"} for name in ("write_rows", "http_request")}


@pytest.fixture
async def nightly(launch, crm, database):
    """An Api with `schedule(*steps)`, and `night()`, which lets the schedule fire and gives its run at rest."""
    api, years = await launch(retention_days=1, **crm.settings), itertools.count(2001)

    async def schedule(*steps, keep=None, **more):
        whole = ticket_job(*steps, thread_id=None, tools=GRANTS) | more
        body = {"name": "topics", "cron": "0 3 1 1 *", "job": whole, "incremental": True, "keep": keep}
        await api.ok("POST", "/v1/schedules", body)

    async def night(status="succeeded"):
        sql(database, "UPDATE schedules SET next_at = %s", f"{next(years)}-01-01")
        await start_schedules(api.services)
        return await api.rests(status, "topics")

    crm.add_tickets(range(3))
    api.schedule, api.night = schedule, night
    return api


async def nights(api):
    return [run["revision"] for run in (await api.ok("GET", "/v1/schedules/topics/runs"))["data"]]


def stored_rows(database):
    tables = sql(database, "SELECT tablename FROM pg_tables WHERE schemaname = 'perdure'")
    counts = " UNION ALL ".join(f"SELECT '{t['tablename']}' AS name, count(*) FROM {t['tablename']}" for t in tables)
    return {row["name"]: row["count"] for row in sql(database, counts)}


async def test_a_night_pays_for_new_and_changed_rows_repeats_no_action_and_keeps_corrections(nightly, crm, outside):
    await nightly.schedule(
        EXTRACT,
        store(prune=True),
        post(outside, for_each="notes", args={"method": "POST", "url": outside.url + "/{{ key }}"}),
    )
    first = await nightly.night()
    correction = {"step": "extract", "key": "2", "cells": {"about": "refund"}}
    await nightly.ok("PATCH", f"/v1/runs/{first['thread_id']}/items", correction)
    await nightly.rests("succeeded", first["thread_id"])
    crm.add_tickets([3])
    crm.sql("DELETE FROM tickets WHERE id = 0")
    crm.sql("UPDATE tickets SET text = 'Ticket #11#' WHERE id = 1")
    second = await nightly.night()
    assert (second["changes"], second["usage"]["calls"]) == ({"notes": {"new": 1, "changed": 1, "gone": 1}}, 2)
    for _ in range(2):
        run = await nightly.night()
        assert (run["usage"]["calls"], crm.topics()) == (0, {"1": "answer 11", "2": "refund", "3": "answer 3"})
    assert sorted(action.path for action in outside.actions) == ["/0", "/1", "/2", "/3"]
    assert (await nights(nightly), run["total_usage"]["calls"]) == ([4, 3, 2, 1], 5)


async def test_with_keep_what_is_stored_stops_growing_also_beside_a_row_that_always_fails(
    nightly, crm, outside, database
):
    outside.script = lambda asked: "No JSON." if asked.number == 0 else None
    await nightly.schedule(EXTRACT, store(), keep=1)
    sizes = []
    for number in range(4):
        crm.sql(f"UPDATE tickets SET text = 'Ticket #{100 + number}#{', more' * 20}' WHERE id = 1")
        run = await nightly.night("partial")
        sizes.append(stored_rows(database))
    assert run["usage"]["calls"] == 1 and len(await nights(nightly)) == 2
    grown = {name for name, count in sizes[-1].items() if count > sizes[-2][name]}
    assert grown - {"checkpoints", "checkpoint_blobs", "checkpoint_writes"} == {"effects"}  # one a night
    assert sizes[-1]["shared_rows"] == 3


async def test_a_firing_that_finds_last_night_unfinished_is_skipped_with_a_notice(nightly):
    await nightly.schedule(EXTRACT, approve_plan=True)
    await nightly.night("waiting")
    run = await nightly.night("waiting")
    assert [notice["code"] for notice in run["notices"]] == ["schedule_skipped"] and len(await nights(nightly)) == 1
    assert "is still waiting" in (await nightly.ok("GET", "/v1/schedules/topics"))["last_error"]
    assert (await nightly.http.post("/v1/schedules/topics/runs")).status_code == 409
    await nightly.decide((await nightly.pending(run["thread_id"]))[0], "approve")
    await nightly.rests("succeeded", run["thread_id"])
    started = await nightly.ok("POST", "/v1/schedules/topics/runs")
    assert (started["thread_id"], (await nightly.rests("succeeded", "topics"))["revision"]) == ("topics", 2)


async def test_the_thread_outlasts_retention_and_a_schedule_made_anew_goes_on_from_it(nightly, database):
    await nightly.schedule()
    newest = [await nightly.night() for _ in range(2)][-1]["thread_id"]
    sql(database, "UPDATE runs SET ended_at = now() - interval '2 days'")
    await delete_expired(nightly.services)
    assert await nights(nightly) == [2, 1]
    assert (await nightly.http.delete(f"/v1/runs/{newest}")).status_code == 409
    await nightly.ok("DELETE", "/v1/schedules/topics")
    await nightly.schedule(EXTRACT, store())
    assert (await nightly.night())["usage"]["calls"] == 0


async def test_a_nightly_report_goes_out_when_it_differs_and_is_not_repeated_when_it_does_not(nightly, crm, outside):
    count = {"id": "n", "action": "Count.", "strategy": "tool", "tool": "python"}
    args = {"method": "POST", "url": outside.url + "/{{ steps.n.result }}"}
    await nightly.schedule(
        count | {"args": {"code": "len(notes)", "tables": ["notes"]}}, post(outside, for_each=None, args=args)
    )
    await nightly.night()
    await nightly.night()
    crm.add_tickets([3])
    await nightly.night()
    crm.sql("DELETE FROM tickets WHERE id = 0")
    await nightly.night()
    assert [action.path for action in outside.actions] == ["/3", "/4", "/3"]
    assert len({action.key for action in outside.actions}) == 3


async def test_a_signal_opens_neither_a_later_night_nor_the_gate_of_a_row_that_did_not_exist(nightly, crm):
    gate = {"id": "gate", "action": "Wait.", "strategy": "tool", "tool": "wait", "args": {"signal": "closed"}}
    await nightly.schedule(gate, gate | {"id": "row", "for_each": "notes"})
    await nightly.night("waiting")
    await nightly.control("signals", {"name": "closed"}, "topics")
    await nightly.rests("succeeded", "topics")
    crm.add_tickets([3])
    await nightly.night("waiting")
    waiting = await nightly.list("items", "topics", status="waiting")
    assert [(item["step"], item["key"]) for item in waiting] == [("gate", "gate"), ("row", "3")]


async def test_after_a_cancel_nights_are_skipped_until_a_person_edits_and_that_edit_lasts(nightly, crm):
    await nightly.schedule(EXTRACT, approve_plan=True)
    await nightly.night("waiting")
    await nightly.control("cancel", thread="topics")
    assert "was cancelled" in (await nightly.night("cancelled"))["notices"][0]["message"]
    await nightly.control("edit", {"plan": {"steps": [SIZED]}}, "topics")
    await nightly.decide(await the_question(nightly, "plan", "topics"), "approve")
    await nightly.rests("succeeded", "topics")
    crm.add_tickets([3])
    await nightly.night()
    assert (await nightly.outputs("extract", "topics"))["3"] == {"about": "answer 3", "size": 1}


async def test_the_commands_add_start_list_and_delete_a_schedule(nightly, crm, processes, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(ticket_job(thread_id=None)))

    async def command(*arguments):
        return (await processes.command("schedules", *arguments, connections__crm__url=crm.url)).stdout

    assert "@yearly" in await command("add", "topics", "job.json", "--cron", "@yearly", "--incremental", "--keep", 3)
    await nightly.rests("succeeded", (await command("start", "topics")).partition(":")[0])
    assert "notes: 3 new, 0 changed, 0 gone." in await command("runs", "topics")
    await command("delete", "topics")
    assert "no schedules" in await command("list")
