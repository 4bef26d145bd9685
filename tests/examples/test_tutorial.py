"""docs/tutorial.md as a reader would follow it: every command, job file and change, in order."""

import asyncio
import re
import shlex
import shutil
from pathlib import Path

from support.papers import read
from support.readings import careful_reading

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL)
LAW = (
    r"(?:governed by the|The|subject to the|with the) laws? of (?:the \w+ of )?"
    r"([A-Z]\w+(?: York| and Wales)?)(?: govern)?"
)
PARTY = r"[A-Z]\w+ (?:Ltd|Library|LLC|Corp)"


def model(asked):
    law, party = re.search(LAW, asked.own_text), re.search(PARTY, asked.own_text)
    cells = {
        "signed": None,
        "law": law and {"value": law[1], "quote": law[0]},
        "parties": party and [{"value": party[0], "quote": party[0]}],
    }
    return careful_reading(asked) or {name: cells[name] for name in asked.wants}


def patched(text, diff):
    before, after = ("".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-")
    assert text.count(before) == 1
    return text.replace(before, after)


class Reader:
    def __init__(self, processes):
        self.processes, self.server, self.printed = processes, None, []

    async def type(self, line):
        program, *arguments = shlex.split(line)
        if program == "cd":
            self.processes.folder /= arguments[0]
        elif line == "perdure serve":
            self.server = await self.processes.serve()
        elif program == "perdure":
            ended = await self.processes.command(*arguments)
            self.printed.append(ended.stdout)
        else:
            await self.shell(line)

    async def shell(self, line):
        if "localhost:8000" in line:
            line = line.replace("localhost:8000", f"-sS --fail -o /dev/null --noproxy '*' {self.server.url}")
        if "perdure.toml" in line:  # where the page says to stop the server
            await self.server.process.kill()
        shell = await asyncio.create_subprocess_shell(line, cwd=self.processes.folder)
        assert await shell.wait() == 0, line
        if line.startswith("curl"):  # a reader is slower than the update of the workbook
            await self.server.rests("succeeded", "contracts")


async def test_the_tutorial_works_as_written(processes, outside, tmp_path):
    shutil.copytree(ROOT / "examples/contracts", tmp_path / "examples/contracts")
    processes.settings["config"] = ""  # so that perdure.toml is read
    outside.script, reader, job = model, Reader(processes), tmp_path / "tutorial/job.yaml"
    for language, block in BLOCKS:
        if language == "sh":
            for line in re.split(r"\n(?! )", block.strip()):
                await reader.type(line)
        elif language == "text":
            shown = [line.split() for line in reader.printed[-1].splitlines()]
            assert [line for line in block.splitlines() if line.split() not in shown] == []
        else:
            job.write_text(block if language == "yaml" else patched(job.read_text(), block))

    assert any("Changed the source of the input 'contracts'." in each for each in reader.printed)
    table = read("contracts.xlsx", (tmp_path / "tutorial/contracts.xlsx").read_bytes()).text
    assert "Ontario, Canada" in table and "Ireland" in table
    asked_for = [sorted(asked.wants) for asked in outside.answered if not careful_reading(asked)]
    assert asked_for == [*[["law", "signed"]] * 6, *[["parties"]] * 6, ["law", "parties", "signed"]]
