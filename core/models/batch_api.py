"""Files and batches in OpenAI's shape. Each method raises a Fault for anything but an answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import IO, TYPE_CHECKING, Any, cast

from ..spec.jsons import Row
from ..spec.settings import Api
from .faults import Fault
from .wire import PATHS

if TYPE_CHECKING:
    from openai import AsyncOpenAI
    from openai.types import Batch

    from .chat import Chat

MOST_LINES = 50_000
MOST_BYTES = 100_000_000  # half of OpenAI's limit, since others allow less
REQUEST_SECONDS = 120
TRANSFER_SECONDS = 3600
CLOCKS_DIFFER = 3600
MOST_PAGES = 200


@dataclass(frozen=True)
class Remote:
    """A batch as the provider tells it."""

    id: str
    status: str
    finished: int
    result_files: list[str]
    errors: str

    @classmethod
    def of(cls, batch: "Batch") -> "Remote":
        if not all(isinstance(getattr(batch, name, None), str) for name in ("id", "status")):
            raise Fault("broken", "The answer is no batch.")
        counts, errors = batch.request_counts, (batch.errors and batch.errors.data) or []
        return cls(
            batch.id,
            batch.status,
            (counts.completed or 0) + (counts.failed or 0) if counts else 0,
            [file_id for file_id in (batch.output_file_id, batch.error_file_id) if file_id],
            "; ".join(f"{error.code}: {error.message}" for error in errors[:3]),
        )

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "expired", "cancelled", "failed")


def input_line(number: int, api: Api, body: str) -> bytes:
    return f'{{"custom_id":"{number}","method":"POST","url":"/v1{PATHS[api]}","body":{body}}}\n'.encode()


class BatchApi:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat

    @contextlib.asynccontextmanager
    async def _client(self, seconds: float = REQUEST_SECONDS) -> AsyncIterator["AsyncOpenAI"]:
        try:
            async with asyncio.timeout(seconds):
                with self._chat.faults():
                    yield self._chat.client
        except TimeoutError:
            raise Fault("broken", f"No answer in {seconds:g} s.") from None

    async def check(self) -> None:
        async with self._client() as client:
            listed = await client.batches.with_raw_response.list(limit=1)
        with contextlib.suppress(ValueError, TypeError, KeyError):
            if isinstance(listed.http_response.json()["data"], list | None):
                return
        raise Fault("refused", "its answer is no list of batches")

    async def upload(self, name: str, content: IO[bytes]) -> str:
        async with self._client(TRANSFER_SECONDS) as client:
            return (await client.files.create(file=(name, content, "application/jsonl"), purpose="batch")).id

    async def create(self, file_id: str, api: Api) -> Remote:
        async with self._client() as client:
            endpoint = cast(Any, f"/v1{PATHS[api]}")
            created = await client.batches.create(input_file_id=file_id, endpoint=endpoint, completion_window="24h")
        return Remote.of(created)

    async def find(self, file_id: str, since: datetime) -> Remote | None:
        """Creation has no idempotency key, and the list no filter. It has the newest first."""
        from openai.types import Batch

        async for page in self._pages("/batches", {"limit": 100}):
            for batch in page:
                if batch.get("input_file_id") == file_id:
                    return Remote.of(Batch.construct(**batch))
            newest, oldest = page[0].get("created_at") or 0, page[-1].get("created_at") or 0
            if newest > oldest and oldest < since.timestamp() - CLOCKS_DIFFER:
                break
        return None

    async def _pages(self, path: str, query: Row) -> AsyncIterator[list[Row]]:
        """The `openai` package knows only OpenAI's paging, and would follow another kind for ever."""
        seen: set[str] = set()
        position: Row = {}
        for _ in range(MOST_PAGES):
            async with self._client() as client:
                page = await client.get(path, cast_to=object, options={"params": query | position})
            if not isinstance(page, dict) or not isinstance(page.get("data") or [], list):
                raise Fault("broken", "The answer is no list.")
            entries = [entry for entry in page.get("data") or () if entry["id"] not in seen]
            seen.update(entry["id"] for entry in entries)
            cursor = (page.get("paging") or {}).get("next_cursor")
            if entries:
                yield entries
            elif seen and (cursor or page.get("has_more")):  # what is not found may be further on
                raise Fault("broken", "Its list says that there is more, and gives nothing new.")
            is_last = "cursor" in position or "paging" in page or page.get("has_more") is False
            if not entries or (is_last and not cursor):
                return
            position = {"cursor": cursor} if cursor else {"after": entries[-1]["id"]}
        raise Fault("broken", f"Its list does not end within {MOST_PAGES} pages.")

    async def look(self, batch_id: str) -> Remote:
        async with self._client() as client:
            return Remote.of(await client.batches.retrieve(batch_id))

    async def cancel(self, batch_id: str) -> None:
        async with self._client() as client:
            await client.batches.cancel(batch_id)

    async def download(self, file_id: str, into: IO[bytes]) -> None:
        async with (
            self._client(TRANSFER_SECONDS) as client,
            client.files.with_streaming_response.content(file_id) as response,
        ):
            async for chunk in response.iter_bytes():
                into.write(chunk)

    async def files_named(self, name: str) -> list[str]:
        pages = self._pages("/files", {"purpose": "batch"})
        return [file["id"] async for page in pages for file in page if file.get("filename") == name]

    async def delete(self, file_id: str) -> None:
        try:
            async with self._client() as client:
                await client.files.delete(file_id)
        except Fault as fault:
            if fault.status != 404:
                raise
