"""`perdure run`, `read` and `doctor` as real processes."""

import asyncio
import json
import os
import pty
import signal
import subprocess

import pytest

from perdure.app.cli.jobs import from_arguments
from perdure.app.startup import model_server_queue, shared_queues
from perdure.core.spec.errors import Invalid
from perdure.core.spec.settings import Settings
from support.api import eventually
from support.jobs import EXTRACT, SAVE, granted, job, post
from support.outside import http_error, never
from support.site import API_KEY, PERDURE, sql


def write_job(folder, count, *steps, **more):
    (folder / "notes").mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"notes/{number:02}.txt").write_text(f"Note #{number}#.")
    written = job(0, *(steps or (EXTRACT, SAVE)), inputs={"notes": {"files": ["notes/"]}}, thread_id=None, **more)
    (folder / "job.yaml").write_text(json.dumps(written))


def parse(target, *paths, rows=False):
    return from_arguments(str(target), [str(path) for path in paths], rows=rows, model=None, thread_id=None)


async def test_the_same_command_finishes_a_killed_job_and_an_edit_pays_only_for_the_change(
    processes, outside, tmp_path
):
    write_job(tmp_path, 12, concurrency=2)
    outside.script = lambda asked: never() if asked.number >= 5 else None
    first = processes.spawn("run", "job.yaml")
    await outside.until(lambda: len(outside.asked) == 7)
    await first.kill()
    outside.script = None
    assert "Continuing" in (await processes.command("run", "job.yaml")).stderr
    assert sorted(asked.number for asked in outside.answered) == list(range(12))

    write_job(tmp_path, 14, concurrency=2)
    edited = await processes.command("run", "job.yaml", "--json")
    assert "as revision 2" in edited.stderr and json.loads(edited.stdout)["usage"]["calls"] == 2
    rows = (tmp_path / "out/notes.csv").read_text("utf-8-sig").splitlines()
    assert rows == ["key,about", *(f"{number:02}.txt,answer {number}" for number in range(14))]


async def test_a_budget_that_is_taken_out_of_the_job_file_no_longer_holds(processes, outside, tmp_path):
    write_job(tmp_path, 4, budget={"max_calls": 2})
    await processes.command("run", "job.yaml", expect=4)
    write_job(tmp_path, 4)
    assert "Continuing" in (await processes.command("run", "job.yaml")).stderr
    assert len(outside.asked) == 4


def test_the_output_folder_is_no_input_and_a_missing_job_file_is_no_goal(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("a.txt", "out/table.md"):
        (tmp_path / name).write_text("Text.")
    local = from_arguments("Do it", [str(tmp_path)], rows=False, model=None, thread_id=None, out=tmp_path / "out")
    assert [file.key for file in local.files["files"]] == ["a.txt"]
    with pytest.raises(Invalid, match="cannot be read"):
        parse("jobs/my job.yaml")


def test_a_worker_listens_for_the_runs_of_each_model_server_that_it_has():
    plain, own = Settings(), Settings(models={"own": {"base_url": "http://127.0.0.1:1/v1"}})
    assert model_server_queue(own, "own") in set(shared_queues(own)) - set(shared_queues(plain))
    assert model_server_queue(plain, "local") not in shared_queues(plain)


async def test_ctrl_c_pauses_after_the_calls_under_way_and_fresh_refuses(processes, outside, tmp_path, database):
    write_job(tmp_path, 6, concurrency=2)
    gate = asyncio.Event()

    async def held(_):
        await gate.wait()

    outside.script = held
    running = processes.spawn("run", "job.yaml", drain_seconds=60)
    await outside.until(lambda: len(outside.asked) == 2)
    running.signal(signal.SIGINT)
    await running.logs("Stopping")
    await eventually(lambda: sql(database, "SELECT 1 FROM runs WHERE pause_requested"))
    gate.set()
    assert await running.exit_code() == 4
    (run,) = sql(database, "SELECT status, calls FROM runs, spending")
    assert (run["status"], run["calls"]) == ("paused", len(outside.asked))
    assert "Finish it" in (await processes.command("run", "job.yaml", "--fresh", expect=2)).stderr


async def test_at_a_terminal_approvals_are_asked_inline(processes, outside, tmp_path):
    write_job(tmp_path, 3, EXTRACT, post(outside), tools=granted("always"), concurrency=1)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"reject\nall\n")
    running = processes.spawn("run", "job.yaml", stdin=terminal)
    assert await running.exit_code() == 0, running.stderr
    os.close(keyboard)
    os.close(terminal)
    assert '"about": "answer 0"' in running.stderr
    assert sorted(action.body["key"] for action in outside.actions) == ["01.txt", "02.txt"]


async def test_a_run_left_behind_is_taken_only_by_a_worker_with_its_model_server(processes, launch, outside, tmp_path):
    write_job(tmp_path, 2)
    outside.script = never
    first = processes.spawn("run", "job.yaml", "--thread-id", "job")
    await outside.until(lambda: len(outside.asked) == 2)
    await first.kill()
    outside.script = None
    stranger = await launch(lease_seconds=1, openai_base_url=f"{outside.url}/elsewhere")
    await stranger.until(lambda run: run["status"] == "queued")
    await stranger.finish({"goal": "Pass.", "plan": {"steps": [SAVE | {"args": {"source": [], "name": "a.csv"}}]}})
    assert ((await stranger.run())["status"], outside.received) == ("queued", [])
    await (await launch()).rests("succeeded")


