"""Any number of entries, kept in a nameless temporary file so that memory holds only where each one ends."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from ..spec.tools import Entry

_parts_of = attrgetter(*(field.name for field in fields(Entry)))  # a tuple is pickled far faster than a dataclass


class SpooledEntries(Sequence[Entry]):
    def __init__(self) -> None:
        self._file, self._ends = tempfile.TemporaryFile(), array("Q", [0])  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, entry: Entry) -> None:
        self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(_parts_of(entry))))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        return list(self._between(at.start, at.stop)) if isinstance(at, range) else next(self._between(at, at + 1))

    def __iter__(self) -> Iterator[Entry]:
        for start in range(0, len(self), 100):
            yield from self._between(start, min(start + 100, len(self)))

    def _between(self, start: int, stop: int) -> Iterator[Entry]:
        self._file.flush()
        ends, base = self._ends, self._ends[start]
        data = memoryview(os.pread(self._file.fileno(), ends[stop] - base, base))
        return (Entry(*pickle.loads(data[ends[at] - base : ends[at + 1] - base])) for at in range(start, stop))
