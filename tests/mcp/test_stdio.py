"""`perdure mcp`, with nothing to go by but its tools' descriptions."""

import asyncio
import contextlib
import json
import re

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from support.api import eventually
from support.assistant import Assistant
from support.forking import environment
from support.site import PERDURE, quick_settings, sql

LEASES = {"a.txt": ("Ada", 900, "2031-05-01"), "b.txt": ("Bo", 400, "2032-06-01")}
QUOTES = {"tenant": "The tenant is {}.", "rent": "The rent is {} a month.", "ends": "The lease ends on {}."}


def answer(asked):
    if "sql" in asked.wants:
        return {
            "sql": "select tenant from extract where rent > 500",
            "sources": [{"table": "extract", "where": "rent > 500"}],
        } | {"missing": None}
    if asked.wants == {"answer"}:
        return {"answer": "It is {1.tenant}."}
    for values in LEASES.values():
        if asked.wants <= QUOTES.keys() and values[0] in asked.text:
            cells = {
                name: {"value": v, "quote": QUOTES[name].format(v)} for name, v in zip(QUOTES, values, strict=True)
            }
            return {name: cells[name] for name in asked.wants}


def example_in(description):
    return json.JSONDecoder().raw_decode(description, description.index('{"thread_id"'))[0]


def workers_in(folder):
    found = psutil.process_iter(["cmdline", "cwd"])
    return [
        each for each in found if "--until-idle" in (each.info["cmdline"] or ()) and each.info["cwd"] == str(folder)
    ]


@pytest.fixture
def folder(tmp_path):
    (leases := tmp_path / "work" / "leases").mkdir(parents=True)
    for name, values in LEASES.items():
        (leases / name).write_text(" ".join(map(str.format, QUOTES.values(), values)))
    yield leases.parent
    for worker in workers_in(leases.parent):
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.kill()


async def test_from_a_folder_to_a_table_a_column_and_a_cited_answer_and_on_without_the_assistant(
    database, outside, folder
):
    outside.script = answer
    env = environment(quick_settings(database, outside) | {"home": folder.parent / "home", "pool_size": 2})
    server = StdioServerParameters(command=PERDURE, args=["mcp", "--folder", str(folder)], env=env)
    gone = asyncio.Event()

    async def once_it_has_gone(asked):
        await gone.wait()

    async with Client(stdio_client(server)) as client:
        assistant = Assistant(client)
        told = await assistant.descriptions()
        await assistant.call("start_job", job=example_in(told["start_job"]))
        assert (await assistant.rests("leases"))["tables"]["extract"] == ["key", "tenant", "rent"]
        table = await assistant.call(
            "query_table", thread_id="leases", sql=re.search("select .*", told["query_table"])[0]
        )
        assert [tuple(row.values()) for row in table["rows"]] == [("a.txt", "Ada", 900), ("b.txt", "Bo", 400)]
        assert "`rows`" in table["data_notice"]

        await assistant.call("edit_job", **example_in(told["edit_job"]))
        run = await assistant.rests("leases")
        assert (run["revision"], run["usage"]["calls"], run["steps"][0]["cells"]) == (2, 4, {"proven": 6})
        cited = await assistant.call("ask_table", thread_id="leases", question="Who pays over 500?")
        assert cited["answer"] == "It is Ada."
        assert "The rent is 900 a month." in [cite["quote"] for cite in cited["cites"]]

        outside.script = once_it_has_gone
        await assistant.call("edit_job", thread_id="leases", add_fields={"extract": [{"name": "note"}]})
    assert sql(database, "SELECT 1 FROM runs WHERE status = 'succeeded'") == []
    gone.set()
    await eventually(lambda: sql(database, "SELECT 1 FROM runs WHERE status = 'succeeded'"))
    await eventually(lambda: not workers_in(folder))
