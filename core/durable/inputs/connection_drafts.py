"""Reading one input from a connection into a draft: a dataset that the run holds, but not yet under the input's name.

A draft is written outside the fence, since that may take long and no reader sees it. Each job has its own.
"""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from typing import IO, Any

from ...connections.databases import in_child
from ...connections.faults import away, refused
from ...connections.folders import matching, open_folder
from ...connections.listings import Folder, ListedFile
from ...edits.sources import last_reading
from ...runs.input_datasets import fingerprint_of, parse_table, store_files, store_lines
from ...runs.texts import reader_version
from ...spec.connections import reading_problem, usable_in
from ...spec.job import Input
from ...spec.jsons import Row, digest
from ...store import datasets, fetched, inputs
from ...store.database import Connection, allow_idling
from ...tables.rows import check_table
from ...tables.spooling import Spooling
from ..active import ActiveRun

DRAFTS = "+"  # begins the name of each
_FILES_AT_ONCE, _BYTES_AT_ONCE = 16, 16 << 20
_STAMPS_AT_ONCE = 2000


class ConnectionRead:
    def __init__(self, run: ActiveRun, name: str, source: Input) -> None:
        self._run, self._name, self._source = run, name, source
        self._settings, self._limits = run.services.settings, run.services.settings.limits
        usable = usable_in(run.record.workspace, self._settings.connections)
        if problem := reading_problem(source, usable):  # the settings may have changed since the job was accepted
            raise refused(f"On this worker, {problem}.")
        self._connection = usable[source.connection or ""]
        self._earlier: Row | None = run.record.profile[name]["earlier"]
        self._spooling = Spooling(name, source.key, run.record.lineage)
        self.draft = f"{DRAFTS}{run.lease.lease_id}"
        self.progress: Callable[[], str] = lambda: "nothing so far"

    async def read(self) -> Row:
        """The draft's profile."""
        profile = await (self._query(self._source.sql) if self._source.sql else self._folder())
        for notice in profile.get("notices", ()):
            await self._run.notice("file", notice)
        return profile | {"source": self._source.written()}

    async def _outside_fence(self, query: Callable[..., Awaitable[Any]], *args: object) -> Any:
        async def at_once(conn: Connection) -> Any:
            async with conn.transaction():
                return await query(conn, *args)

        return await self._run.lease.write_shared(at_once)

    async def _write_draft(self, fingerprint: str | None, fill: Callable[[Connection, int], Awaitable[Row]]) -> Row:
        async def write(conn: Connection) -> Row:
            await allow_idling(conn)
            return await fill(conn, await inputs.create(conn, run.record.id, self.draft, fingerprint))

        run = self._run
        async with run.services.intake_slots.taken_by(run.record.id):  # it keeps one of the pool's connections
            return await self._outside_fence(write)

    async def _store(self, lines: IO[bytes], profile: Row, fingerprint: str | None) -> Row:
        async def fill(conn: Connection, dataset: int) -> Row:
            await datasets.hold_shared_rows(conn, self._run.record.lineage)
            await store_lines(conn, dataset, lines)
            return profile

        self.progress = lambda: f"storing {profile['count']:,} rows"
        return await self._write_draft(fingerprint, fill)

    def _follow(self, lines: IO[bytes]) -> None:
        """The child writes one line for each row."""
        seen = rows = 0

        def progress() -> str:
            nonlocal seen, rows
            while more := os.pread(lines.fileno(), 1 << 20, seen):
                seen, rows = seen + len(more), rows + more.count(b"\n")
            return f"{rows:,} rows so far"

        self.progress = progress

    async def _query(self, sql: str) -> Row:
        with tempfile.TemporaryFile() as lines:
            self._follow(lines)
            asked = sql, self._limits.max_rows, self._spooling
            profile = await in_child("queries:spool_query", self._connection, self._limits, *asked, files=[lines])
            return await self._store(lines, profile, None)

    async def _folder(self) -> Row:
        run, source, folder = self._run, self._source, open_folder(self._connection)
        patterns = source.files or [source.rows or ""]
        found = await matching(folder, patterns, self._limits.max_rows)
        if source.rows is not None and len(found) != 1:
            raise refused(f"`rows` takes one file, and '{source.rows}' matches {len(found) or 'none'}.")
        if not found and self._earlier is None:  # the first time it is most likely a slip, and later an empty inbox
            raise refused(f"No file matches {', '.join(patterns)}.")
        if large := next((file for file in found if file.size > self._limits.max_file_bytes), None):
            raise refused(
                f"{large.path} is larger than {self._limits.max_file_bytes:,} bytes (`limits.max_file_bytes`)."
            )
        where = digest(run.record.workspace, self._connection.place, self._connection.endpoint)
        by_stamp = {digest(where, file.path, file.size, file.version): file for file in found}
        fingerprint, last = fingerprint_of(source, *by_stamp), last_reading(self._name)
        if self._earlier and fingerprint == await run.lease.read(inputs.fingerprint, run.record.id, last):
            await run.lease.write("input", inputs.share, run.record.id, last, run.record.id, self.draft)
            return self._earlier
        if source.rows is not None:
            return await self._table(folder, found[0], fingerprint)
        return await self._files(folder, by_stamp, fingerprint)

    async def _table(self, folder: Folder, listed: ListedFile, fingerprint: str) -> Row:
        with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as lines:
            self._follow(lines)
            content = await folder.fetch(listed)
            check_table(listed.path, len(content), self._limits)
            await asyncio.to_thread(file.write, content)
            del content
            reader = await self._run.lease.read(reader_version, self._run.record.lineage)
            profile = await parse_table(listed.path, file, self._source, self._spooling, self._limits, reader, lines)
            return await self._store(lines, profile, fingerprint)

    async def _files(self, folder: Folder, by_stamp: dict[str, ListedFile], fingerprint: str) -> Row:
        """What has been fetched outlasts a crash, in a dataset that has no rows."""
        run, holder = self._run, f"{DRAFTS}fetched"
        kept = await run.lease.read(inputs.dataset_of, run.record.id, holder)
        kept = kept or await run.lease.write("input", inputs.create, run.record.id, holder)
        known = await self._outside_fence(_hold_known, kept, list(by_stamp))
        done = len(known)
        self.progress = lambda: f"{done:,} of {len(by_stamp):,} files"
        for group in _groups({stamp: file for stamp, file in by_stamp.items() if stamp not in known}):
            contents = await asyncio.gather(*map(folder.fetch, group.values()))
            await self._outside_fence(fetched.add, kept, dict(zip(group, contents, strict=True)))
            done += len(group)

        async def fill(conn: Connection, dataset: int) -> Row:
            blobs = await _hold_known(conn, dataset, list(by_stamp))
            if len(blobs) < len(by_stamp):
                raise away("Another worker has taken the run over.")
            stored = [{"name": file.path, "blob": blobs[stamp], "size": file.size} for stamp, file in by_stamp.items()]
            return await store_files(conn, dataset, self._name, self._source, stored, self._limits, run.record.lineage)

        return await self._write_draft(fingerprint, fill)


async def _hold_known(conn: Connection, dataset: int, stamps: list[str]) -> dict[str, str]:
    known: dict[str, str] = {}
    for start in range(0, len(stamps), _STAMPS_AT_ONCE):
        known |= await fetched.hold_known(conn, dataset, stamps[start : start + _STAMPS_AT_ONCE])
    return known


def _groups(by_stamp: dict[str, ListedFile]) -> Iterator[dict[str, ListedFile]]:
    group: dict[str, ListedFile] = {}
    for stamp, file in by_stamp.items():
        group[stamp] = file
        if len(group) == _FILES_AT_ONCE or sum(each.size for each in group.values()) >= _BYTES_AT_ONCE:
            yield group
            group = {}
    if group:
        yield group
