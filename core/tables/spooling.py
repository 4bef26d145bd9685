"""In a child process: an input's rows, written so that the parent has only to pass them on to the database."""

import gc
from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

import orjson

from ..spec.dataset_rows import DatasetRow
from ..spec.errors import Invalid, Unreadable
from ..spec.jsons import Row, clean, digest, encode
from ..spec.limits import FileLimits
from ..spec.row_keys import id_of, key_in
from .entries import Entries, under_own_key
from .profiles import Profile
from .rows import row_batches

_SHARED_FROM_BYTES = 100  # a shorter row takes less room than a reference to it


@dataclass(frozen=True)
class Spooling:
    name: str
    key: str | None = None
    lineage: str | None = None  # with this, long rows are shared with the lineage's other datasets
    by_id: bool = False  # as a list's items are: by their `id`, where they have one
    has_own_keys: bool = False  # they are computed, and their column `key` tells them apart

    def write(self, batches: Iterable[list[Row]], lines: IO[bytes]) -> Row:
        """One `DatasetRow` on each line, as JSON. Returns the profile."""
        entries, profile = Entries(self.name), Profile("rows")
        try:
            for batch in batches:
                profile.see(batch)
                for row in batch:
                    lines.write(orjson.dumps(self._stored(entries, row), option=orjson.OPT_APPEND_NEWLINE))
                lines.flush()  # a slow source's rows count as its progress
        except Invalid as error:
            raise Unreadable(error.code, str(error)) from None
        return profile.summary()

    def _stored(self, entries: Entries, row: Row) -> DatasetRow:
        given = entries.key_in(row, self.key) if self.key else id_of(row) if self.by_id else None
        key, identity = entries.name_next(row, given and clean(given))
        if identity and self.by_id:
            entries.claim(key)  # another row may have this position as its id
        if self.has_own_keys:
            key, identity = under_own_key(clean(key_in(row, "key") or key), key, identity)
        value = encode(row)
        text, size = value.decode(), len(value)
        shared = digest(self.lineage, text) if self.lineage and size >= _SHARED_FROM_BYTES else None
        return entries.count, key, identity, text, size, shared, None


def spool_table(
    file_name: str, _: bytes, limits: FileLimits, options: Row, spooling: Spooling, file: IO[bytes], lines: IO[bytes]
) -> Row:
    """For `parse_in_child`. The content comes as a file, since as an argument it would be in memory four times."""
    file.seek(0)
    notices: list[str] = []
    gc.disable()  # rows hold no cycles, and looking for them is a good part of the time
    try:
        profile = spooling.write(row_batches(file_name, file.read(), limits, notices, **options), lines)
    finally:
        gc.enable()
    return profile | {"notices": notices} if notices else profile
