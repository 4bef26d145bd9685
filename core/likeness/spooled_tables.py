"""In a child: a table of texts, which is read from its file as often as it is needed."""

import json
import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import IO

SAMPLE = 20_000
CHUNK = 500

Texts = dict[str, str]


def text_of(row: Texts, column: str | None) -> str:
    """None stands for the whole row."""
    return " ".join(row.values()) if column is None else row.get(column, "")


class SpooledTable:
    def __init__(self, spool: IO[bytes], size: int) -> None:
        self._spool, self.size = spool, size

    def _rows(self, every: int = 1) -> Iterator[Texts]:
        self._spool.seek(0)
        return map(json.loads, islice(self._spool, 0, None, every))

    def chunks(self, column: str | None, *, sampled: bool = False) -> Iterator[list[str]]:
        rows = self._rows(math.ceil(self.size / SAMPLE) if sampled else 1)
        while chunk := [text_of(row, column) for row in islice(rows, CHUNK)]:
            yield chunk

    @cached_property
    def few(self) -> list[Texts]:
        """Enough rows to judge the columns by."""
        return list(self._rows(math.ceil(self.size / CHUNK)))
