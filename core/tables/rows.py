"""The rows of a table, typed by column.

A child process reads the whole file into a nameless temporary file first. So every refusal comes before the first row,
a slow consumer holds no child, and the parent holds one batch at a time.
"""

import asyncio
import gzip
import io
import json
import tempfile
import zlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO, Any

from ..spec.errors import Unreadable
from ..spec.limits import FileLimits
from ..system.charsets import decode
from ..system.parser_process import WORKBOOK_SUFFIXES, check_size, parse_in_child, past_limit, suffix_of
from ..system.signatures import signature_of
from .grids import delimited_grid
from .json_rows import array_rows, line_rows
from .options import TableOptions
from .parquet import parquet_rows
from .sheets import UNSAVED_FORMULAS, sheet_grid, unsaved_formulas
from .typed_rows import in_batches, typed_rows

_JSON_LINES = frozenset({".jsonl", ".ndjson"})
ROWS_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".json", ".parquet"}) | _JSON_LINES | WORKBOOK_SUFFIXES


def check_table(name: str, size: int, limits: FileLimits) -> None:
    """What can be refused without a child process."""
    if suffix_of(name.lower().removesuffix(".gz")) not in ROWS_SUFFIXES:
        known = ", ".join(sorted(ROWS_SUFFIXES))
        raise Unreadable("unsupported", f"{name} is not a table. Rows are read from {known} files, also as .gz.")
    check_size(name, size, limits)


async def read_rows(
    name: str, content: bytes, limits: FileLimits, *, notify: Callable[[str], None] = lambda _: None, **options: object
) -> AsyncIterator[dict[str, Any]]:
    """JSON-shaped rows, with their columns in the file's order. `Unreadable` is raised before the first or never."""
    check_table(name, len(content), limits)
    with tempfile.TemporaryFile() as spool:
        for notice in await parse_in_child(_spool_rows, name, content, limits, options, files=[spool]):
            notify(notice)
        spool.seek(0)
        while batch := await asyncio.to_thread(spool.readline):
            for row in json.loads(batch):
                yield row


def _spool_rows(name: str, content: bytes, limits: FileLimits, options: dict[str, Any], spool: IO[bytes]) -> list[str]:
    notices: list[str] = []
    for batch in row_batches(name, content, limits, notices, **options):
        spool.write(json.dumps(batch).encode() + b"\n")
    return notices


def row_batches(
    name: str, content: bytes, limits: FileLimits, notices: list[str], **given: Any
) -> Iterator[list[dict[str, Any]]]:
    """For a child process, with the fields of `TableOptions`. What a person should know is added to `notices`."""
    options = TableOptions(**given)

    def text_of(content: bytes) -> str:
        text, guessed = decode(name, content, options.encoding, by_its_start=options.is_first_reader)
        notices.extend(f"{name} {notice}" for notice in guessed)
        return text

    suffix = suffix_of(name.lower().removesuffix(".gz"))
    if signature_of(content) == "gzip":  # by its content: browsers unpack a download, and leave its name
        content = _gunzipped(name, content, limits)
    if suffix == ".txt":
        rows = ({"text": line} for _, line in _lines(text_of(content)))
    elif suffix in _JSON_LINES:
        rows = line_rows(name, _lines(text_of(content)), limits)
    elif suffix == ".json":
        rows = array_rows(name, text_of(content), limits)
    elif suffix == ".parquet":
        rows = parquet_rows(name, content, limits)
    elif suffix in WORKBOOK_SUFFIXES or signature_of(content) == "zip":
        rows = typed_rows(name, sheet_grid(name, content, limits, options), limits, options, notices)
        if unsaved := unsaved_formulas(content):
            notices.append(f"{name} {UNSAVED_FORMULAS.format(unsaved)}")
    else:
        rows = typed_rows(name, delimited_grid(name, text_of(content)), limits, options, notices)
    del content
    batch = None
    for batch in in_batches(name, rows, limits):
        yield batch
    if batch is None:
        raise Unreadable("empty", f"{name} has no rows of data. Export it again.")


def _gunzipped(name: str, content: bytes, limits: FileLimits) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while unpacked.write(file.read(1 << 20)):
                if unpacked.tell() > limits.max_unpacked_bytes:
                    raise past_limit(name, limits, "max_unpacked_bytes", "unpacks to more than {} bytes")
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable("corrupt", f"{name} cannot be unpacked ({error}). Export it again.") from None
    return unpacked.getvalue()


def _lines(whole: str) -> Iterator[tuple[int, str]]:
    lines = (line.decode().strip() for line in io.BytesIO(whole.encode()))
    return ((number, text) for number, text in enumerate(lines, 1) if text)
