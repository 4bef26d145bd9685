"""The texts that an item's quotes stand in: its own row or file or, for a group, one of its members'."""

from dataclasses import dataclass
from typing import Any

from ..documents.text import DocumentText, document_of
from ..runs.snapshot import Snapshot, origin_of_members
from ..runs.texts import InputFile, Query, reading_of
from ..spec.errors import NotFound
from ..spec.jsons import clip, quotable
from ..spec.limits import FileLimits
from ..store import inputs
from ..store.records import ItemRecord, StepRecord


def members_of(step: StepRecord, item: ItemRecord) -> list[str]:
    return item.input.get("members", []) if step.spec.reads_members and item.input else []


def _reading_of(item: ItemRecord, file: str) -> str | None:
    """The one in which its quotes were found."""
    own = (item.result.own(name, outdated_too=True) for name in item.states or {})
    for evidence in [*(item.evidence or {}).values(), *(cell.evidence for cell in own if cell)]:
        for proof in filter(None, evidence if isinstance(evidence, list) else [evidence]):
            place = proof.get("passage") or proof
            if place.get("file") == file and "reading" in place:
                return place["reading"]
    return None


@dataclass(frozen=True)
class ItemSource:
    name: str
    row: Any
    file: InputFile | None
    reading: str | None  # the one that the item was given


async def source_of(
    read: Query, snapshot: Snapshot, step: StepRecord, item: ItemRecord, member: str | None = None
) -> ItemSource:
    origin, name, value, blob, given = snapshot.origin(step), item.key, item.input, item.blob, item.reading
    if member is not None:
        origin = origin_of_members(snapshot, step)
        found = await read(inputs.page, snapshot.run.id, origin, 0, 1, member)
        if not found or member not in members_of(step, item):
            raise NotFound(f"The item '{item.key}' was not made from a file '{clip(member, 200)}'.")
        name, value, blob, given = member, found[0]["value"], found[0]["blob"], _reading_of(item, member)
    return ItemSource(name, value, None if blob is None else InputFile.of(snapshot.run, origin, value, blob), given)


async def document_for(
    read: Query, write: Query, limits: FileLimits, snapshot: Snapshot, step: StepRecord, item: ItemRecord,
    member: str | None = None,
) -> DocumentText:  # fmt: skip
    source = await source_of(read, snapshot, step, item, member)
    if source.file is None:
        return DocumentText(quotable(source.row))
    return document_of(source.name, (await reading_of(read, write, limits, source.file, source.reading)).draft)
