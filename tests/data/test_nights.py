"""Incremental schedules: each run is a refreshed fork of the one before."""

import itertools
import json

import pytest

from perdure.app.ops.chores import delete_expired, start_schedules
from support.jobs import EXTRACT, post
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
        return await api.rests(status, (await nights(api))[0])

    crm.add_tickets(range(3))
    api.schedule, api.night = schedule, night
    return api


async def nights(api):
    return [run["thread_id"] for run in (await api.ok("GET", "/v1/schedules/topics/runs"))["data"]]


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
    late = await nightly.http.patch(f"/v1/runs/{first['thread_id']}/items", json=correction)
    assert late.status_code == 409 and second["thread_id"] in late.json()["detail"]
    for old in (first, second):
        run = await nightly.night()
        await nightly.ok("DELETE", f"/v1/runs/{old['thread_id']}")
        assert (run["usage"]["calls"], crm.topics()) == (0, {"1": "answer 11", "2": "refund", "3": "answer 3"})
    assert sorted(action.path for action in outside.actions) == ["/0", "/1", "/2", "/3"]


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
    assert grown - {"checkpoints", "checkpoint_blobs", "checkpoint_writes"} == {
        "effects",
        "deleted_runs",
    }  # one a night
    assert sizes[-1]["shared_rows"] == 4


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
    assert (await nightly.rests("succeeded", started["thread_id"]))["forked_from"] == run["thread_id"]


async def test_the_newest_night_outlasts_retention_and_a_schedule_made_anew_goes_on_from_it(nightly, database):
    await nightly.schedule()
    newest = [await nightly.night() for _ in range(2)][-1]["thread_id"]
    sql(database, "UPDATE runs SET ended_at = now() - interval '2 days'")
    await delete_expired(nightly.services)
    assert await nights(nightly) == [newest]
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
    assert [action.path for action in outside.actions] == ["/3", "/4"]


async def test_the_commands_add_start_list_and_delete_a_schedule(nightly, crm, processes, tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(ticket_job(thread_id=None)))

    async def command(*arguments):
        return (await processes.command("schedules", *arguments, connections__crm__url=crm.url)).stdout

    assert "@yearly" in await command("add", "topics", "job.json", "--cron", "@yearly", "--incremental", "--keep", 3)
    await nightly.rests("succeeded", (await command("start", "topics")).partition(":")[0])
    assert "notes: 3 new, 0 changed, 0 gone." in await command("runs", "topics")
    await command("delete", "topics")
    assert "no schedules" in await command("list")
