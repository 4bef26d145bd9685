"""What the tool `write_rows` and the child that writes them tell each other."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, TypedDict

from ..spec.jsons import encode
from ..spec.tools import Marks

UNSEEN_CONCERN = "table_changed"  # the code of a write that met a concern which nobody had been shown


@dataclass(frozen=True)
class WriteOrder:
    table: str
    columns: dict[str, str | None]  # each with the type that the plan or the source declares; `key` is the first
    staying: int  # how many of the rows that the step wrote earlier `prune` leaves
    accepted: frozenset[str]


class OrderedRow(NamedTuple):
    """A row to write or, with only its key as `values`, to delete."""

    values: list[Any]
    marks: Marks
    identity: str | None = None  # of its item, where the key is only a position

    @property
    def key(self) -> str:
        return self.values[0]


class Surveyed(TypedDict):
    has_drifted: bool
    concerns: dict[str, str]


def put_batch(spool: IO[bytes], batch: list[Any] | dict[str, Marks]) -> None:
    spool.write(encode(batch) + b"\n")
    spool.flush()


def batches_in(spool: IO[bytes]) -> Iterator[Any]:
    spool.seek(0)
    return map(json.loads, spool)


def rows_in(spool: IO[bytes]) -> Iterator[list[OrderedRow]]:
    return ([OrderedRow(*row) for row in batch] for batch in batches_in(spool))
