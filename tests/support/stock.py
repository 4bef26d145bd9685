"""Stock graphs in a folder with a langgraph.json, and a model that plays their agents."""

import json
import re
import shutil
import uuid
from pathlib import Path

from .jobs import job
from .outside import Reply

SOURCES = Path(__file__).parents[1] / "own" / "stock"


def install(folder, monkeypatch, outside, module, *graphs):
    """The path of the langgraph.json. The module is in a package under `src`, and finds the stand-in through `.env`."""
    package = folder / "src" / f"agents_{uuid.uuid4().hex}"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(SOURCES / f"{module}.py", package)
    monkeypatch.setenv("STAND_IN", "")
    monkeypatch.delenv("STAND_IN")  # and again when the test ends
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    (folder / ".env").write_text(f"STAND_IN={outside.url}\nLANGSMITH_TRACING=false\n")
    listed = {name: f"./src/{package.name}/{module}.py:{name}" for name in graphs}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": listed, "env": ".env"}))
    return str(folder / "langgraph.json")


def agent_step(code, **more):
    args = {"messages": [{"role": "user", "content": "{{ item.text }}"}]}
    step = {"id": code, "action": "Do it.", "for_each": "notes", "strategy": "code", "code": code, "args": args}
    return step | {"on_failure": "continue"} | more


def agent_job(code, count=1, step=None, **more):
    return job(count, agent_step(code, **step or {}), **more)


def role_of(body):
    return re.search(r"ROLE (\w+)", json.dumps(body))[1]


def calling(*calls):
    """Each call is a tool's name and its arguments."""
    listed = [
        {"id": uuid.uuid4().hex, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for name, args in calls
    ]
    return Reply(finish="tool_calls", extra={"tool_calls": listed})


def playing(**moves):
    """By role, the calls of each turn. After the last, the agent answers with the last tool result."""

    def script(asked):
        role, messages = role_of(asked.body), asked.body["messages"]
        name = "supervisor" if role == "team" else role
        own = [each for each in messages if each["role"] == "assistant" and each.get("name", name) == name]
        if len(own) < len(moves[role]):
            return calling(*moves[role][len(own)])
        return f"{role} saw {messages[-1]['content']}"

    return script


async def last_words(api, step, thread="job"):
    return {key: output["messages"][-1]["content"] for key, output in (await api.outputs(step, thread)).items()}
