"""`perdure run` against a stand-in for today's OpenAI."""

import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from support.batching import HostedWithBatches
from support.hosted import REASONER
from support.outside import call_tool

ROOT = Path(__file__).parents[2]
EXTRACT = {"id": "extract", "action": "Name the law.", "for_each": "files", "fields": [{"name": "law"}]}
SAVE = {"id": "save", "action": "Save.", "strategy": "tool", "tool": "write_table"}
SAVE |= {"args": {"source": "extract", "name": "contracts.csv"}}


@pytest.fixture
async def outside():
    async with HostedWithBatches() as provider:
        yield provider


@pytest.fixture
def readme(tmp_path):
    """The arguments of its hosted example, and its model."""
    text = (ROOT / "README.md").read_text("utf-8")
    shutil.copytree(ROOT / "examples/contracts/files", tmp_path / "examples/contracts/files")
    return shlex.split(re.search(r'perdure (run ".*)', text)[1], comments=True), re.search(
        r"PERDURE_MODEL=(\S+)", text
    )[1]


def planning(step):
    def script(asked):
        if "steps" in asked.wants:
            return {"steps": [step, SAVE]}
        if "missing" in asked.wants:
            return {"missing": []}
        if asked.tools and asked.body["messages"][-1]["role"] == "tool":
            return call_tool("finish", law="fine")
        return call_tool("find", source="files", text="law") if asked.tools else None

    return script


def laws(folder):
    return [row.rpartition(",")[2] for row in (folder / "out/contracts.csv").read_text("utf-8-sig").splitlines()]


async def test_the_hosted_example_of_the_readme_works_as_written_with_an_agent(processes, outside, readme, tmp_path):
    arguments, model = readme
    outside.thinks, outside.script = 6000, planning(EXTRACT | {"strategy": "react", "tools": ["find"]})

    ended = await processes.command(*arguments, model=model)

    assert model == REASONER and laws(tmp_path) == ["law", *["fine"] * 6]
    assert sum("find" in asked.tools for asked in outside.answered) == 12
    assert f"${outside.bill:.4f}" in ended.stderr


async def test_a_run_is_left_while_its_batch_is_out_and_the_same_command_collects_it(
    processes, outside, readme, tmp_path
):
    arguments, settings = [*readme[0], "--tier", "batch"], {"model": REASONER, "batch_poll_seconds": 0.1}
    outside.is_done, outside.script = False, planning(EXTRACT)
    today = processes.spawn(*arguments, patch="durable.patches:send_whole_batches", **settings)
    await today.logs("may take a day")
    today.signal(signal.SIGINT)
    assert await today.exit_code() == 4 and "goes on with 2 requests" in today.stderr
    thread = re.search(r"tabulate-[\w-]+", today.stderr)[0]
    status = (await processes.command("status", thread, **settings)).stdout
    assert re.search(rf"Batch batch_0 for {REASONER}: \w+ since \d{{4}}-.*, 0/2 requests", status)

    outside.is_done = True
    await processes.command(*arguments, **settings)

    assert laws(tmp_path) == ["law", *["fine"] * 6]
    assert (len(outside.sent), outside.files) == (1, {})
