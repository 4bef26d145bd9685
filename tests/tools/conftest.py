import socket
from dataclasses import dataclass, field

import jsonschema
import pytest
from aiohttp import web

from perdure.core.spec.errors import NotFound
from perdure.core.spec.job import Grant
from perdure.core.spec.settings import Settings
from perdure.core.spec.tools import ToolCall


@dataclass
class Artifacts:
    files: dict

    async def artifact(self, name):
        if name not in self.files:
            raise NotFound(f"There is no artifact {name}.")
        return self.files[name]


@pytest.fixture
def use():
    """Calls a tool in the engine's order: schema, guard, run."""

    async def use(tool, args, *, grant=None, artifacts=None, key="key-1", **settings):
        settings, grant = Settings(**{"http_allow": ["127.0.0.1"]} | settings), Grant(**grant or {})
        jsonschema.validate(args, tool.parameters)
        tool.guard(args, grant, settings)
        return await tool.run(
            ToolCall(args, grant, settings, Artifacts(artifacts or {}), key if tool.acts(args) else None)
        )

    return use


@dataclass
class Site:
    port: int = 0
    answers: dict = field(default_factory=dict)  # by path: arguments of a web.Response, or a handler
    requests: list = field(default_factory=list)
    bodies: list = field(default_factory=list)

    def url(self, path="/", host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    def redirect(self, path, status, to):
        self.answers[path] = {"status": status, "headers": {"Location": to}}

    async def handle(self, request):
        self.requests.append(request)
        self.bodies.append(await request.read())
        answer = self.answers.get(request.path, {"text": "ok"})
        return await answer(request) if callable(answer) else web.Response(**answer)


async def serve():
    site = Site()
    runner = web.ServerRunner(web.Server(site.handle), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    site.port = runner.addresses[0][1]
    yield site
    await runner.cleanup()


site = pytest.fixture(serve, name="site")
other_site = pytest.fixture(serve, name="other_site")


@pytest.fixture
def closed_port():
    """Bound, so that nothing else takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
