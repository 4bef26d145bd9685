"""One call of a tool: who makes it, and what it can use."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from ...core.control import submissions
from ...core.control.access import Principal
from ...core.services import Services
from ...core.spec.job import Input, Strict
from ...core.spec.jsons import Row
from ...core.spec.roles import Role
from ...core.store import runs
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from ..cli.paths import open_file
from .folder import SharedFolder


@dataclass(frozen=True)
class Visit:
    services: Services
    who: Principal
    folder: SharedFolder | None = None  # only on stdio
    placement: submissions.Placement = submissions.ANYWHERE

    async def find(self, thread_id: str) -> RunRecord:
        return await self.services.db.read(runs.find, self.who.workspace, thread_id)

    async def uploaded(self, conn: Connection, inputs: dict[str, Input]) -> dict[str, Input]:
        """With the ids of uploads in place of paths. Over HTTP they are such ids already."""
        taken = dict(inputs)
        for name, source in inputs.items():
            if self.folder is None or not source.file_ids:
                continue
            ids = []
            for key, path in await asyncio.to_thread(self.folder.files_of, name, source):
                with open_file(path) as file:
                    ids.append((await submissions.upload(conn, self.services, self.who, key, file))["id"])
            taken[name] = source.model_copy(update={"files": ids} if source.rows is None else {"rows": ids[0]})
        return taken


@dataclass(frozen=True)
class Offer:
    """A tool of the server. The docstring of `run` describes it to the assistant."""

    run: Callable[[Visit, Any], Awaitable[Row]]
    arguments: type[Strict]
    role: Role
    reads: bool = False
