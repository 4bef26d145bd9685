"""The control commands, called in this process against a database that has a worker."""

import asyncio
import json
import subprocess
import sys

import pytest
from aiohttp import web
from typer.testing import CliRunner

from perdure.app.cli.main import cli
from support.jobs import EXTRACT, granted, job, post
from support.outside import MODEL
from support.served import Served, new_key
from support.sources import sqlite_file, ticket_job


@pytest.fixture
def perdure(database, outside, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{outside.url}/v1")
    monkeypatch.setattr("perdure.app.logs.configure_logs", lambda *_: None)  # it would keep the runner's closed stream

    async def call(*arguments, expect=0, **env):
        env = {"PERDURE_DATABASE_URL": database, "PERDURE_MODEL": MODEL, "PERDURE_HTTP_ALLOW": "127.0.0.1"} | env
        result = await asyncio.to_thread(
            CliRunner().invoke, cli, list(map(str, arguments)), env=env, catch_exceptions=False
        )
        assert result.exit_code == expect, result.output
        return result

    return call


async def test_status_shows_exact_arguments_and_each_decision_is_carried_out(perdure, api, outside):
    await api.finish(job(4, EXTRACT, post(outside), tools=granted("always")), "waiting")
    edited, rejected, *_ = pending = await api.pending()
    shown = (await perdure("status", "job")).stdout
    assert "job: waiting" in shown and "4 calls" in shown and "0/4 succeeded, 4 waiting" in shown
    for approval in pending:
        assert (
            f"Approval {approval['id']} (tool) post {approval['key']}\n{json.dumps(approval['request'], indent=2)}"
            in shown
        )

    args = edited["request"]["args"] | {"json": {"edited": True}}
    await perdure("approve", "job", edited["id"], "--args", json.dumps(args))
    await perdure("reject", "job", rejected["id"], "--comment", "Not this one.")
    listed = json.loads((await perdure("status", "job", "--json")).stdout)["approvals"]
    assert [each | {"run_status": None} for each in listed] == [each | {"run_status": None} for each in pending[2:]]
    assert "No worker" not in (await perdure("approve", "job", "--all")).stderr
    await api.rests("succeeded")
    assert len(outside.actions) == 3 and {"edited": True} in [action.body for action in outside.actions]
    assert [each["comment"] for each in await api.list("approvals") if each["decision"] == "reject"] == [
        "Not this one."
    ]


async def test_all_never_answers_an_action_in_doubt(perdure, api, outside):
    outside.receiver = lambda _: web.Response(status=500)
    await api.finish(job(2, EXTRACT, post(outside), tools=granted()), "waiting")
    first, _ = pending = await api.pending()
    assert f"perdure approve job {first['id']} --done" in (await perdure("status", "job")).stdout
    for verb in ("approve", "reject"):
        assert "in_doubt need a decision of their own" in (await perdure(verb, "job", "--all", expect=1)).stderr
    assert await api.pending() == pending
    outside.receiver = None
    await perdure("approve", "job", first["id"], "--redo")
    await perdure("approve", "job", "--all", "--done")
    await api.rests("succeeded")
    assert len(outside.actions) == 3


async def test_failures_are_shown_as_text_and_retried_with_a_hint_that_is_remembered(perdure, api, outside):
    outside.script = lambda asked: {"about": "flour" if "Say flour." in asked.text else "dust"}
    step = EXTRACT | {"checks": ["output.about != 'dust'"], "max_attempts": 1}
    await api.finish(job(1, step, goal="Tabulate\x1b[2J\nthe notes."), "partial")
    shown = (await perdure("status", "job")).stdout + (await perdure("list")).stdout
    assert "Failed: extract n0" in shown and shown.count("Tabulate\\x1b[2J the notes.") == 2
    await perdure("retry", "job", "--step", "extract", "--item", "n0", "--hint", "Say flour.")
    await api.rests("succeeded")
    (memory,) = [
        each for each in json.loads((await perdure("memories", "list", "--json")).stdout) if "flour" in each["text"]
    ]
    await perdure("memories", "delete", memory["id"])
    assert memory["id"] not in (await perdure("memories", "list")).stdout


async def test_a_question_is_answered(perdure, api, outside):
    outside.script = lambda asked: {"about": "flour" if "Say flour." in asked.text else "dust"}
    await api.finish(
        job(1, EXTRACT | {"checks": ["output.about != 'dust'"], "max_attempts": 1, "on_failure": "ask"}), "waiting"
    )
    await perdure("approve", "job", "--all", "--answer", "Say flour.")
    await api.rests("succeeded")


async def test_steering_without_a_worker_says_how_to_go_on(perdure, launch):
    api = await launch(worker=False)
    await api.start(job(1, budget={"max_calls": 1, "max_tokens": 9000}))
    paused = await perdure("pause", "job")
    assert paused.stdout.startswith("job: paused (requested)") and paused.stderr == ""
    resumed = await perdure("resume", "job", "--max-calls", 7, "--json")
    assert "perdure worker" in resumed.stderr
    assert {"max_calls": 7, "max_tokens": 9000}.items() <= json.loads(resumed.stdout)["budget"].items()
    await perdure("replan", "job", "Skip the drafts.")
    assert [note["text"] for note in await api.list("notes")] == ["Skip the drafts."]
    await perdure("fork", "job", "--thread-id", "copy", "--changes", '{"metadata": {"try": 2}}')
    assert (await api.run("copy"))["metadata"] == {"try": 2}
    await perdure("cancel", "job")
    listed = json.loads((await perdure("list", "--status", "cancelled", "--json")).stdout)
    assert [run["thread_id"] for run in listed] == ["job"]
    assert "--limit" in (await perdure("list", "--limit", 1)).stderr
    assert "has ended as cancelled" in (await perdure("resume", "job", expect=1)).stderr


async def test_a_fork_reads_its_connection_again_only_with_refresh(perdure, launch, tmp_path):
    (crm := sqlite_file(tmp_path / "crm.db")).add_tickets(range(2))
    api = await launch(**crm.settings)
    await api.finish(ticket_job())
    crm.add_tickets([2])
    shown = {}
    for thread, flags in {"same": [], "newer": ["--refresh"]}.items():
        await perdure("fork", "job", "--thread-id", thread, *flags, PERDURE_CONNECTIONS__CRM__URL=crm.url)
        await api.rests("succeeded", thread)
        shown[thread] = (await perdure("status", thread)).stdout
    assert "2/2 succeeded" in shown["same"] and "0 new" not in shown["same"]
    assert "notes: 1 new, 0 changed, 0 gone." in shown["newer"] and "Spent: 1 call," in shown["newer"]


async def test_a_job_that_exists_is_refreshed_by_a_schedule(perdure, launch, tmp_path):
    (crm := sqlite_file(tmp_path / "crm.db")).add_tickets(range(2))
    api = await launch(**crm.settings)
    await api.finish(ticket_job())

    async def schedules(*arguments, expect=0):
        return await perdure("schedules", *arguments, expect=expect, PERDURE_CONNECTIONS__CRM__URL=crm.url)

    when = ("--cron", "0 3 * * *", "--time-zone", "Europe/Berlin", "--keep", 5)
    made = json.loads((await schedules("refresh", "nightly", "job", *when, "--json")).stdout)
    assert (made["cron"], made["time_zone"], made["keep"]) == ("0 3 * * *", "Europe/Berlin", 5)
    assert "no run 'other'" in (await schedules("refresh", "second", "other", *when, expect=1)).stderr
    crm.add_tickets([2])
    await schedules("start", "nightly")
    await api.rests("succeeded")
    _, night, first = (await schedules("runs", "nightly")).stdout.splitlines()
    assert (night.split()[:5], first.split()[2]) == (["job", "succeeded", "2", "1", "call,"], "1")
    assert night.endswith("notes: 1 new, 0 changed, 0 gone.")


async def test_a_server_is_reached_with_a_key_and_no_database(perdure, api):
    await api.finish(job(1, approve_plan=True), "waiting")
    viewer, approver = await new_key(api, "vic", "viewer"), await new_key(api, "amy", "approver")
    async with Served(api.app) as served:
        remote, unusable = ("--url", served.url), {"PERDURE_DATABASE_URL": "no database"}
        assert "PERDURE_API_KEY" in (await perdure("list", *remote, expect=1, **unusable)).stderr
        assert "role approver" in (await perdure("approve", "job", "--all", *remote, "--key", viewer, expect=1)).stderr
        await perdure("approve", "job", "--all", *remote, PERDURE_API_KEY=approver, **unusable)
    assert "did not answer" in (await perdure("list", *remote, expect=1)).stderr
    api.http.headers["x-api-key"] = viewer
    assert (await api.list("approvals"))[0]["decided_by"] == "amy"


async def test_a_mistake_is_named(perdure):
    for arguments, code, cause in [
        (["status", "nothing"], 1, "There is no run 'nothing'"),
        (["approve", "job"], 2, "or --all"),
        (["approve", "job", 1, "--done", "--redo"], 2, "only one of"),
        (["approve", "job", 1, "--args", "{"], 2, "not JSON"),
        (["approve", "job", "--all", "--args", "{}"], 2, "not --all"),
        (["fork", "job", "--changes", "[]"], 2, "JSON object"),
        (["resume", "job", "--max-cost-usd", "nan"], 2, "max_cost_usd"),
        (["list", "--url", "127.0.0.1"], 2, "http://"),
    ]:
        assert cause in (await perdure(*arguments, expect=code)).stderr


def test_the_command_line_loads_nothing_heavy_before_a_command_runs():
    script = "import sys, perdure.app.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"httpx2", "pydantic", "psycopg", "fastapi", "langgraph"} & set(loaded)


async def test_query_and_ask_print_rows_and_what_an_answer_rests_on(perdure, api, outside):
    await api.finish(job(2))
    sql = "select key, about from extract order by 1"
    assert (await perdure("query", "job", sql)).stdout == "key  about\nn0   answer 0\nn1   answer 1\n"
    found = {"sql": sql, "sources": [{"table": "extract", "where": "key = 'n1'"}], "missing": None}
    outside.script = lambda asked: found if "sql" in asked.wants else {"answer": "It is {2.about}."}
    shown = (await perdure("ask", "job", "What is the last about?")).stdout
    assert shown.startswith("It is answer 1.\n") and "n1, about: answer 1 [answered]" in shown and "2 calls" in shown
