"""A run's inputs, results and artifacts, as one step sees them."""

import io
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import IO, Any

from ...compute.result_spool import spool_dataset
from ...compute.sql_tables import cell_rows, table_row
from ...documents.text import DocumentText
from ...runs.input_datasets import store_lines
from ...runs.item_order import as_one_table
from ...runs.row_origins import origin_of_rows
from ...runs.snapshot import own_list
from ...runs.texts import InputFile
from ...spec import large_results, references
from ...spec.errors import Failure, Unreadable
from ...spec.expressions import bare, evaluate, names_in
from ...spec.job import OutputField, Step
from ...spec.jsons import Row, clip, show
from ...spec.list_sources import ListSource, lists_of
from ...spec.row_keys import id_of, identity_if_numbered, is_numbered_query
from ...spec.shapes import columns_of, table_fields
from ...spec.tools import Entry, lone_rows
from ...store import files, inputs, items
from ...store.database import Connection
from ...store.records import ItemRecord, OpenItem, StepRecord
from ...system.isolation import run_isolated
from ...tables.entries import computed_entries
from ..active import ActiveRun
from .artifact_versions import add_version
from .file_texts import Reader
from .members import Member
from .written_rows import StoredKeys

PAGE = 1000
_NAMES_A_KEY = re.compile(r'\bas\s+"?key\b|\bkey"?\s*:(?!:)', re.IGNORECASE)


def _entry(row: Row) -> Entry:
    """Of a dataset's row."""
    identity = identity_if_numbered(row["key"], row["identity"], row["value"])
    return Entry(row["key"], row["value"], row["value"], identity=identity)


def _computed_entry(row: Row) -> Entry:
    has_id = (row["identity"] or row["key"]) == id_of(row["value"])
    return replace(_entry(row), label=id_of(row["value"]) if has_id else str(row["position"]))


def _refused(code: str, message: str) -> Failure:
    return Failure("tool", code, message, final=True)


