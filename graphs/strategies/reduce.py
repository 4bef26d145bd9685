"""`reduce`: all the items of `over` folded into one output, or with `by` into one for each group."""

from collections.abc import AsyncIterator
from dataclasses import replace

from ...core.context.fold_tree import fold, stream
from ...core.context.prompts import prompt_for, tagged
from ...core.context.summaries import proof_lines, unread_line
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.inputs.group_view import GroupView, shown_member
from ...core.durable.inputs.groups import Groups
from ...core.proof.bundles import Bundle
from ...core.runs.sight import hidden_in
from ...core.spec.errors import Unreadable
from ...core.spec.expressions import bare
from ...core.spec.jsons import show
from ...core.spec.strategies import Strategy
from .call import call_with

FILES_LISTED = 30


async def _see_members(attempt: Attempt, groups: Groups) -> GroupView:
    view, hidden = attempt.view, hidden_in(attempt.run.snapshot).by_input.get(groups.origin, set())
    members = [
        await shown_member(entry.value, attempt.data, groups.origin, view, hidden)
        async for entry in groups.members(attempt.item.key)
    ]
    if not any(member.is_read for member in members):
        raise Unreadable("empty", f"No file of '{attempt.item.key}' could be read.")
    attempt.view = GroupView(view.step, view.sight, view.item, view.scope, None, [], members)
    return attempt.view


def _contents(bundle: Bundle) -> str:
    """Where the files are read in parts, this tells which of them a passage is from."""
    how = "The material is the files of one case, each under its name. They need not be in order of date."
    if len(bundle.files) > FILES_LISTED:
        return how
    places = zip(bundle.files, bundle.starts, strict=True)
    listed = [f"{file.name}: from {100 * start // len(bundle.text)}% of the document" for file, start in places]
    return "\n".join([how, tagged("\n".join(listed), "contents")])


async def _with_quotes(attempt: Attempt, groups: Groups) -> Outcome:
    """The members are one document, which is read like any other."""
    await _see_members(attempt, groups)
    bundle = attempt.quotable
    assert isinstance(bundle, Bundle)
    prompt = await prompt_for(attempt)
    outcome = await call_with(attempt, replace(prompt, lead=f"{prompt.lead}\n\n{_contents(bundle)}".lstrip()))
    evidence = {name: bundle.in_own_files(proofs) for name, proofs in (outcome.evidence or {}).items()}
    return replace(outcome, evidence=evidence)


async def reduce(attempt: Attempt) -> Outcome:
    over, groups = attempt.spec.over or "", attempt.step.groups
    if groups and attempt.spec.quotes:
        return await _with_quotes(attempt, groups)
    view = await _see_members(attempt, groups) if groups and attempt.spec.show else None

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
    pieces = stream(f"[{each.file.name}] {each.text}" for each in view.members) if view else lines()
    return Outcome(await fold(attempt, prompt, pieces, attempt.shape))


STRATEGY = Strategy(
    "reduce",
    reduce,
    "folds all items of `over` (an input or a for_each step) into one output. It takes no for_each, and cannot "
    "count exactly. With `by: item.FIELD` it gives one item for each group, under the group's value as `key`, and "
    "is then used like a for_each step. With `evidence` too, it reads each group's own files together, such as a "
    "contract and its amendments.",
    takes=("by", "evidence"),
    needs=("over",),
    problems=lambda step: ["a reduce step takes `over`, not `for_each`"] if step.for_each else [],
)
