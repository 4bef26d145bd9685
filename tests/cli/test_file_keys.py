"""A file keeps its key, whatever is added or removed beside it."""

import hashlib
import json
import zipfile

import pytest

from perdure.app.cli.held_keys import HeldKeys, with_held_keys
from perdure.app.cli.paths import keyed_files
from perdure.app.mcp.folder import SharedFolder
from perdure.app.mcp.job_tools import EditArguments, edit_job
from perdure.app.mcp.visit import Visit
from perdure.core.control.access import LOCAL
from perdure.core.spec.errors import Invalid
from support.jobs import EXTRACT, granted, job, post


def write(folder, notes):
    """By path, the number of each note. None deletes it."""
    for name, number in notes.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if number is None:
            path.unlink()
        elif name.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("in.txt", f"Note #{number}#.")
        else:
            path.write_text(f"Note #{number}#.")


def write_job(folder, *steps, **more):
    written = job(0, *steps, inputs={"notes": {"files": ["2025/", "2026/"]}}, **more)
    (folder / "job.yaml").write_text(json.dumps(written))


async def table(api):
    return {key: int(output["about"].split()[-1]) for key, output in (await api.outputs("extract")).items()}


def keys_after(folder, patterns, *changes):
    """By path, once a thread has been given the folder after each change."""
    present, gone = {}, {}
    for change in changes:
        write(folder, change)
        blobs = gone | present
        held = HeldKeys([present, gone], lambda key, content, blobs=blobs: blobs[key] == content, present)
        files = with_held_keys(keyed_files(patterns, folder), held)
        present = {file.key: hashlib.sha256(file.path.read_bytes()).hexdigest() for file in files}
        gone = {key: blob for key, blob in blobs.items() if key not in present}
    return {file.path.relative_to(folder).as_posix(): file.key for file in files if file.path.name == "a"}


@pytest.mark.parametrize(
    "patterns, changes, keys",
    [
        ("x y", [{"y/a": 1}, {"x/a": 2}, {"x/a": 3, "y/a": 4}], {"x/a": "x/a", "y/a": "a"}),
        ("x y", [{"y/a": 1}, {"x/a": 2}, {"x/a": 1}], {"x/a": "x/a", "y/a": "a"}),
        ("x y", [{"x/a": 1, "y/a": 1}, {"x/a": None}, {"y/a": 2}], {"y/a": "y/a"}),
        ("x y", [{"x/a": 1, "y/a": 2}, {"y/a": None}, {"x/a": 3, "y/a": 4}], {"x/a": "a", "y/a": "y/a"}),
        ("x y", [{"x/a": 1}, {"x/a": None, "y/a": 1}], {"y/a": "a"}),
        ("x/in y/in", [{"x/in/a": 1, "y/in/a": 2}, {"x/in/a": 3, "y/in/a": 4}], {"x/in/a": "a", "y/in/a": "y/in/a"}),
        ("x/in y/in", [{"x/in/a": 1, "y/in/a": 2}, {"y/in/a": None, "x/in/a": 3}], {"x/in/a": "a"}),
        ("x/in y/in", [{"x/in/a": 1, "y/in/a": 2}, {"y/in/a": None}, {"x/in/a": 3}], {"x/in/a": "a"}),
        ("x/in y/in", [{"y/in/a": 1}, {"x/in/a": 2}, {"x/in/a": 3, "y/in/a": 4}], {"x/in/a": "x/in/a", "y/in/a": "a"}),
        ("x", [{"x/a": 1, "x/x/a": 1}, {}, {"x/a": 2, "x/x/a": 3}], {"x/a": "a", "x/x/a": "x/a"}),
        ("x", [{"x/a": 1}, {"x/a": None, "x/sub/a": 1}], {"x/sub/a": "sub/a"}),
    ],
)
def test_a_file_is_recognised_among_its_namesakes(tmp_path, patterns, changes, keys):
    write(tmp_path, {f"{folder}/other": 0 for folder in patterns.split()})
    assert keys_after(tmp_path, patterns.split(), *changes) == keys


def test_a_file_that_changes_just_as_a_namesake_comes_is_not_guessed_at(tmp_path):
    with pytest.raises(Invalid, match=r"knows a file as 'a'.*x/a or .*y/a"):
        keys_after(tmp_path, ["x", "y"], {"x/other": 0, "y/a": 1}, {"x/a": 2, "y/a": 3})


