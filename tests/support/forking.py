"""Real `perdure` processes, forked from one that has done the imports. See `fork_server`."""

import atexit
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from .api import eventually

servers = []  # the first is used


def _start_server():
    command = [sys.executable, "-m", "support.fork_server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, cwd=Path(__file__).parents[1], text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _ask(**request):
    if not servers:
        servers.append(_start_server())
    server = servers[0]
    print(json.dumps(request, default=str), file=server.stdin, flush=True)
    return int(server.stdout.readline())


def environment(settings):
    """This process's, with the settings. One of None is left unset."""
    named = {name if name.startswith("openai") else f"perdure_{name}": value for name, value in settings.items()}
    texts = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in named.items()}
    return os.environ | {name.upper(): str(value) for name, value in texts.items() if value is not None}


class Forked:
    """`perdure ARGUMENTS`. Its streams are paths. `patch` names a function that it calls first."""

    def __init__(self, arguments, env, folder, *, out, err, stdin=os.devnull, patch=None):
        out.touch()
        err.touch()
        self._out, self._err, self._exit_code = out, err, None
        self.pid = _ask(
            arguments=[*map(str, arguments)], env=env, folder=folder, streams=[stdin, out, err], patch=patch
        )
        self._process = psutil.Process(self.pid)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def dead(self):
        return self._exit_code is not None or self._process.status() == psutil.STATUS_ZOMBIE

    @property
    def frozen(self):
        return self._exit_code is None and self._process.status() == psutil.STATUS_STOPPED

    def signal(self, number):
        if self._exit_code is None:  # until it is reaped, the id can be no other process's
            os.kill(self.pid, number)

    async def exit_code(self):
        await eventually(lambda: self.dead, 120)
        if self._exit_code is None:
            self._exit_code = _ask(reap=self.pid)
        return self._exit_code

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.exit_code()

    async def freeze(self):
        self.signal(signal.SIGSTOP)
        await eventually(lambda: self.frozen)

    def thaw(self):
        self.signal(signal.SIGCONT)

    async def logs(self, words):
        await eventually(lambda: words in self.stderr or self.dead)
        assert words in self.stderr, self.stderr
