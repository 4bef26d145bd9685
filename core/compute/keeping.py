"""In a child: a query's large result as the lines of a dataset."""

import hashlib
from itertools import islice
from typing import IO

from ..documents.entries import Entries, copy_line, key_by_id
from ..spec.errors import Invalid
from ..spec.jsons import Row, encode
from ..spec.large_results import told
from .sql import spooled_rows

SAMPLE_ROWS, SAMPLE_BYTES = 5, 20_000


def spool_dataset(result: IO[bytes], lines: IO[bytes]) -> Row:
    """Rows are keyed as those of a small result are, so that none is acted on again when the result grows."""
    try:
        count = _write(result, lines, by_id=True)
    except Invalid:
        count = _write(result, lines, by_id=False)
    sample = [row for row in islice(spooled_rows(result), SAMPLE_ROWS) if len(encode(row)) <= SAMPLE_BYTES]
    result.seek(0)
    return told(count, sample, hashlib.file_digest(result, "sha256").hexdigest()[:32])  # pyright: ignore[reportArgumentType]


def _write(result: IO[bytes], lines: IO[bytes], *, by_id: bool) -> int:
    entries = Entries("")
    lines.seek(0)
    lines.truncate()
    for row in spooled_rows(result):
        key, identity = entries.name_next(row, key_by_id(row) if by_id else None)
        if identity and by_id:
            entries.claim(key)
        lines.write(copy_line(entries.count, key, identity, encode(row)))
    return entries.count
