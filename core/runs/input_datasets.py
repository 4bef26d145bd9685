"""Turning an input into a dataset, and the profile of it that the planner sees."""

import asyncio
import os
import tempfile
from typing import IO

import orjson

from ..spec.dataset_rows import dataset_row
from ..spec.errors import Invalid, TooLarge, Unreadable
from ..spec.job import Input
from ..spec.jsons import Row, clip, digest, encode
from ..spec.limits import FileLimits
from ..store import datasets, files, inputs
from ..store.database import Connection, allow_idling
from ..store.records import RunRecord
from ..system.parser_process import parse_in_child
from ..tables.entries import Entries, list_entries
from ..tables.profiles import Profile
from ..tables.rows import check_table
from ..tables.spooling import Spooling, spool_table
from .archive_members import with_members
from .texts import reader_version

_BATCH = 2000
_BYTES_AT_ONCE = 2 << 20
_ROW_OPTIONS = {"sheet", "header", "date_order", "earliest_year", "decimal", "encoding"}


async def parse_table(
    name: str, file: IO[bytes], source: Input, spooling: Spooling, limits: FileLimits, reader: int, lines: IO[bytes]
) -> Row:
    """Fill `lines` from a table, with that version of the reader, and return its profile."""
    file.flush()
    options = source.model_dump(include=_ROW_OPTIONS) | {"reader_version": reader}
    return await parse_in_child(spool_table, name, b"", limits, options, spooling, files=[file, lines])


async def store_lines(
    conn: Connection, dataset: int, lines: IO[bytes], filling: asyncio.Task[Row] | None = None
) -> None:
    """Those that a `Spooling` has written. With `filling`, also while that still writes them."""
    at, unfinished = 0, b""
    while True:
        is_whole = filling is None or (filling.done() and filling.result() is not None)
        read = await asyncio.to_thread(os.pread, lines.fileno(), _BYTES_AT_ONCE, at)  # the writer has the position
        at += len(read)
        *whole_lines, unfinished = (unfinished + read).split(b"\n")
        if whole_lines:
            await datasets.add_rows(conn, dataset, map(orjson.loads, whole_lines))
        if is_whole and not read:
            return
        if filling and not is_whole and len(read) < _BYTES_AT_ONCE:
            await asyncio.wait([filling], timeout=0.02)


def fingerprint_of(source: Input, *versions: str) -> str:
    """An upload's id names its content. A connection's files need their `versions`. The 1 is in stored ones."""
    return digest(1, encode(source.written()).decode(), versions)  # as text, since the order of columns counts


async def _uploads(conn: Connection, run: RunRecord, name: str, ids: list[str]) -> list[Row]:
    found = await files.uploads(conn, run.workspace, ids)
    if missing := [file_id for file_id in ids if file_id not in found]:
        message = f"The input '{name}' names '{clip(missing[0], 200)}', which is no uploaded file."
        raise Invalid(f"{message} Upload it to /v1/files and give its id.", "unknown_file")
    return [found[file_id] for file_id in ids]


async def _store(conn: Connection, dataset: int, kind: str, entries: list[Row]) -> Row:
    profile = Profile(kind)
    for start in range(0, len(entries), _BATCH):
        batch = entries[start : start + _BATCH]
        profile.see([entry["value"] for entry in batch])
        await datasets.add_rows(conn, dataset, map(dataset_row, batch))
    return profile.summary()


async def store_files(
    conn: Connection, dataset: int, name: str, source: Input, found: list[Row], limits: FileLimits, lineage: str
) -> Row:
    """Of files that are stored already, each with its `name`, `blob` and `size`. Returns the profile."""
    entries, listed = Entries(name), []
    encoding = source.encoding if await reader_version(conn, lineage) > 1 else None  # stored keys must not change
    found, notices = await with_members(conn, found, limits, encoding)
    for file in found:
        value = {"name": file["name"]} | ({"unreadable": file["fault"]} if file.get("fault") else {})
        listed.append(entries.entry(value, file["name"]) | {"blob": file["blob"], "size": file["size"]})
        if entries.count > limits.max_rows:
            raise TooLarge(f"The input '{name}' has more than {limits.max_rows:,} items.")
    profile = await _store(conn, dataset, "files", listed) | source.model_dump(include={"encoding"}, exclude_none=True)
    return profile | {"notices": notices} if notices and not source.encoding else profile


async def _store_table(
    conn: Connection, run: RunRecord, dataset: int, name: str, source: Input, limits: FileLimits
) -> Row:
    (upload,) = await _uploads(conn, run, name, source.file_ids)
    await allow_idling(conn)
    with tempfile.TemporaryFile() as file, tempfile.TemporaryFile() as lines:
        try:
            check_table(upload["name"], upload["size"], limits)
            await files.copy_content(conn, upload["blob"], file)
            reader = await reader_version(conn, run.lineage)
            spooling = Spooling(name, source.key)
            parsing = asyncio.create_task(parse_table(upload["name"], file, source, spooling, limits, reader, lines))
            try:
                await store_lines(conn, dataset, lines, parsing)
            finally:
                parsing.cancel()
                await asyncio.gather(parsing, return_exceptions=True)
        except Unreadable as error:
            raise Invalid(f"The input '{name}' cannot be read: {error}", error.code) from None
    return parsing.result()


async def freeze(conn: Connection, run: RunRecord, name: str, source: Input, limits: FileLimits, held_as: str) -> Row:
    """Store the input's items as a dataset of that name, and return its profile."""
    profile = await _freeze(conn, run, name, source, limits, held_as)
    return profile | source.model_dump(include={"key"}, exclude_none=True)


async def _freeze(conn: Connection, run: RunRecord, name: str, source: Input, limits: FileLimits, held_as: str) -> Row:
    if len(source.files or source.items or ()) > limits.max_rows:
        raise TooLarge(f"The input '{name}' has more than {limits.max_rows:,} items.")
    dataset = await inputs.create(conn, run.id, held_as, fingerprint_of(source))
    if source.rows is not None:
        return await _store_table(conn, run, dataset, name, source, limits)
    if source.files is not None:
        found = await _uploads(conn, run, name, source.files)
        return await store_files(conn, dataset, name, source, found, limits, run.lineage)
    return await _store(conn, dataset, "items", list_entries(name, source.items or (), source.key))
