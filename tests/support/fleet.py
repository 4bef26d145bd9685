"""Real worker processes that are cheap enough to kill by the hundred."""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
from datetime import timedelta
from functools import cache
from pathlib import Path

import psutil

from .api import eventually
from .site import sql

# These writes are gathered into one statement, which has no inside.
BATCHED = {"item_start", "reservation", "reply", "tool_result", "item_outcome", "intent", "action_outcome", "parking"}


@cache
def _fork_server():
    command = [sys.executable, "-m", "support.fork_server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(command, cwd=Path(__file__).parents[1], text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _ask(**request):
    server = _fork_server()
    print(json.dumps(request), file=server.stdin, flush=True)
    return int(server.stdout.readline())


class Forked:
    def __init__(self, env, log, patch):
        log.touch()
        self._log, self._exit_code = log, None
        self._process = psutil.Process(_ask(env=env, log=str(log), patch=patch))

    @property
    def log(self):
        return self._log.read_text()

    @property
    def id(self):
        """Under which it first registered."""
        found = re.search(r'"worker": (\d+)', self.log)
        return found and int(found[1])

    @property
    def fired(self):
        """The crash point that stopped it, such as `after:reply`."""
        found = re.search(r"crash point (\S+) fired", self.log)
        return found and found[1]

    @property
    def dead(self):
        return self._exit_code is not None or self._process.status() == psutil.STATUS_ZOMBIE

    @property
    def frozen(self):
        return self._exit_code is None and self._process.status() == psutil.STATUS_STOPPED

    def signal(self, number):
        if self._exit_code is None:  # until it is reaped, the id can be no other process's
            os.kill(self._process.pid, number)

    async def exit_code(self):
        if self._exit_code is None:
            await eventually(lambda: self.dead)
            self._exit_code = _ask(reap=self._process.pid)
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
        await eventually(lambda: words in self.log or self.dead)
        assert words in self.log, self.log


class Fleet:
    """`async with` kills the workers that are left."""

    def __init__(self, settings, folder):
        self.settings, self.folder, self.started = settings, folder, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for worker in self.started:
            await worker.kill()

    def spawn(self, patch=None, **settings):
        """`crash_at` arms crash points. `patch` names a function that the new process calls first."""
        env = {
            (name if name.startswith("openai") else f"perdure_{name}").upper(): str(value)
            for name, value in (self.settings | settings).items()
        }
        self.started.append(Forked(env, self.folder / f"worker-{len(self.started)}.log", patch))
        return self.started[-1]

    async def start(self, patch=None, **settings):
        worker = self.spawn(patch, **settings)
        await worker.logs("worker_started")
        return worker

    def sql(self, statement, *params):
        return sql(self.settings["database_url"], statement, *params)

    async def bury(self, worker):
        """Wait for kill -9, then let the worker's lease run out at once."""
        assert await worker.exit_code() == -signal.SIGKILL, worker.log
        self.sql("UPDATE procrastinate_workers SET last_heartbeat = '-infinity' WHERE id = %s", worker.id)

    async def crash(self, point, **settings):
        """Start a worker, and see it die at that point."""
        worker = self.spawn(crash_at=point, **settings)
        await self.bury(worker)
        assert point.startswith(f"{worker.fired}:")

    async def beats_for(self, worker, seconds):
        """Wait until the worker has shown its sign of life for that much longer."""
        statement = "SELECT last_heartbeat AS at FROM procrastinate_workers WHERE id = %s"
        until = self.sql("SELECT now()")[0]["now"] + timedelta(seconds=seconds)
        await eventually(lambda: self.sql(statement, worker.id)[0]["at"] > until)

    def drop_connections(self):
        """Returns how many there were."""
        statement = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'perdure'"""
        return len(self.sql(statement))
