"""From the files that an input names by path to the uploads that a run takes."""

from ...core.control import submissions
from ...core.control.access import Principal
from ...core.services import Services
from ...core.spec.job import Input
from ...core.store.database import Connection
from .paths import KeyedFile, open_file, with_ids


async def uploaded_input(
    conn: Connection, services: Services, who: Principal, source: Input, files: list[KeyedFile]
) -> Input:
    ids = []
    for key, path in files:
        with open_file(path) as file:
            ids.append((await submissions.upload(conn, services, who, key, file))["id"])
    return with_ids(source, ids)
