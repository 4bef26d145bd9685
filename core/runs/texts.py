"""A file's text, parsed once and kept by its content and all else that decides the reading."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import Any

from ..documents.drafts import Draft, Part
from ..documents.readers.formats import format_by_name
from ..documents.text import draft_of, is_quick
from ..spec.errors import Unreadable
from ..spec.jsons import Row, digest
from ..spec.limits import FileLimits
from ..store import files, readings
from ..store.database import Connection
from ..store.records import RunRecord
from ..system.charsets import decode
from ..system.parser_process import READER_VERSION, suffix_of

Query = Callable[..., Awaitable[Any]]  # runs a function of the store on a connection


def query_on(conn: Connection) -> Query:
    """For a caller that is in a transaction already."""

    async def query(function: Query, *args: object) -> Any:
        return await function(conn, *args)

    return query


@dataclass(frozen=True)
class InputFile:
    name: str
    blob: str
    encoding: str | None
    fault: Row | None  # of a member that could not be unpacked
    lineage: str

    @classmethod
    def of(cls, run: RunRecord, input_name: str | None, value: Row, blob: str) -> "InputFile":
        encoding = run.profile.get(input_name or "", {}).get("encoding")
        return cls(value["name"], blob, encoding, value.get("unreadable"), run.lineage)


@dataclass(frozen=True)
class KeptText:
    id: str | None  # None for a short text, which is not kept
    draft: Draft


async def reader_version(conn: Connection, lineage: str) -> int:
    """A thread keeps the readers that it began with, so that no better one makes it pay or act again."""
    return await readings.reader_version(conn, lineage, READER_VERSION)


async def reading_of(
    read: Query, write: Query, limits: FileLimits, file: InputFile, given: str | None = None
) -> KeptText:
    """The one that was `given` to an item, or else the thread's, before any OCR."""
    if file.fault:
        raise Unreadable(file.fault["code"], file.fault["message"])
    if given and (stored := await read(readings.get, given)):
        return KeptText(given, Draft.of(stored))
    content = None
    if format_by_name(file.name) == "text":
        content = await read(files.content, file.blob) or b""
        if is_quick(file.name, content):
            return KeptText(None, await _short_text(read, limits, file, content))
    version = await read(reader_version, file.lineage)
    reading = digest(file.blob, suffix_of(file.name), file.encoding, version, asdict(limits))
    if stored := await read(readings.get, reading):
        return KeptText(reading, Draft.of(stored))
    draft = await _nameless_draft(limits, file, content or await read(files.content, file.blob) or b"")
    await write(readings.put, reading, file.blob, draft.stored())
    return KeptText(reading, draft)


async def _short_text(read: Query, limits: FileLimits, file: InputFile, content: bytes) -> Draft:
    draft = await draft_of(file.name, content, limits, file.encoding)
    if (draft.notices or file.encoding) and await read(reader_version, file.lineage) == 1:
        text, notices = await asyncio.to_thread(decode, file.name, content, file.encoding, by_its_start=True)
        return Draft([Part(text)], notices, draft.settings)
    return draft


async def _nameless_draft(limits: FileLimits, file: InputFile, content: bytes) -> Draft:
    """Every workspace that holds the file gets this draft, so the readers never learn what this one calls it."""
    stand_in = f"the file{suffix_of(file.name)}"
    try:
        return await draft_of(stand_in, content, limits, file.encoding)
    except Unreadable as error:
        raise Unreadable(error.code, str(error).replace(stand_in, file.name, 1)) from None
