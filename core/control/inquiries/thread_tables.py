"""A thread's inputs and steps as tables for SQL, in any status. A step has the rows that have cells so far."""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from ...cells import tables
from ...compute.sql import spool_query, spooled_rows
from ...compute.sql_tables import EXAMPLE_CELL, EXAMPLE_ENTRY, cell_rows, example_row, joined_by_key, table_row
from ...exports.spooled_entries import SpooledEntries
from ...runs.row_origins import origin_of_rows
from ...runs.sight import held_by, hidden_in
from ...runs.snapshot import Snapshot
from ...services import Services
from ...spec.errors import Failure
from ...spec.jsons import Row, without_names
from ...spec.list_sources import ListSource, lists_of
from ...spec.references import CELLS, tables_named
from ...spec.shapes import table_fields
from ...spec.states import ItemStatus
from ...spec.tools import Entry
from ...store.item_search import Sought
from ...system.isolation import working_for

_SUCCEEDED = Sought(status="succeeded")


class ThreadTables:
    """Each step is read once, so all that is worked out from one of these agrees, even while the run goes on."""

    def __init__(self, services: Services, snapshot: Snapshot, *, for_model: bool = False) -> None:
        """A model gets no column that the job's `show` hides, and no step whose results may hold one."""
        self.snapshot, self._services = snapshot, services
        self._hidden = hidden_in(snapshot).by_input if for_model else {}
        self.steps = {step.id: step for step in snapshot.top if not (self._hidden and held_by(snapshot, step))}
        # By step and key: the rows that have started over, and have only the cells that they had before.
        self.started_over: dict[str, dict[str, ItemStatus]] = defaultdict(dict)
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
                    if item.status != "succeeded":
                        if item.output is None:
                            continue
                        self.started_over[name][item.key] = item.status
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
        hidden = self._hidden.get(name, set())
        async for entry in tables.each_input_row(self._services.db, self.snapshot, name):
            yield table_row(name, Entry(entry.key, without_names(entry.value, hidden)), is_joined=is_joined)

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
