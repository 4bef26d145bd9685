"""Like rows, found by their characters and without a model. It serves matches, duplicates, doubt and examples.

    found = await nearest(rows, limits)                  # for each row, the ten likest of the others
    found = await nearest(rows, limits, among=reviewed)  # or of another table
    for neighbour in found[0]:
        reviewed[neighbour.index], neighbour.likeness

A row is any JSON value: a text, or an object whose text columns are also ranked one by one. The same rows always give
the same answer, but likeness depends on how rare a word is in the whole table. So journal what a prompt takes from it.
Each call builds the index anew in a child process: call it once for a step, and not for each item.
"""

import asyncio
import tempfile
from array import array
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, Any

from ..spec.errors import Failure
from ..spec.extras import require_extra
from ..spec.jsons import encode, show
from ..spec.limits import FileLimits
from ..system.isolation import Stopped, run_isolated

LONGEST_TEXT = 2000  # of a column; the rest is not compared
ROWS_IN_TIME = 20_000  # for each of these, the child has the time for reading one file


@dataclass(frozen=True, slots=True)
class Neighbour:
    index: int  # in `among`, or in the rows themselves
    likeness: float  # from 0 to 1


class Neighbours:
    """For each row by its index, the likest first. A row that shares nothing with any other has none."""

    def __init__(self, count: int, indexes: "array[int]", likenesses: "array[float]") -> None:
        self._count, self._indexes, self._likenesses = count, indexes, likenesses

    def __bytes__(self) -> bytes:
        return array("i", [self._count]).tobytes() + self._indexes.tobytes() + self._likenesses.tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Neighbours":
        middle = (len(stored) + 4) // 2
        return cls(array("i", stored[:4])[0], array("i", stored[4:middle]), array("f", stored[middle:]))

    def __len__(self) -> int:
        return len(self._indexes) // self._count

    def __getitem__(self, row: int) -> list[Neighbour]:
        start = range(len(self))[row] * self._count
        places = (at for at in range(start, start + self._count) if self._indexes[at] >= 0)
        return [Neighbour(self._indexes[at], round(self._likenesses[at], 4)) for at in places]


async def nearest(
    rows: Iterable[Any], limits: FileLimits, *, among: Iterable[Any] | None = None, count: int = 10,
    earlier_only: bool = False,
) -> Neighbours:  # fmt: skip
    """Without `among` a row is never its own neighbour, and with `earlier_only` its neighbours all come before it.

    The rows are iterated once, in a thread. A `Failure` says which limit the tables passed.
    """
    require_extra("The search for like rows", "analysis")
    with ExitStack() as stack:
        sides = [rows] if among is None else [rows, among]
        result, *spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(len(sides) + 1)]
        sizes = [await asyncio.to_thread(_spool, side, spool) for side, spool in zip(sides, spools, strict=True)]
        if not all(sizes):
            return Neighbours(1, array("i", [-1]) * sizes[0], array("f", [0]) * sizes[0])
        seconds = limits.parse_seconds * max(1, sum(sizes) / ROWS_IN_TIME)
        try:
            await run_isolated(
                _rank, sizes, count, earlier_only, seconds=seconds, memory_bytes=limits.parse_memory_bytes,
                files=[result, *spools], lane="comparing",
            )  # fmt: skip
        except Stopped as stopped:
            cause = {
                "time": f"takes over {seconds:,.0f} seconds. Raise the limit parse_seconds",
                "memory": f"needs over {limits.parse_memory_bytes:,} bytes. Raise the limit parse_memory_bytes",
                "crash": f"crashed ({stopped})",
            }[stopped.reason]
            raise Failure("tool", "likeness_failed", f"The search for like rows {cause}.", final=True) from None
        indexes, likenesses = array("i"), array("f")
        result.seek(0)
        indexes.fromfile(result, sizes[0] * count)
        likenesses.fromfile(result, sizes[0] * count)
        return Neighbours(count, indexes, likenesses)


def _spool(rows: Iterable[Any], spool: IO[bytes]) -> int:
    size = 0
    for row in rows:
        columns = row if isinstance(row, dict) else {"": row}
        texts = {name: show(value)[:LONGEST_TEXT] for name, value in columns.items() if value is not None}
        spool.write(encode(texts) + b"\n")
        size += 1
    spool.flush()
    return size


def _rank(sizes: Sequence[int], count: int, earlier_only: bool, result: IO[bytes], *spools: IO[bytes]) -> None:
    from .gram_index import rank  # only the child loads the libraries
    from .spooled_tables import SpooledTable

    tables = [SpooledTable(spool, size) for spool, size in zip(spools, sizes, strict=True)]
    for part in rank(tables[0], tables[-1], count, earlier_only=earlier_only):
        result.write(part.tobytes())