@pytest.mark.parametrize(
    ("settings", "code", "cause"),
    [
        ({"model": None}, 2, "No model is configured"),
        ({"database_url": "postgresql://me:hunter2hunter2@/db?host=/no/such/folder"}, 1, "database cannot be reached"),
        ({"openai_api_key": None, "openai_base_url": None}, 2, "needs OPENAI_API_KEY"),
        ({"call_timeout": "soon"}, 2, "call_timeout"),
    ],
)
async def test_a_bad_setting_gets_one_message_and_leaves_no_run(processes, tmp_path, database, settings, code, cause):
    write_job(tmp_path, 1)
    said = (await processes.command("run", "job.yaml", expect=code, **settings)).stderr
    assert cause in said and len(said.splitlines()) == 1 and "hunter2" not in said
    assert sql(database, "SELECT 1 FROM runs UNION ALL SELECT 1 FROM files") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("goal: [", "not valid YAML"),
        ("- a list", "must be a mapping"),
        ("goal: x\ngoal: y", "duplicate key"),
        ("goal: x\nconcurency: 2", "concurency: unknown field"),
        ("goal: x\ninputs: {a: {files: [gone/]}}", "does not exist"),
        ("goal: x\ninputs: {a: {files: ['*.pdf']}}", "matches no file"),
        ("goal: x\nmetadata: &m {self: *m}", "aliases"),
    ],
)
def test_a_bad_job_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(Invalid, match=cause):
        parse(tmp_path / "job.yaml")


def test_a_job_file_is_yaml_1_2_as_editors_save_it(tmp_path):
    (tmp_path / "job.YML").write_text("goal: x\r\nmetadata: {country: no, day: 2026-01-02, 7: x}\r\n", "utf-16")
    assert parse(tmp_path / "job.YML").job.metadata == {"country": "no", "day": "2026-01-02", "7": "x"}


def test_the_paths_after_a_goal_become_inputs(tmp_path):
    for name in ("2025/a.pdf", "2026/a.pdf", "2026/sub/b.md", "2026/.DS_Store", "Q1 sales.CSV", "lines.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    local = parse("Do it", *(tmp_path / name for name in ("2025", "2026", "Q1 sales.CSV", "lines.txt")), rows=True)
    assert [file.key for file in local.files["files"]] == ["a.pdf", "2026/a.pdf", "sub/b.md"]
    assert [name for name, source in local.job.inputs.items() if source.rows] == ["Q1_sales", "lines"]
    assert [file.key for file in parse("Do it", tmp_path / "2026/**/*.md").files["files"]] == ["sub/b.md"]


def test_no_table_after_a_goal_takes_the_name_of_another(tmp_path):
    paths = [tmp_path / name for name in ("a/sales_3.csv", "a/sales.csv", "b/sales.csv")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert [source.rows for source in parse("Do it", *paths).job.inputs.values()] == list(map(str, paths))


def test_a_linked_folder_is_read_once_and_earlier_results_are_not(tmp_path, monkeypatch):
    for name in ("room/own/a.txt", "room/out/table.csv", "archive/b.txt"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    for link, target in (
        ("room/old", "archive"),
        ("room/again", "room/own"),
        ("archive/back", "room"),
        ("room/up", ""),
    ):
        (tmp_path / link).symlink_to(tmp_path / target)
    monkeypatch.chdir(tmp_path / "room")
    assert [file.key for file in parse("Do it", ".").files["files"]] == ["old/b.txt", "own/a.txt"]


def test_a_sub_folder_that_cannot_be_listed_is_not_passed_over(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions would not hold for root
        if path == str(tmp_path / "closed"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "closed").mkdir()
    (tmp_path / "a.txt").touch()
    with monkeypatch.context() as patch, pytest.raises(Invalid, match="closed cannot be read: Permission denied"):
        patch.setattr(os, "scandir", scandir)
        parse("Do it", tmp_path)


async def test_a_failure_is_told_on_one_line_in_words_for_a_person(processes, outside, tmp_path):
    inputs = {"notes": {"items": [{"id": "a\njob: succeeded", "text": "Note #1#."}]}}
    (tmp_path / "job.yaml").write_text(json.dumps(job(0, EXTRACT | {"max_attempts": 1}, inputs=inputs)))
    outside.script = lambda _: "No idea."
    told = "Failed: extract a job: succeeded (not_json): The model did not answer in the form that was asked for."
    assert told in (await processes.command("run", "job.yaml", expect=3)).stderr.splitlines()
    assert told in (await processes.command("status", "job")).stdout.splitlines()


async def test_doctor_says_what_to_fix_without_the_key(processes, outside):
    outside.script = lambda _: http_error(401, f"Incorrect API key provided: {API_KEY}")
    said = (await processes.command("doctor", expect=1)).stdout
    assert "ok   database" in said and "Check OPENAI_API_KEY" in said and API_KEY not in said


def test_read_prints_rows_and_refuses_with_a_code(tmp_path):
    (tmp_path / "a.csv").write_text("id;price\n007;1,5\n")
    (tmp_path / "a.pdf").write_text("junk")
    rows, refused = (
        subprocess.run([PERDURE, "read", *arguments], capture_output=True, text=True, cwd=tmp_path)
        for arguments in (["a.csv", "--rows"], ["a.pdf"])
    )
    assert json.loads(rows.stdout) == {"id": "007", "price": 1.5}
    assert (refused.returncode, refused.stderr.partition(":")[0]) == (1, "corrupt")
