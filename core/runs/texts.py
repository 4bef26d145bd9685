"""A file's text, parsed once and kept by its content and all else that decides the reading."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ..documents.drafts import Draft
from ..documents.readers.formats import format_by_name
from ..documents.text import READER_VERSION, draft_of, is_quick
from ..spec.errors import Unreadable
from ..spec.jsons import Row, digest
from ..spec.limits import FileLimits
from ..store import files, readings
from ..store.records import RunRecord
from ..system.parser_process import suffix_of

Query = Callable[..., Awaitable[Any]]  # runs a function of the store on a connection


@dataclass(frozen=True)
class InputFile:
    name: str
    blob: str
    encoding: str | None
    fault: Row | None  # of a member that could not be unpacked

    @classmethod
    def of(cls, run: RunRecord, input_name: str | None, value: Row, blob: str) -> "InputFile":
        return cls(value["name"], blob, run.profile.get(input_name or "", {}).get("encoding"), value.get("unreadable"))


@dataclass(frozen=True)
class Reading:
    id: str | None  # None for a short text, which is not kept
    draft: Draft


async def reading_of(
    read: Query, write: Query, limits: FileLimits, file: InputFile, given: str | None = None
) -> Reading:
    """The one that was `given` to an item, or else today's, before any OCR."""
    if file.fault:
        raise Unreadable(file.fault["code"], file.fault["message"])
    content = None
    if given is None and format_by_name(file.name) == "text":
        content = await read(files.content, file.blob) or b""
        if is_quick(file.name, content):
            return Reading(None, await draft_of(file.name, content, limits, file.encoding))
    current = digest(file.blob, suffix_of(file.name), file.encoding, READER_VERSION, limits.model_dump())
    for reading in filter(None, (given, current)):
        if stored := await read(readings.get, reading):
            return Reading(reading, Draft.of(stored))
    draft = await draft_of(file.name, content or await read(files.content, file.blob) or b"", limits, file.encoding)
    await write(readings.put, current, file.blob, draft.stored())
    return Reading(current, draft)
