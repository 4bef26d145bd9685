"""The items of several steps as one table, without holding any of them."""

from collections.abc import AsyncIterator

from ..store.records import ItemRecord


async def by_position(*streams: AsyncIterator[ItemRecord]) -> AsyncIterator[ItemRecord]:
    """Each stream keeps its own order."""
    heads = {stream: item for stream in streams if (item := await anext(stream, None))}
    while heads:
        stream = min(heads, key=lambda each: heads[each].position)
        yield heads.pop(stream)
        if following := await anext(stream, None):
            heads[stream] = following
