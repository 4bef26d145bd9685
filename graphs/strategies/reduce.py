"""`reduce`: all the items of `over` folded into one output."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ...core.context.folding import fold
from ...core.context.prompts import prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.jsons import show


async def reduce(attempt: Attempt) -> Outcome:
    over = attempt.spec.over or ""

    async def lines() -> AsyncIterator[str]:
        async for entry in attempt.data.entries(over, texts=True):
            if entry.error is None:
                yield f"[{entry.key}] {show(entry.value)}"

    prompt = await prompt_for(attempt)
    context = prompt.material and tagged(prompt.material, "results of earlier steps")
    prompt = replace(prompt, context=context, label=f"items of {over}")
    return Outcome(await fold(attempt, prompt, lines(), attempt.shape))
