"""`reduce`: all the items of `over` folded into one output."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ...core.context.folding import fold
from ...core.context.prompts import prompt_for, tagged
from ...core.context.summaries import proof_lines
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.jsons import show
from ...core.spec.strategies import Strategy


async def reduce(attempt: Attempt) -> Outcome:
    over = attempt.spec.over or ""

    async def lines() -> AsyncIterator[str]:
        async for entry in attempt.data.entries(over, texts=True):
            if entry.error is None:
                proof = "" if attempt.run.record.bare_results else proof_lines(entry.evidence, entry.cells)
                yield f"[{entry.key}] {show(entry.value)}{proof}"

    prompt = await prompt_for(attempt)
    context = prompt.material and tagged(prompt.material, "results of earlier steps")
    prompt = replace(prompt, context=context, label=f"items of {over}")
    return Outcome(await fold(attempt, prompt, lines(), attempt.shape))


STRATEGY = Strategy(
    "reduce",
    reduce,
    "folds all items of `over` (an input or a for_each step) into one output. It takes no for_each, and cannot "
    "count exactly.",
    needs=("over",),
    problems=lambda step: ["a reduce step takes `over`, not `for_each`"] if step.for_each else [],
)
