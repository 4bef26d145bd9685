"""`perdure mcp`: the server as an assistant's child process. Its jobs run in a worker that outlives it."""

import asyncio
import contextlib
import os
from pathlib import Path

import psycopg
from mcp.server.stdio import stdio_server

from ...core.control.access import Principal
from ...core.control.submissions import Placement
from ...core.services import Services
from ...core.spec.settings import Settings
from ..startup import home_of, model_server_queue, open_services
from ..worker.on_demand import Summoner
from .folder import SharedFolder
from .server import new_server
from .visit import Visit

ASSISTANT = Principal("assistant")
LOOK_SECONDS = 2


class _Host:
    """Opens the database at the first call, since a first start takes longer than an assistant waits for a greeting."""

    def __init__(self, settings: Settings, folder: SharedFolder) -> None:
        self._settings, self._folder = settings, folder
        self._services: asyncio.Future[Services] | None = None
        self._holding: asyncio.Task[None] | None = None
        self._summoner: Summoner | None = None

    async def visit(self) -> Visit:
        if self._services is None:
            self._services = asyncio.get_running_loop().create_future()
            self._holding = asyncio.create_task(self._hold(self._services))
        placement = Placement(model_server_queue(self._settings, self._settings.model))
        return Visit(await asyncio.shield(self._services), ASSISTANT, self._folder, placement)

    async def _hold(self, opened: asyncio.Future[Services]) -> None:
        try:
            async with open_services(self._settings) as services:
                self._summoner = Summoner(services)
                opened.set_result(services)
                while True:  # for a run that a person's decision has sent on, or whose worker has died
                    await self.summon()
                    await asyncio.sleep(LOOK_SECONDS)
        except Exception as error:
            self._services = self._summoner = None  # the next call tries again
            if not opened.done():
                opened.set_exception(error)

    async def summon(self) -> None:
        if self._summoner:
            with contextlib.suppress(psycopg.Error):
                await self._summoner.summon()

    async def close(self) -> None:
        if self._holding:
            self._holding.cancel()
            await asyncio.wait([self._holding])


async def serve_stdio(settings: Settings) -> None:
    private = (home_of(settings), Path(os.environ.get("PERDURE_CONFIG") or "perdure.toml"))
    folder = SharedFolder(Path.cwd().resolve(), tuple(path.resolve() for path in private))
    host = _Host(settings, folder)
    about_files = f"A FILE is a path, a folder or a glob inside {folder.root}, and relative to it."
    server = new_server(ASSISTANT, about_files, host.visit, host.summon)
    try:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    finally:
        await host.close()
