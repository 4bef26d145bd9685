"""Real worker processes that are cheap enough to kill by the hundred."""

import re
import signal
from datetime import timedelta

import psycopg

from .api import eventually
from .forking import Forked, environment
from .site import sql

# These writes are gathered into one statement, which has no inside.
BATCHED = {
    "item_start",
    "reservation",
    "reply",
    "tool_result",
    "item_outcome",
    "intent",
    "action_outcome",
    "parking",
    "item_state",
}


class Worker(Forked):
    log = Forked.stderr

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


class Fleet:
    """`async with` kills the workers that are left."""

    def __init__(self, settings, folder):
        # Most of what a short-lived worker costs the database is the warming of its sessions.
        self.settings, self.folder, self.started = {"pool_size": 2} | settings, folder, []

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for worker in self.started:
            await worker.kill()

    def spawn(self, patch=None, **settings):
        """`crash_at` arms crash points. `patch` names a function that the new process calls first."""
        env, log = environment(self.settings | settings), self.folder / f"worker-{len(self.started)}.log"
        self.started.append(Worker(["worker"], env, self.folder, out=log, err=log, patch=patch))
        return self.started[-1]

    async def start(self, patch=None, **settings):
        worker = self.spawn(patch, **settings)
        await worker.logs("worker_started")
        return worker

    def sql(self, statement, *params):
        return sql(self.settings["database_url"], statement, *params)

    async def bury(self, worker):
        """Wait for kill -9, then remove the worker as another would once its lease had run out."""
        assert await worker.exit_code() == -signal.SIGKILL, worker.log
        # Awaited, since it may have to wait for a lock of an API that runs on this very loop.
        async with await psycopg.AsyncConnection.connect(self.settings["database_url"], autocommit=True) as conn:
            await conn.execute("DELETE FROM perdure.procrastinate_workers WHERE id = %s", [worker.id])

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