async def test_no_file_is_acted_on_again_when_one_of_its_name_comes_or_goes(api, processes, outside, tmp_path):
    write_job(tmp_path, EXTRACT, post(outside), tools=granted())
    write(tmp_path, {"2025/a.txt": 1, "2026/a.txt": 2, "2026/b.txt": 3, "2026/c.zip": 4})
    await processes.command("run", "job.yaml")

    write(tmp_path, {"2025/a.txt": None, "2025/b.txt": 5, "2025/c.zip": 6})
    await processes.command("run", "job.yaml")
    kept = {"2026/a.txt": 2, "b.txt": 3, "c.zip/in.txt": 4, "2025/b.txt": 5, "2025/c.zip/in.txt": 6}
    assert await table(api) == kept

    await processes.command("edit", "job", "--add", "2026/a.txt")
    await api.rests("succeeded")
    assert await table(api) == kept

    visit = Visit(api.services, LOCAL, SharedFolder(tmp_path.resolve(), ()))
    await edit_job(visit, EditArguments(thread_id="job", add={"notes": {"files": ["2025/", "2026/"]}}))
    await api.rests("succeeded")
    assert (await table(api), len(outside.asked), len(outside.actions)) == (kept, 6, 6)


async def test_naming_the_folder_above_pays_for_nothing_and_acts_on_nothing_again(api, processes, outside, tmp_path):
    def name(*folders):
        written = job(0, EXTRACT, post(outside), tools=granted(), inputs={"notes": {"files": folders}})
        (tmp_path / "job.yaml").write_text(json.dumps(written))

    write(tmp_path, {"all/2025/a.txt": 1, "all/2026/b.txt": 2})
    name("all/2025")
    await processes.command("run", "job.yaml")

    name("all")
    assert f"name {tmp_path / 'all/2025'} too" in (await processes.command("run", "job.yaml", expect=2)).stderr
    name("all", "all/2025")
    await processes.command("run", "job.yaml")
    assert (await table(api), len(outside.asked), len(outside.actions)) == ({"a.txt": 1, "2026/b.txt": 2}, 2, 2)

    name("all")
    await processes.command("run", "job.yaml", "--fresh")
    assert await table(api) == {"2025/a.txt": 1, "2026/b.txt": 2}


async def test_adding_the_folder_above_is_refused_but_new_files_and_a_copy_are_not(api, processes, outside, tmp_path):
    async def add(*arguments, expect=0):
        process = await processes.command("edit", "job", *arguments, expect=expect)
        await api.rests("succeeded")
        return process.stderr

    write(tmp_path, {"all/2025/a.txt": 1, "all/2025/b.zip": 2, "all/2026/c.txt": 3, "elsewhere/d.txt": 4})
    ids = [await api.upload(name, next(tmp_path.rglob(name)).read_bytes()) for name in ("a.txt", "b.zip", "d.txt")]
    await api.start(job(0, inputs={"notes": {"files": ids}}))
    await api.rests("succeeded")

    await add("--add", "all", "--add", "all/2025")
    assert f"name {tmp_path / 'all/2025'} too" in await add("--add", "all", expect=2)
    kept = {"a.txt": 1, "b.zip/in.txt": 2, "d.txt": 4, "2026/c.txt": 3}
    assert (await table(api), len(outside.asked)) == (kept, 4)

    write(tmp_path, {"more/new/a.txt": 5, "more/new/b.zip": 6, "more/copy/d.txt": 4})
    await add("--add", "more")
    kept |= {"new/a.txt": 5, "new/b.zip/in.txt": 6, "copy/d.txt": 4}
    assert await table(api) == kept

    await add("--add", "all", "--remove", "a.txt", "--remove", "b.zip/in.txt")
    assert (await table(api)).keys() ^ kept.keys() == {"a.txt", "b.zip/in.txt", "2025/a.txt", "2025/b.zip/in.txt"}


async def test_a_schedule_that_is_made_again_keeps_the_keys_of_its_thread(api, processes, outside, tmp_path):
    async def night():
        await processes.command("schedules", "add", "job", "job.yaml", "--cron", "@yearly", "--incremental")
        await api.ok("POST", "/v1/schedules/job/runs")
        await api.rests("succeeded")
        await api.http.delete("/v1/schedules/job")

    write_job(tmp_path, thread_id=None)
    write(tmp_path, {"2025/a.txt": 1, "2025/b.txt": 2, "2026/a.txt": 3})
    await night()
    write(tmp_path, {"2025/a.txt": None})
    await night()
    assert (await table(api), len(outside.asked)) == ({"b.txt": 2, "2026/a.txt": 3}, 3)

    (tmp_path / "all/notes").mkdir(parents=True)
    for year in ("2025", "2026"):
        (tmp_path / year).rename(tmp_path / "all/notes" / year)
    write(tmp_path, {"all/notes/2025/b.txt": None})  # one that has gone must not hide the others
    (tmp_path / "job.yaml").write_text(json.dumps(job(0, thread_id=None, inputs={"notes": {"files": ["all/"]}})))
    adding = ("schedules", "add", "job", "job.yaml", "--cron", "@yearly", "--incremental")
    assert "To keep the keys" in (await processes.command(*adding, expect=2)).stderr
