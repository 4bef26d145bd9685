"""The snippets of docs/clients.md, as a reader would run them."""

import asyncio
import re
from pathlib import Path

from support.served import Served

PAGE = Path(__file__).parents[2] / "docs" / "clients.md"
PYTHON_CLIENT, LANGGRAPH_SDK = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


async def run(snippet, api):
    async with Served(api.app) as served:
        await asyncio.to_thread(exec, snippet.replace("http://127.0.0.1:8000", served.url), {})


async def test_the_python_snippet_saves_a_table(api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("contracts").mkdir()
    Path("contracts/lease.txt").write_text("Lease #7#.")
    await run(PYTHON_CLIENT, api)
    assert Path("laws.csv").read_text("utf-8-sig").splitlines() == ["key,law", "lease.txt,answer 7"]


async def test_the_langgraph_snippet_prints_the_result(api, capsys):
    await run(LANGGRAPH_SDK, api)
    assert "succeeded {'text': " in capsys.readouterr().out
