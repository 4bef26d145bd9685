"""What a step has written to one of the user's tables, in any run of the lineage."""

import uuid
from collections.abc import AsyncIterator

from ...spec.jsons import digest
from ...spec.tools import Marks
from ...store import written_keys
from ..active import ActiveRun

_PAGE = 5000


class StoredKeys:
    def __init__(self, run: ActiveRun, step: str, connection: str, table: str) -> None:
        self._run, self._step, self._try = run, step, uuid.uuid4().hex
        self._target = written_keys.WrittenTable(run.record.lineage, digest(connection, table))

    async def add(self, keys: list[str]) -> None:
        await self._run.lease.write_shared(written_keys.add, self._target, self._step, self._try, keys)

    async def take_back(self) -> None:
        await self._run.lease.write_shared(written_keys.take_back, self._target, self._try)

    async def remove(self, keys: list[str]) -> None:
        await self._run.lease.write_shared(written_keys.remove, self._target, keys)

    async def marks(self, keys: list[str]) -> dict[str, Marks]:
        return await self._run.lease.read(written_keys.marks, self._target, keys)

    async def set_marks(self, changed: dict[str, Marks]) -> None:
        await self._run.lease.write_shared(written_keys.set_marks, self._target, changed)

    async def __aiter__(self) -> AsyncIterator[str]:
        """What another step of the present plan wrote is that step's own."""
        others, after = self._run.snapshot.steps.keys() - {self._step}, uuid.UUID(int=0)
        while page := await self._run.lease.read(written_keys.page, self._target, after, _PAGE):
            for row in page:
                if row.step not in others:
                    yield row.key
            after = page[-1].hash
