"""Archives as files of their own. The members are stored, a few at a time, and the archive never is in memory."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from typing import IO

from ..documents.archives import ArchiveMember, Unpacked, is_archive, unpacked
from ..documents.member_names import MemberName, paths_in
from ..spec.errors import TooLarge, Unreadable
from ..spec.jsons import Row, clean
from ..spec.limits import MB, FileLimits
from ..store import files, members
from ..store.database import Connection, allow_idling

_GROUP_BYTES, _GROUP_FILES = 16 * MB, 1000
_NO_CONTENT = files.content_hash(b"")


async def stored_members(
    conn: Connection, name: str, archive: IO[bytes], limits: FileLimits
) -> AsyncIterator[list[Row]]:
    """In groups, whose contents have been stored: each with its `path`, `size`, `blob` and `fault`."""
    await allow_idling(conn)
    try:
        async with unpacked(name, archive, limits) as found:
            for group in _groups(found.members):
                await files.put_blobs(conn, await asyncio.to_thread(_contents, found, group))
                yield [clean(vars(member)) | {"blob": member.blob or _NO_CONTENT} for member in group]
    except Unreadable as error:
        raise TooLarge(str(error)) from None


def _contents(found: Unpacked, group: list[ArchiveMember]) -> dict[str, bytes]:
    return {member.blob or _NO_CONTENT: found.content(member) for member in group}


def _groups(found: list[ArchiveMember]) -> Iterator[list[ArchiveMember]]:
    group: list[ArchiveMember] = []
    size = 0
    for member in found:
        if group and (size + member.size > _GROUP_BYTES or len(group) == _GROUP_FILES):
            yield group
            group, size = [], 0
        group.append(member)
        size += member.size
    yield group


async def with_members(
    conn: Connection, found: list[Row], limits: FileLimits, encoding: str | None
) -> tuple[list[Row], list[str]]:
    """Files with their `name`, `blob` and `size`, each archive replaced by its members. Then notices on their names."""
    listed: list[Row] = []
    notices: list[str] = []
    for file in found:
        if not is_archive(file["name"]):
            listed.append(file)
            continue
        inner = await members.of(conn, file["id"]) if file["blob"] is None else await _unpack(conn, file, limits)
        paths, guessed = paths_in([MemberName(member["path"], member["written"]) for member in inner], encoding)
        for member, path in zip(inner, paths, strict=True):
            listed.append(member | {"name": f"{file['name']}/{path}" if path else file["name"]})
        notices += [f"{file['name']} {notice}" for notice in guessed]
    return listed, notices


async def _unpack(conn: Connection, file: Row, limits: FileLimits) -> list[Row]:
    """One that is kept whole, as from a connection."""
    with tempfile.TemporaryFile() as archive:
        await asyncio.to_thread(archive.write, await files.content(conn, file["blob"]) or b"")
        archive.flush()
        return [member async for group in stored_members(conn, file["name"], archive, limits) for member in group]
