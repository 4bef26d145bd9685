"""From the files that an input names by path to the uploads that a run takes."""

import asyncio

from ...core.control import submissions
from ...core.control.access import Principal
from ...core.edits.input_edits import GIVEN
from ...core.services import Services
from ...core.spec.job import Input
from ...core.store import held_rows
from ...core.store.database import Connection, allow_idling
from ...core.store.records import RunRecord
from .held_keys import HeldKeys, content_check, with_held_keys
from .paths import KeyedFile, open_file, with_ids


async def keyed_as_in(
    conn: Connection, thread: RunRecord | None, name: str, source: Input, files: list[KeyedFile],
    *, fresh: bool = False,
) -> list[KeyedFile]:  # fmt: skip
    """With the keys that the thread's input of that name has for them. A `fresh` start pays again under any keys."""
    if thread is None or source.files is None:
        return files
    tiers = _, present, _ = await held_rows.blobs_by_key(conn, thread.id, name, GIVEN + name)
    has_content = content_check(tiers, thread.workspace, set(thread.file_ids))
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
