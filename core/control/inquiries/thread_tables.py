"""A thread's inputs and steps as tables for SQL, in any status. A step has the rows that have succeeded so far."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...cells import tables
from ...compute.sql import spool_query, spooled_rows
from ...compute.sql_tables import EXAMPLE_CELL, EXAMPLE_ENTRY, cell_rows, example_row, joined_by_key, table_row
from ...exports.spooled_entries import SpooledEntries
from ...runs.row_origins import origin_of_rows
from ...runs.snapshot import Snapshot
from ...services import Services
from ...spec.errors import Failure
from ...spec.jsons import Row
from ...spec.list_sources import ListSource, lists_of
from ...spec.references import CELLS, tables_named
from ...spec.shapes import table_fields
from ...spec.tools import Entry, as_row
from ...store import inputs
from ...store.item_search import Sought
from ...store.records import StepRecord
from ...system.isolation import working_for

_SUCCEEDED = Sought(status="succeeded")


class ThreadTables:
    """Each step is read once, so all that is worked out from one of these agrees, even while the run goes on."""

    def __init__(self, services: Services, snapshot: Snapshot, only: Mapping[str, set[str]] | None = None) -> None:
        """`only` names, for some inputs, all the columns that may be read."""
        self.snapshot = snapshot
        self.steps: dict[str, StepRecord] = {step.id: step for step in snapshot.top}
        self._services, self._only = services, only or {}
        self._read: dict[str, Sequence[Entry]] = {}

    @property
    def names(self) -> list[str]:
        return [*self.snapshot.run.profile, *self.steps]

    async def entries(self, name: str) -> Sequence[Entry]:
        """Of a step."""
        if name not in self._read:
            db, step = self._services.db, self.steps[name]
            if step.spec.has_items:
                self._read[name] = spooled = SpooledEntries()
                async for item in tables.each_item(db, self.snapshot, step, Sought()):
                    if item.status == "succeeded" or item.output is not None:  # it keeps its cells while it is redone
                        spooled.append(replace(item.entry, error=None))
            else:
                self._read[name] = await tables.entries_of(db, self.snapshot, step, _SUCCEEDED, [])
        return self._read[name]

    async def each_entry(self, name: str) -> AsyncIterator[Entry]:
        for count, entry in enumerate(await self.entries(name), 1):
            yield entry
            if count % tables.PAGE == 0:
                await asyncio.sleep(0)

    async def rows(self, name: str, *, is_joined: bool = False) -> AsyncIterator[Row]:
        if name in self.steps:
            async for entry in self.each_entry(name):
                yield table_row(name, entry, is_joined=is_joined)
            return
        after, only = 0, self._only.get(name)
        revision = self.snapshot.revision
        read = inputs.page if revision is None else partial(inputs.page_at, revision=revision)
        while page := await self._services.db.read(read, self.snapshot.run.id, name, after, tables.PAGE):
            for row in page:
                value = {
                    column: cell for column, cell in as_row(row["value"]).items() if only is None or column in only
                }
                yield table_row(name, Entry(row["key"], value), is_joined=is_joined)
            after = page[-1]["position"]

    async def _list_rows(self, step: str, listed: ListSource) -> AsyncIterator[Row]:
        async for entry in self.each_entry(step):
            for row in listed.rows(entry):
                if row.value:
                    yield table_row(step, row)

    async def _cells(self) -> AsyncIterator[Row]:
        for name in self.steps:
            async for entry in self.each_entry(name):
                for row in cell_rows(name, entry):
                    yield row

    async def select(self, sql: str, most_rows: int) -> list[Row]:
        """A `Failure` says how to mend the query."""
        origins = {
            name: origin_of_rows(self.snapshot, self.steps[name]) if name in self.steps else name
            for name in tables_named(sql, self.names)
        }
        joined = joined_by_key(sql, origins)
        named = {name: self.rows(name, is_joined=name in joined) for name in origins}
        examples = {name: example_row(table_fields(self.steps[name].spec)) for name in named if name in self.steps}
        for step in self.steps.values():
            for field in lists_of(step.spec):
                name, listed = f"{step.id}.{field}", ListSource.of(step.spec, field)
                if listed and tables_named(sql, [name]):
                    named[name] = self._list_rows(step.id, listed)
                    examples[name] = example_row(listed.fields) | EXAMPLE_ENTRY
        if CELLS not in self.names and tables_named(sql, [CELLS]):
            named[CELLS], examples[CELLS] = self._cells(), EXAMPLE_CELL
        settings = self._services.settings
        before = working_for.set(self.snapshot.run.workspace)
        try:
            with tempfile.TemporaryFile() as result:
                await spool_query(sql, named, settings.limits, most_rows, examples, result)
                if result.seek(0, 2) > settings.max_request_bytes:
                    message = f"The result has more than {settings.max_request_bytes:,} bytes. Select less."
                    raise Failure("tool", "query_too_large", message)
                return await asyncio.to_thread(lambda: list(spooled_rows(result)))
        finally:
            working_for.reset(before)