class StoredData:
    def __init__(
        self, run: ActiveRun, step: StepRecord | None = None, item: OpenItem | None = None, *, may_wait: bool = True
    ) -> None:
        self._run, self._step, self._item = run, step, item
        self._reader = Reader(run, item, may_wait=may_wait)

    def _settled(self, name: str) -> StepRecord | None:
        step = self._step and self._run.snapshot.named(self._step, name)
        return step if step and step.settled else None

    @property
    def workspace(self) -> str:
        return self._run.record.workspace

    def written(self, connection: str, table: str) -> StoredKeys:
        return StoredKeys(self._run, self._step.id if self._step else "", connection, table)

    def names(self) -> list[str]:
        visible = self._run.snapshot.visible(self._step) if self._step else {}
        return [*self._run.record.profile, *(name for name, step in visible.items() if step.settled)]

    def list_names(self) -> list[str]:
        steps = {name: step for name in self.names() if (step := self._settled(name))}
        return [f"{name}.{listed}" for name, step in steps.items() for listed in lists_of(step.spec)]

    def _list(self, source: str) -> ListSource | None:
        named = references.list_named(source)
        step = named and self._settled(named[0])
        return ListSource.of(step.spec, named[1]) if named and step else None

    def columns(self, source: str) -> list[str] | None:
        if listed := self._list(source):
            return [field.name for field in listed.fields]
        if step := self._settled(source):
            return columns_of(step.spec) if step.spec.has_items else None
        return self._run.record.profile.get(source, {}).get("columns")

    def step_named(self, source: str) -> Step | None:
        step = self._settled(source)
        return step.spec if step else None

    def fields(self, source: str) -> list[OutputField]:
        if listed := self._list(source):
            return listed.fields
        step = self._settled(source)
        return table_fields(step.spec) if step else []

    def origin(self, source: str) -> str:
        name = large_results.step_named_by(source.partition(".")[0] if self._list(source) else bare(source))
        step = self._settled(name)
        return origin_of_rows(self._run.snapshot, step) if step else name

    def is_from_input(self, source: str) -> bool:
        return self.origin(source) in self._run.record.profile

    def numbered_query_behind(self, source: str) -> str | None:
        step = self._settled(self.origin(source))
        sql = str(step.spec.args.get("sql")) if step and step.spec.tool == "query" else ""
        origins = {self.origin(name) for name in references.tables_named(sql, self.names())}
        if not origins or _NAMES_A_KEY.search(sql):
            return None
        profiles = [self._run.record.profile.get(origin, {}) for origin in origins]
        are_numbered = all(is_numbered_query(profile) and "key" not in profile["columns"] for profile in profiles)
        return min(origins) if are_numbered else None

    def declared_types(self, source: str) -> Mapping[str, str | None]:
        return self._run.record.profile.get(self.origin(source), {}).get("types", {})

    async def own_document(self, origin: str | None) -> DocumentText:
        """Of the file that the item came from."""
        assert self._item and self._item.blob
        return await self._reader.own(InputFile.of(self._run.record, origin, self._item.input, self._item.blob))

    async def document(self, source: str, row: Row, *, alone: bool = True) -> DocumentText:
        """Of a row of an input of files. Unless it is wanted `alone`, the later ones' scans are read meanwhile."""

        async def later() -> AsyncIterator[InputFile]:
            async for other in self._dataset(source, None, row["position"]):
                yield InputFile.of(self._run.record, source, other["value"], other["blob"])

        file = InputFile.of(self._run.record, source, row["value"], row["blob"])
        return await self._reader.other(file, None if alone else later)

    def reading_given(self, blob: str) -> str | None:
        """Under which the text is kept that `document` gave."""
        return self._reader.given.get(blob)

    async def members(self, source: str) -> AsyncIterator[Member]:
        """The rows of an input, or the results of a step, each with the row or file that it came from."""
        if step := self._settled(source):
            if any(each.count("failed") for each in (step, *self._run.snapshot.upstream(step))):
                await self._run.notice("ungrouped", f"What failed in '{source}' is in no group. Retry or correct it.")
            async for item in self._items(step, "succeeded", None):
                yield Member(item.position, item.key, item.input, item.blob, item.output, has_result=True)
        else:
            async for row in self._dataset(source, None):
                yield Member(row["position"], row["key"], row["value"], row["blob"])

    async def output_of(self, step: StepRecord) -> Row:
        """`{name: output}` of a one-item step. A failed one has no output, so that reading it is an error."""
        found = await self._run.lease.read(items.page, self._run.record.id, step.id, None, 0, 1)
        return {} if found and found[0].status == "failed" else {step.spec.id: found[0].output if found else None}

    async def outputs(self, names: list[str]) -> Row:
        named = filter(None, (self._step and self._run.snapshot.named(self._step, name) for name in names))
        return {name: output for step in named for name, output in (await self.output_of(step)).items()}

    async def listed(self, expression: str) -> list[Any]:
        paths = names_in(f"{{{{ {expression} }}}}")
        outputs = await self.outputs([path[1] for path in paths if path[0] == "steps" and path[1:]])
        large_results.refuse_in_expressions(paths, outputs)
        values = evaluate(expression, {"steps": outputs, "today": self._run.record.today})
        if values is not None and not isinstance(values, list):
            raise Failure("logic", "not_a_list", f"`{expression}` gives no list: {clip(show(values), 200)}", final=True)
        return values or []

    async def entries(self, source: str, *, key: str | None = None, texts: bool = False) -> AsyncIterator[Entry]:
        """In input order. A step gives its succeeded and its failed items. With `texts`, files are read."""
        source = bare(source)
        if stored := await self.stored_rows(source):
            async for row in self._dataset(stored, key):
                yield _computed_entry(row)
        elif source not in self._run.record.profile and not self._settled(source):
            if not references.is_expression(source):
                raise _refused("unknown_source", f"There is no '{source}'. There are: {', '.join(self.names())}.")
            for listed in computed_entries(source, await self.listed(source)):
                if key in (None, listed["key"]):
                    yield _computed_entry(listed)
        elif step := self._settled(source):
            async for entry in self._results(step, key):
                yield entry
        else:
            async for row in self._dataset(source, key):
                yield await self._with_text(source, row, key) if texts and row["blob"] else _entry(row)

    async def _dataset(self, name: str, key: str | None, after: int = 0) -> AsyncIterator[Row]:
        run = self._run
        while page := await run.lease.read(inputs.page, run.record.id, name, after, PAGE, key):
            for row in page:
                yield row
            after = page[-1]["position"]

    async def stored_rows(self, source: str) -> str | None:
        """The name of the dataset, if the source is a query with a large result."""
        step = self._settled(large_results.step_named_by(source))
        if step and large_results.may_be_large(step.spec):
            is_stored = await self._run.lease.read(inputs.dataset_of, self._run.record.id, own_list(step))
            if is_stored and large_results.is_large((await self.output_of(step)).get(step.spec.id)):
                return own_list(step)
        return None

    @property
    def may_keep_rows(self) -> bool:
        return bool(self._step and self._item and large_results.may_be_large(self._step.spec))

    async def keep_rows(self, spool: IO[bytes]) -> Row:
        run, step, item, limits = self._run, self._step, self._item, self._run.services.settings.limits
        assert step and item
        with tempfile.TemporaryFile() as lines:
            output = await run_isolated(
                spool_dataset, seconds=limits.parse_seconds, memory_bytes=limits.parse_memory_bytes,
                files=[spool, lines], lane="computing",
            )  # fmt: skip

            async def store(conn: Connection) -> None:
                if await items.is_current(conn, run.record.id, item):
                    await store_lines(conn, await inputs.create(conn, run.record.id, own_list(step)), lines)

            await run.lease.write("input", store)
        return output

    async def _items(self, step: StepRecord, status: str | None, key: str | None) -> AsyncIterator[ItemRecord]:
        run, origin, after = self._run, self._run.snapshot.origin(step), 0
        while page := await run.lease.read(items.page, run.record.id, step.id, origin, after, PAGE, status, key):
            for row in page:
                yield row
            after = page[-1].position

    async def _results(self, step: StepRecord, key: str | None) -> AsyncIterator[Entry]:
        """An item that failed in an earlier step never reached this one, and is given with that failure."""
        failed_steps = [earlier for earlier in self._run.snapshot.upstream(step) if earlier.count("failed")]
        lost = [self._items(earlier, "failed", key) for earlier in failed_steps]
        async for row in as_one_table(step.id, self._items(step, None, key), *lost):
            if row.status in ("succeeded", "failed"):
                yield row.entry

    async def _with_text(self, source: str, row: Row, key: str | None) -> Entry:
        value = {"name": row["value"]["name"]}
        try:
            document = await self.document(source, row, alone=key is not None)
        except Unreadable as error:
            await self._note_gap(row["key"])
            return Entry(row["key"], value, value, error=str(error))
        if document.unread:
            await self._note_gap(row["key"])
        value |= {"text": document.text}
        return Entry(row["key"], value, value, unread=list(document.unread))

    async def _note_gap(self, key: str) -> None:
        """Where there is no item to carry it as `unread`."""
        if self._step and self._item is None:
            await self._run.notice("unread", f"The step '{self._step.id}' could not read all of {key}.")

    async def rows(self, name: str, *, is_joined: bool = False) -> AsyncIterator[Row]:
        """The source as a table. A one-item step whose output is just a list of rows gives those."""
        is_list = self._list(name) is not None
        async for entry in self.table(name):
            if entry.error is None and (entry.value or not is_list):
                yield table_row(name, entry, is_joined=is_joined)

    async def cells(self) -> AsyncIterator[Row]:
        """A row for each cell of the steps that have ended."""
        for name in self.names():
            if step := self._settled(name):
                async for item in self._items(step, "succeeded", None):
                    for row in cell_rows(name, item.entry):
                        yield row

    async def table(self, source: str) -> AsyncIterator[Entry]:
        if listed := self._list(source):
            async for entry in self.table(source.partition(".")[0]):
                for row in listed.rows(entry):
                    yield row
            return
        step = self._settled(bare(source))
        stored = await self.stored_rows(bare(source)) if step else None
        if stored:
            async for row in self._dataset(stored, None):
                yield replace(_entry(row), input=None, label=str(row["position"]))
            return
        async for entry in self.entries(source, texts=True):
            for row in lone_rows(entry) if step and not step.spec.has_items else [entry]:
                yield row

    async def artifact_names(self) -> list[str]:
        return [row["name"] for row in await self._run.lease.read(files.artifacts, [self._run.record.id])]

    async def artifact(self, name: str, version: int | None = None) -> bytes:
        row = await self._run.lease.read(files.artifact, self._run.record.id, name, version)
        content = await self._run.lease.read(files.content, row["blob"]) if row and row["blob"] else None
        if content is None:
            known = clip(", ".join(await self.artifact_names()), 500) or "none"
            raise _refused("unknown_artifact", f"There is no artifact '{name}'. Artifacts: {known}.")
        return content

    async def save(self, name: str, content: bytes | IO[bytes] | None, replaces: int | None) -> Row:
        if self._item is None:
            raise _refused("not_a_read", "A check cannot write an artifact.")
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        return await add_version(self._run, self._step, self._item, name, file, replaces)
