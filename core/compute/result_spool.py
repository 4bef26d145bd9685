"""In a child: a query's large result as the lines of a dataset."""

import hashlib
import json
from itertools import islice
from typing import IO

from ..spec.errors import Unreadable
from ..spec.jsons import Row, encode
from ..spec.large_results import told
from ..spec.row_keys import key_in
from ..tables.entries import hash_of
from ..tables.spooling import Spooling
from .sql import spooled_rows

SAMPLE_ROWS, SAMPLE_BYTES = 5, 20_000


def _has_own_keys(result: IO[bytes]) -> bool:
    seen: set[bytes] = set()
    for row in spooled_rows(result):
        key = key_in(row, "key")
        if key is None or (hashed := hash_of(key)) in seen:
            return False
        seen.add(hashed)
    return True


def spool_dataset(result: IO[bytes], lines: IO[bytes]) -> Row:
    """Rows are keyed as those of a small result are, so that none is acted on again when the result grows."""
    has_own_keys = _has_own_keys(result)

    def write(*, by_id: bool) -> int:
        result.seek(0)
        lines.seek(0)
        lines.truncate()
        spooling = Spooling("", by_id=by_id, has_own_keys=has_own_keys)
        return spooling.write(map(json.loads, result), lines)["count"]

    try:
        count = write(by_id=any(row.get("id") is not None for row in spooled_rows(result)))
    except Unreadable:  # its ids repeat
        count = write(by_id=False)
    sample = [row for row in islice(spooled_rows(result), SAMPLE_ROWS) if len(encode(row)) <= SAMPLE_BYTES]
    result.seek(0)
    return told(count, sample, hashlib.file_digest(result, "sha256").hexdigest()[:32])  # pyright: ignore[reportArgumentType]
