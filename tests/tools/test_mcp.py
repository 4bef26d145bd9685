import asyncio
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from perdure.core.spec.errors import Failure
from perdure.core.spec.job import Grant
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import NotDone
from perdure.core.tools import discovery
from perdure.core.tools.discovery import open_toolbox
from perdure.core.tools.invocation import check_call

COMMAND = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


@contextmanager
def http_server(port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        process.kill()
        process.wait()


async def assert_in_doubt(call):
    with pytest.raises(Failure) as failed:
        await call
    assert not isinstance(failed.value, NotDone)


async def test_a_server_on_stdio(use, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-the-child")
    async with open_toolbox(Settings(mcp={"notes": {"command": COMMAND, "env": {"MINE": "1"}}}), []) as toolbox:
        assert toolbox.broken == {}
        about, add = toolbox.tools["notes_about"], toolbox.tools["notes_add_note"]
        assert (about.acts({}), about.needs_grant, about.description) == (False, True, "Describe this process.")
        check_call(toolbox, Settings(), about.name, {}, Grant(), "default")
        with pytest.raises(NotDone, match="'interns' may not use 'notes_about'"):
            check_call(toolbox, Settings(), about.name, {}, Grant(), "interns")
        assert (add.acts({}), add.idempotent, toolbox.tools["notes_fail"].idempotent) == (True, True, False)
        assert await use(add, {"text": "a"}) == {"text": "Added a\n[image left out: only text is passed on]"}
        first = await use(about, {})
        assert first["env"]["MINE"] == "1" and "OPENAI_API_KEY" not in first["env"]

        await assert_in_doubt(use(toolbox.tools["notes_fail"], {}))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(use(toolbox.tools["notes_hang"], {}), 0.2)
        assert (await use(about, {}))["pid"] == first["pid"]

        await assert_in_doubt(use(toolbox.tools["notes_die"], {}))
        (second,) = {answer["pid"] for answer in await asyncio.gather(*(use(about, {}) for _ in range(5)))}
        assert second != first["pid"]
    assert not psutil.pid_exists(second)


async def test_a_server_over_http_that_goes_away_and_comes_back(use):
    with http_server() as port:
        settings = Settings(mcp={"crm": {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Token": "t"}}})
        async with open_toolbox(settings, []) as toolbox:
            about, add = toolbox.tools["crm_about"], toolbox.tools["crm_add_note"]
            first = await use(about, {})
            assert first["token"] == "t"
            await assert_in_doubt(use(toolbox.tools["crm_die"], {}))
            await asyncio.to_thread(psutil.Process(first["pid"]).wait)
            with pytest.raises(NotDone, match="cannot be reached"):
                await use(add, {"text": "a"})
            with http_server(port):
                assert (await use(about, {}))["pid"] != first["pid"]


async def test_servers_that_do_not_start_say_why(closed_port, tmp_path):
    complains = "import os, sys; sys.exit('bad token ' + os.environ['TOKEN'])"
    servers = {
        "missing": {"command": [str(tmp_path / "absent")]},
        "exits": {"command": [sys.executable, "-c", complains], "env": {"TOKEN": "s3cret-s3cret"}},
        "down": {"url": f"http://127.0.0.1:{closed_port}/mcp"},
        "empty": {},
    }
    async with open_toolbox(Settings(mcp=servers), []) as toolbox:
        assert toolbox.tools == {}
        assert "absent" in toolbox.broken["mcp.missing"]
        assert "bad token [secret]" in toolbox.broken["mcp.exits"]
        assert "ConnectError" in toolbox.broken["mcp.down"]
        assert "`command` or `url`" in toolbox.broken["mcp.empty"]


async def test_a_silent_server_is_given_up_and_ended(monkeypatch):
    monkeypatch.setattr(discovery, "LOAD_SECONDS", 0.3)
    before = set(psutil.Process().children())
    silent = {"command": [sys.executable, "-c", "import sys; sys.stdin.read()"]}
    async with open_toolbox(Settings(mcp={"silent": silent}), []) as toolbox:
        assert toolbox.broken == {"mcp.silent": "It does not answer."}
    assert set(psutil.Process().children()) <= before
