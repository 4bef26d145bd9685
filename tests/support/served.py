"""The in-process API on a real socket whose connections can be cut, and API keys for it."""

import asyncio
import contextlib
import socket

import uvicorn

from perdure.core.control.access import Principal, create_key


async def new_key(api, name, role="operator", workspace="default"):
    return await api.services.db.write(create_key, Principal(name, workspace, role))


class Served:
    """`url` reaches the app. `requests` holds the ASGI scope of each request."""

    def __init__(self, app):
        self._app, self.requests = app, []

    async def _recording(self, scope, receive, send):
        self.requests.append(scope)
        await self._app(scope, receive, send)

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            self._recording, interface="asgi3", lifespan="off", log_config=None, timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._server.capture_signals = contextlib.nullcontext
        self._serving = asyncio.create_task(self._server.serve([listener]))
        return self

    async def __aexit__(self, *_):
        self._server.should_exit = True
        await self._serving

    @property
    def connections(self):
        return list(self._server.server_state.connections)

    def cut(self):
        """Break every open connection, as a crash of the server would."""
        assert self.connections
        for connection in self.connections:
            connection.transport.abort()

    def sent(self, header):
        return [value.decode() for scope in self.requests for name, value in scope["headers"] if name == header]
