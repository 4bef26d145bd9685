"""`reduce`: all the items of `over` folded into one output."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ...core.context.briefing import brief, tagged
from ...core.context.folding import fold
from ...core.durable.attempt import Attempt, Outcome
from ...core.jsons import show


async def reduce(attempt: Attempt) -> Outcome:
    over = attempt.spec.over or ""

    async def lines() -> AsyncIterator[str]:
        async for entry in attempt.data.entries(over, texts=True):
            if entry.error is None:
                yield f"[{entry.key}] {show(entry.value)}"

    briefing = await brief(attempt)
    context = briefing.material and tagged(briefing.material, "results of earlier steps")
    briefing = replace(briefing, context=context, label=f"items of {over}")
    return Outcome(await fold(attempt, briefing, lines(), attempt.shape))
