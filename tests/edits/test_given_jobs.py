"""A job file applies only what has changed in it, beside what others have edited."""

import json

import pytest
from ruamel.yaml import YAML

from perdure.core.control import edit_requests
from perdure.core.edits.given_jobs import merged
from perdure.core.spec.errors import Conflict
from perdure.core.spec.job import read_job
from perdure.core.store import runs
from support.jobs import EXTRACT, SAVE, SIZED, granted, job, post
from support.outside import note


def with_fields(*names, **more):
    return {"goal": "G", "plan": {"steps": [{"id": "a", "action": "A", "fields": [{"name": n} for n in names]}]}} | more


def test_changes_to_different_parts_are_merged_and_one_to_the_same_part_names_both_values():
    base = with_fields("x", "y")
    assert merged(base, with_fields("x", "mine"), with_fields("x", "y", "theirs", model="m")) == with_fields(
        "x", "theirs", "mine", model="m"
    )
    with pytest.raises(Conflict, match=r'`goal` is "Mine" here, and "Theirs" there'):
        merged(base, base | {"goal": "Mine"}, base | {"goal": "Theirs"})


async def test_a_job_file_and_a_colleague_keep_one_table(api, outside, thread, processes, tmp_path):
    async def run(document, *options, expect=0):
        (tmp_path / "job.yaml").write_text(json.dumps(document))
        return await processes.command("run", "job.yaml", *options, expect=expect)

    steps = EXTRACT, SAVE, post(outside)
    await run(job(2, *steps, tools=granted()))
    await thread.edit(SIZED, *steps[1:], add={"notes": {"items": [note(7)]}}, remove={"notes": ["n0"]})
    await thread.patch("n1", cells={"size": 9})
    await api.rests("succeeded")
    await run(job(3, *steps, tools=granted()))
    table = ["key,about,size", "n1,answer 1,9", "n7,answer 7,1", "n2,answer 2,1"]
    assert (tmp_path / "out/notes.csv").read_text("utf-8-sig").splitlines() == table

    typed = EXTRACT | {"fields": [*EXTRACT["fields"], {"name": "size", "type": "number"}]}
    refused = await run(job(3, typed, *steps[1:], tools=granted()), expect=1)
    assert '`plan.steps.extract.fields.size.type` is "number" here, and "integer" there' in refused.stderr

    printed, paid = YAML(typ="safe").load((await processes.command("job", "job")).stdout), len(outside.asked)
    printed["plan"]["steps"][1]["args"]["name"] = "renamed.csv"
    await run(printed)
    assert (tmp_path / "out/renamed.csv").read_text("utf-8-sig").splitlines() == table
    assert (len(outside.asked), len(outside.actions)) == (paid, 4)

    await run(printed, "--fresh")
    assert (len(outside.asked), len(outside.actions), await thread.column("size")) == (
        paid + 3,
        7,
        {"n1": "9", "n7": "1", "n2": "1"},
    )
    assert [run["thread_id"] for run in (await api.ok("GET", "/v1/runs"))["data"]] == ["job"]
    assert "Added the column 'size' to 'extract'." in (await processes.command("history", "job")).stdout


async def test_a_job_file_leaves_alone_the_rows_of_a_colleague_who_gave_the_whole_input(api, thread):
    def notes(*numbers):
        return {"notes": {"items": [note(number) for number in numbers]}}

    async def give(*numbers, **how):
        async with api.services.db.transaction() as conn:
            run = await runs.get(conn, (await runs.find(conn, "default", "job")).id, lock=True)
            given = read_job(job(0, inputs=notes(*numbers)))
            await edit_requests.give(conn, api.services, run, "me", "job.yaml", given, night=False, **how)
        await api.rests("succeeded")
        return [int(key[1:]) for key in await thread.table()]

    await api.finish(job(2))
    assert await give(0, 1) == [0, 1]
    await thread.edit(inputs=notes(0, 1, 7))
    assert await give(0, 1, 2) == [0, 1, 7, 2]
    await thread.edit(inputs=notes(0, 8))
    assert await give(0, 8) == [0, 8]
    assert await give(0, 1) == [0, 1]
    await thread.edit(inputs=notes(0, 9))
    assert await give(0, 1, overwrites=True) == [0, 1]
