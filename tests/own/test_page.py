"""docs/own-code.md as a reader would follow it, with the commands of docs/waiting.md."""

import json
import os
import pty
import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "own-code.md").read_text()


async def test_the_page_leads_to_a_durable_run(processes, outside, tmp_path):
    source, job = (re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1] for language in ("python", "yaml"))
    (tmp_path / "triage.py").write_text(source.replace("https://desk.example", outside.url))
    (tmp_path / "job.yaml").write_text(f"thread_id: desk\n{job}")
    outside.script = lambda asked: "Oil it."
    await processes.command("run", "job.yaml", expect=4, tools="triage.py")
    await processes.command("signal", "desk", "paid", "--item", "1", "--data", '{"amount": 1}')
    await processes.command("tell", "desk", "triage", "Be brief.", "--item", "1")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b'json\n"yes"\nanswer\nyes\n')
    ended = await processes.command("run", "job.yaml", "--json", tools="triage.py", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert json.loads(ended.stdout)["steps"][0]["cells"] == {"answered": 4}
    assert (len(outside.asked), len(outside.actions)) == (2, 2)
    shown = (await processes.command("transcript", "desk", "triage", "--item", "2", "--follow")).stdout
    assert re.search(r"Oil it\..*http_request.*Is this right\? Oil it\..*yes", shown, re.DOTALL)
