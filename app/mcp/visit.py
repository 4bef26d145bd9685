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
from ..cli.uploads import keyed_as_in, uploaded_input
from .folder import SharedFolder


@dataclass(frozen=True)
class Visit:
    services: Services
    who: Principal
    folder: SharedFolder | None = None  # only on stdio
    placement: submissions.Placement = submissions.ANYWHERE

    async def find(self, thread_id: str) -> RunRecord:
        return await self.services.db.read(runs.find, self.who.workspace, thread_id)

    async def uploaded(
        self, conn: Connection, inputs: dict[str, Input], thread: RunRecord | None = None
    ) -> dict[str, Input]:
        """With the ids of uploads in place of paths. Over HTTP they are such ids already."""
        taken = dict(inputs)
        for name, source in inputs.items():
            if self.folder and source.file_ids:
                files = await asyncio.to_thread(self.folder.files_of, name, source)
                files = await keyed_as_in(conn, thread, name, source, files)
                taken[name] = await uploaded_input(conn, self.services, self.who, source, files)
        return taken


@dataclass(frozen=True)
class Offer:
    """A tool of the server. The docstring of `run` describes it to the assistant."""

    run: Callable[[Visit, Any], Awaitable[Row]]
    arguments: type[Strict]
    role: Role
    reads: bool = False
