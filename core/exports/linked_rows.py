"""The columns of a row's match, such as `match.price`, beside its own."""

import asyncio
from collections.abc import AsyncIterable, Sequence
from dataclasses import replace

from ..spec.job import Step
from ..spec.links import linked_columns, whole_row
from ..spec.tools import Entry, as_row
from .spooled_entries import SpooledEntries


async def with_linked_columns(
    entries: Sequence[Entry], step: Step, include: Sequence[str], others: AsyncIterable[Entry]
) -> Sequence[Entry]:
    """They are looked up as the table is written, so they follow every correction."""
    columns = linked_columns(step, include)
    found = {}
    async for other in others:
        row = whole_row(other.value, other.input)
        found[other.key] = {name: row.get(column) for name, column in columns.items()}

    def join() -> SpooledEntries:
        joined = SpooledEntries()
        for entry in entries:
            linked = found.get(as_row(entry.value).get(step.link or ""), {})
            joined.append(replace(entry, input=as_row(entry.input) | linked))
        return joined

    return await asyncio.to_thread(join)
