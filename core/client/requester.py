"""Requests to a Perdure server: its answers as typed values, its refusals as `ApiError`, and its outages."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from ..spec.backoff import backoff
from ..spec.resources.common import Page, Problem

M = TypeVar("M", bound=BaseModel)

OUTAGE_SECONDS = 300
_TRANSIENT = (429, 502, 503, 504)


class ApiError(Exception):
    """The server refused. `status` is HTTP's, `code` is stable, and `detail` names the cause."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.detail}"


async def checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    try:
        problem = Problem.model_validate_json(await response.aread())
    except ValidationError:
        detail = f"The answer, {response.status_code} {response.reason_phrase}, did not come from Perdure."
        raise ApiError(response.status_code, "unexpected_response", detail) from None
    raise ApiError(response.status_code, problem.code, problem.detail)


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


class Requester:
    def __init__(self, http: httpx2.AsyncClient) -> None:
        self.http = http

    async def send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        return await checked(await self.http.request(method, path, **options))

    async def save(self, path: str, query: dict[str, Any], file: Path) -> None:
        """The file is touched only once the whole answer has come."""
        with tempfile.TemporaryFile() as received:
            async with self.http.stream("GET", path, params=query) as response:
                async for piece in (await checked(response)).aiter_bytes():
                    received.write(piece)
            received.seek(0)
            with await asyncio.to_thread(open, file, "wb") as saved:
                await asyncio.to_thread(shutil.copyfileobj, received, saved)

    async def fetch(self, shape: type[M], method: str, path: str, **options: Any) -> M:
        response = await self.send(method, path, **options)
        try:
            return shape.model_validate_json(response.content)
        except ValidationError as error:
            detail = f"The answer to {method} /v1/{path} is not what Perdure sends. Check the URL."
            raise ApiError(response.status_code, "unexpected_response", detail) from error

    async def pages(self, shape: type[Page[M]], path: str, **query: Any) -> AsyncGenerator[M]:
        while True:
            page = await self.fetch(shape, "GET", path, params=given(**query))
            for each in page.data:
                yield each
            if page.next is None:
                return
            query["after"] = page.next


class Polling:
    """Paces a loop of reads. Once the server has answered, it may be away for OUTAGE_SECONDS."""

    def __init__(self) -> None:
        self._pauses, self._give_up_at = 0, 0.0

    def answered(self) -> None:
        self._give_up_at = time.monotonic() + OUTAGE_SECONDS

    @contextmanager
    def bearing_outages(self) -> Iterator[None]:
        try:
            yield
        except (ApiError, httpx2.TransportError) as error:
            is_refusal = isinstance(error, ApiError) and error.status not in _TRANSIENT
            if is_refusal or time.monotonic() >= self._give_up_at:
                raise

    async def pause(self) -> None:
        await asyncio.sleep(backoff(0.05, self._pauses, 1))
        self._pauses += 1
