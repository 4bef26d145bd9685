"""Perdure under test: in this process, where that is enough, or as real processes, where one is to be killed."""

import contextlib
import os
import socket
import sys
from pathlib import Path

import httpx2
import psycopg
from psycopg.rows import dict_row

from perdure.app.api.server import create_app
from perdure.app.startup import open_services, shared_queues
from perdure.app.worker.worker import Worker
from perdure.core.spec.settings import Settings

from .api import Api
from .forking import Forked, environment
from .outside import MODEL

PERDURE = str(Path(sys.executable).with_name("perdure"))
API_KEY = "sk-a-key-that-must-not-leak"
_SQL_OPTIONS = {
    "autocommit": True,
    "row_factory": dict_row,
    "application_name": "spare",
    "options": "-c search_path=perdure",
}

_last_connections, _warm_routes = {}, {}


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
        "ocr_slots": 0,  # whether or not the extra is installed
        "requests_per_minute": 1_000_000,
    }


def sql(database_url, statement, *params, prepare=False):
    """Keeps its last connections, since tests poll with it and a new one costs fifty such statements."""
    if conn := _last_connections.pop(database_url, None):
        try:
            conn.execute("RESET ALL")
        except psycopg.OperationalError:
            conn = None
    while len(_last_connections) > 1:
        _last_connections.pop(next(iter(_last_connections))).close()
    conn = _last_connections[database_url] = conn or psycopg.connect(database_url, **_SQL_OPTIONS)
    cursor = conn.execute(statement, params or None, prepare=prepare)
    return cursor.fetchall() if cursor.description else None


def _with_warm_routes(app):
    """FastAPI analyses a router's signatures anew in each application, which costs as much as a small run."""
    routes = app.router.routes
    for place, route in enumerate(routes):
        if router := getattr(route, "original_router", None):
            routes[place] = _warm_routes.setdefault(id(router), route)
    return app


@contextlib.asynccontextmanager
async def in_process(settings, *, worker=True):
    """An Api, with `services` and `app` on it."""
    async with open_services(Settings(**settings)) as services, contextlib.AsyncExitStack() as stack:
        working = (
            await stack.enter_async_context(Worker(services, shared_queues(services.settings))) if worker else None
        )
        app = _with_warm_routes(create_app(services, on_change=working and working.nudge))
        http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1")
        api = Api(await stack.enter_async_context(http))
        api.services, api.app = services, app
        yield api


class Processes:
    """Starts real `perdure` processes, and kills those that are left at the end."""

    def __init__(self, settings, folder):
        self.settings, self.folder, self.started = settings, folder, []
        self._clients = contextlib.AsyncExitStack()

    def spawn(self, *arguments, stdin=os.devnull, patch=None, **settings):
        """A setting of None is left unset. `crash_at` arms a crash point. `stdin` is a path, or a terminal's number."""
        out, err = (self.folder / f"process-{len(self.started)}.{stream}" for stream in ("out", "err"))
        stdin = os.ttyname(stdin) if isinstance(stdin, int) else stdin
        env = environment(self.settings | settings)
        self.started.append(Forked(arguments, env, self.folder, stdin=stdin, out=out, err=err, patch=patch))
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
        api = Api(
            await self._clients.enter_async_context(httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False))
        )
        api.process, api.url = process, url
        return api

    async def close(self):
        await self._clients.aclose()
        for process in self.started:
            await process.kill()
