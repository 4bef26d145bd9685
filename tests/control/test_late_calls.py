"""A synchronous tool goes on in its thread after its timeout."""

import pytest

from support.acting import the_question
from support.api import eventually
from support.jobs import job

TOOLS = """
import time
from pathlib import Path
from perdure.sdk import tool

here = Path(__file__).parent

def act():
    with (here / "begun").open("a") as begun:
        begun.write("x")
    while not (here / "go").exists():
        time.sleep(0.01)
    (here / "done").touch()
    return {"ticket": 7}

def is_done():
    return (here / "done").exists()

plain = tool(act, name="plain")
verified = tool(act, name="verified", verify=is_done)
idempotent = tool(act, name="idempotent", idempotent=True)
look = tool(is_done, name="look", reads=True)
"""
PROBE = {"verify": {"tool": "look", "checks": ["output"]}}
WAYS = pytest.mark.parametrize(
    ("name", "grant"), [("plain", {}), ("verified", {}), ("idempotent", {}), ("plain", PROBE)]
)


@pytest.fixture
def acting(launch, tmp_path):
    async def start(name, grant, **settings):
        (tmp_path / "late.py").write_text(TOOLS)
        api = await launch(tools=[str(tmp_path / "late.py")], tool_timeout=0.3, **settings)
        step = {"id": "act", "action": "Act.", "strategy": "tool", "tool": name}
        await api.start(job(1, step, tools={name: {"approval": "never"} | grant, "look": {}}))
        return api

    yield start
    (tmp_path / "go").touch()


@WAYS
async def test_a_call_that_still_runs_is_put_to_a_person_and_never_sent_twice(acting, tmp_path, name, grant):
    api = await acting(name, grant)
    question = await the_question(api, "in_doubt")
    assert "still running" in question["request"]["cause"]

    (tmp_path / "go").touch()
    await api.decide(question, "redo")
    await api.rests("succeeded")
    assert (list((await api.outputs("act")).values()), (tmp_path / "begun").read_text()) == ([{"ticket": 7}], "x")


@WAYS
async def test_a_call_that_returns_late_is_done_with_its_result(acting, tmp_path, name, grant):
    api = await acting(name, grant, backoff_seconds=1)
    (action,) = await eventually(lambda: api.list("actions"))
    await eventually(lambda: api.services.toolbox.tools[name].under_way(action["idempotency_key"]))

    (tmp_path / "go").touch()
    await api.rests("succeeded")
    (action,) = await api.list("actions")
    assert (action["tries"], action["result"], (tmp_path / "begun").read_text()) == (1, {"ticket": 7}, "x")
    assert await api.list("approvals") == []
