"""`reduce`: all the items of `over` folded into one output, or with `by` into one for each group."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ...core.context.fold_tree import fold
from ...core.context.prompts import prompt_for, tagged
from ...core.context.summaries import proof_lines, unread_line
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.expressions import bare
from ...core.spec.jsons import show
from ...core.spec.strategies import Strategy


async def reduce(attempt: Attempt) -> Outcome:
    over, groups = attempt.spec.over or "", attempt.step.groups

    async def lines() -> AsyncIterator[str]:
        async for entry in groups.members(attempt.item.key) if groups else attempt.data.entries(over, texts=True):
            if entry.error is None:
                notes = proof_lines(entry.evidence, entry.cells) + unread_line(entry.unread)
                yield f"[{entry.label or entry.key}] {show(entry.value)}{notes}"
            elif over in attempt.run.record.profile:
                yield f"[{entry.key}] This file could not be read."

    prompt = await prompt_for(attempt)
    if groups:
        prompt = replace(prompt, label=f"items of {over} whose {bare(attempt.spec.by or '')} is {attempt.item.key}")
    else:
        context = prompt.material and tagged(prompt.material, "results of earlier steps")
        prompt = replace(prompt, context=context, label=f"items of {over}")
    return Outcome(await fold(attempt, prompt, lines(), attempt.shape))


STRATEGY = Strategy(
    "reduce",
    reduce,
    "folds all items of `over` (an input or a for_each step) into one output. It takes no for_each, and cannot "
    "count exactly. With `by: item.FIELD` it gives one item for each group, under the group's value as `key`, and "
    "is then used like a for_each step.",
    takes=("by",),
    needs=("over",),
    problems=lambda step: ["a reduce step takes `over`, not `for_each`"] if step.for_each else [],
)
