"""/mcp on the server. The guard has checked the key by the time a request comes here."""

from starlette.types import Receive, Scope, Send

from ...core.services import Services

_FILES = "A FILE is the id that this server's POST /v1/files gave for an upload. Paths cannot be used."


class McpRoute:
    """Keeps no session, so each request stands on its own key, and any of several servers can answer it."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager  # it takes about a second

        from .server import new_server
        from .visit import Visit

        who, most = scope["state"]["who"], self._services.settings.max_request_bytes

        async def visit() -> Visit:
            return Visit(self._services, who)

        server = new_server(who, _FILES, visit)
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True, max_request_body_size=most)
        async with manager.run():
            await manager.handle_request(scope, receive, send)
