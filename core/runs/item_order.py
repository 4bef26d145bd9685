"""The items of several steps as one table, without holding any of them."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ..store.records import ItemRecord


async def _by_position(*streams: AsyncIterator[ItemRecord]) -> AsyncIterator[ItemRecord]:
    """Each stream keeps its own order."""
    heads = {stream: item for stream in streams if (item := await anext(stream, None))}
    while heads:
        stream = min(heads, key=lambda each: (heads[each].position, streams.index(each)))
        yield heads.pop(stream)
        if following := await anext(stream, None):
            heads[stream] = following


async def as_one_table(step_id: str, *streams: AsyncIterator[ItemRecord]) -> AsyncIterator[ItemRecord]:
    """The step's own items, then those that failed in the steps before it.

    Such a row has that failure, and whatever cells it had in this step.
    """
    held = None
    async for item in _by_position(*streams):
        if item.step != step_id and held and held.position == item.position:
            held = replace(held, status="failed", error=item.error)
            continue
        if held:
            yield held
        held = item if item.step == step_id else replace(item, output=None, evidence=None, states=None, reviewed=None)
    if held:
        yield held
