"""From the files that an input names by path to the uploads that a run takes."""

import asyncio

from ...core.control import submissions
from ...core.control.access import Principal
from ...core.documents.archives import is_archive
from ...core.edits.input_edits import GIVEN
from ...core.services import Services
from ...core.spec.job import Input
from ...core.store import held_rows
from ...core.store.database import Connection, allow_idling
from ...core.store.files import upload_id
from ...core.store.records import RunRecord
from .held_keys import HeldKeys, with_held_keys
from .paths import KeyedFile, open_file, with_ids


async def keyed_as_in(
    conn: Connection, thread: RunRecord | None, name: str, source: Input, files: list[KeyedFile],
    *, fresh: bool = False,
) -> list[KeyedFile]:  # fmt: skip
    """With the keys that the thread's input of that name has for them. A `fresh` start pays again under any keys."""
    if thread is None or source.files is None:
        return files
    tiers = _, present, _ = await held_rows.blobs_by_key(conn, thread.id, name, GIVEN + name)
    uploads = set(thread.file_ids)

    def has_content(key: str, content_hash: str) -> bool:
        if is_archive(key):  # only its members are rows
            return upload_id(thread.workspace, key, content_hash) in uploads
        return next((blobs[key] for blobs in tiers if key in blobs), None) == content_hash

    await allow_idling(conn)
    return await asyncio.to_thread(with_held_keys, files, HeldKeys(tiers, has_content, () if fresh else present))


async def uploaded_input(
    conn: Connection, services: Services, who: Principal, source: Input, files: list[KeyedFile]
) -> Input:
    ids = []
    for file in files:
        with open_file(file.path) as opened:
            ids.append((await submissions.upload(conn, services, who, file.key, opened))["id"])
    return with_ids(source, ids)
