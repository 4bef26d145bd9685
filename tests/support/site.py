"""Perdure under test: in this process, where that is enough, or as real processes, where one is to be killed."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg
from psycopg.rows import dict_row

from perdure.app.api.server import create_app
from perdure.app.wiring import open_services, shared_queues
from perdure.app.worker.worker import Worker
from perdure.core.spec.settings import Settings

from .api import Api, eventually
from .outside import MODEL

PERDURE = str(Path(sys.executable).with_name("perdure"))
API_KEY = "sk-a-key-that-must-not-leak"


def quick_settings(database_url, outside):
    """Short waits. The lease is long, so that a busy machine causes no take-over that a test did not ask for."""
    return {
        "database_url": database_url,
        "openai_base_url": f"{outside.url}/v1",
        "openai_api_key": API_KEY,
        "model": MODEL,
        "http_allow": "127.0.0.1",
        "poll_seconds": 0.05,
        "heartbeat_seconds": 0.1,
        "lease_seconds": 30,
        "backoff_seconds": 0.01,
        "drain_seconds": 1,
        "requests_per_minute": 1_000_000,
    }


def sql(database_url, statement, *params):
    with psycopg.connect(database_url, autocommit=True, row_factory=dict_row, options="-c search_path=perdure") as conn:
        cursor = conn.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None


@contextlib.asynccontextmanager
async def in_process(settings, *, worker=True):
    """An Api, with `services` and `app` on it."""
    async with open_services(Settings(**settings)) as services, contextlib.AsyncExitStack() as stack:
        working = (
            await stack.enter_async_context(Worker(services, shared_queues(services.settings))) if worker else None
        )
        app = create_app(services, on_change=working and working.nudge)
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
        api = Api(await stack.enter_async_context(http))
        api.services, api.app = services, app
        yield api


class Process:
    def __init__(self, arguments, env, folder, number, stdin):
        self._out, self._err = folder / f"process-{number}.out", folder / f"process-{number}.err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(
                [PERDURE, *map(str, arguments)], env=env, cwd=folder, stdin=stdin, stdout=out, stderr=err
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def signal(self, number):
        self.popen.send_signal(number)

    async def exit_code(self):
        return await asyncio.to_thread(self.popen.wait, 120)

    async def kill(self):
        self.signal(signal.SIGKILL)
        await self.exit_code()

    async def logs(self, words):
        await eventually(lambda: words in self.stderr or self.popen.poll() is not None)
        assert words in self.stderr, self.stderr


class Processes:
    """Starts real `perdure` processes, and kills those that are left at the end."""

    def __init__(self, settings, folder):
        self.settings, self.folder, self.started = settings, folder, []
        self._clients = contextlib.AsyncExitStack()

    def spawn(self, *arguments, stdin=subprocess.DEVNULL, **settings):
        """A setting of None is left unset. `crash_at` arms a crash point."""
        named = {
            name if name.startswith("openai") else f"perdure_{name}": v
            for name, v in (self.settings | settings).items()
        }
        env = os.environ | {name.upper(): str(value) for name, value in named.items() if value is not None}
        self.started.append(Process(arguments, env, self.folder, len(self.started), stdin))
        return self.started[-1]

    async def command(self, *arguments, expect=0, **settings):
        process = self.spawn(*arguments, **settings)
        assert await process.exit_code() == expect, process.stderr
        return process

    async def worker(self, **settings):
        process = self.spawn("worker", **settings)
        await process.logs("worker_started")
        return process

    async def serve(self, *options, **settings):
        """An Api, with `process` and `url` on it."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        process = self.spawn("serve", "--port", port, *options, **settings)
        await process.logs("listening")
        url = f"http://127.0.0.1:{port}"
        api = Api(await self._clients.enter_async_context(httpx.AsyncClient(base_url=url, timeout=60, trust_env=False)))
        api.process, api.url = process, url
        return api

    async def close(self):
        await self._clients.aclose()
        for process in self.started:
            await process.kill()
