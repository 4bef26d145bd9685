"""How a control command reaches its runs: always through the API, in this process or at `--url`."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import TypeVar

import httpx2

from ...core.client.asynchronous import AsyncClient
from ...core.client.requester import ApiError
from ...core.spec.errors import Invalid, Refusal, Unavailable
from ...core.spec.resources.runs import Run
from ...core.spec.settings import Settings
from .common import say

T = TypeVar("T")

_BAD_USAGE = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


async def through_api(
    settings: Settings, url: str | None, key: str | None, request: Callable[[AsyncClient], Awaitable[T]]
) -> T:
    try:
        if url is not None:
            async with _remote(url, key) as client:
                return await request(client)
        async with _local(settings) as (client, any_worker):
            answer = await request(client)
            if isinstance(answer, Run) and answer.status in ("queued", "running") and not await any_worker():
                say("No worker is running. Start `perdure worker` or, if `perdure run` began this run, repeat that.")
            return answer
    except ApiError as error:
        if error.status == HTTPStatus.UNAUTHORIZED:
            raise Refusal("The server needs a valid API key. Set PERDURE_API_KEY, or pass --key.") from None
        raise (Invalid if error.status in _BAD_USAGE else Refusal)(error.detail, error.code) from None
    except httpx2.TransportError as error:
        cause = str(error) or type(error).__name__
        raise Unavailable(f"The server did not answer ({cause}). Check --url, and that `perdure serve` runs.") from None


def _remote(url: str, key: str | None) -> AsyncClient:
    if not url.startswith(("http://", "https://")):
        raise Invalid("--url starts with http:// or https://, as in http://127.0.0.1:8000.")
    try:
        return AsyncClient(url, key=key)
    except (ValueError, httpx2.InvalidURL) as error:
        raise Invalid(f"--url or the key cannot be used: {error}") from None


@contextlib.asynccontextmanager
async def _local(settings: Settings) -> AsyncIterator[tuple[AsyncClient, Callable[[], Awaitable[bool]]]]:
    from ...core.control.access import LOCAL
    from ...core.store import dispatch
    from ..api.server import create_app
    from ..startup import open_services

    async with open_services(settings) as services:
        transport = httpx2.ASGITransport(create_app(services, trusted=LOCAL))
        async with AsyncClient(transport=transport) as client:
            yield client, lambda: services.db.read(dispatch.any_worker, settings.lease_seconds)
