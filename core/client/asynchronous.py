"""The HTTP API from asyncio. Each route is written once, in a base class: `Client` is derived from this one."""

import os
from typing import Self

import httpx2

from .accuracy_routes import AccuracyRoutes
from .requester import Requester
from .run_routes import RunRoutes
from .table_routes import TableRoutes
from .workspace_routes import WorkspaceRoutes


class AsyncClient(RunRoutes, TableRoutes, AccuracyRoutes, WorkspaceRoutes):
    """A Perdure server. A refusal raises `ApiError`, and a server out of reach `httpx2.TransportError`.

    Args:
        key: An API key. By default PERDURE_API_KEY, if that is set.
        timeout: Seconds of silence after which a request is given up.
        transport: For a proxy, certificates or an application in the same process.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        timeout: float = 600,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        key = (key or os.environ.get("PERDURE_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):  # httpx2 would quote it in its error
            raise ValueError("The API key holds a character that no key has.")
        http = httpx2.AsyncClient(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            transport=transport,
        )
        self._api = Requester(http)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._api.http.aclose()
