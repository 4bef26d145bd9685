"""Checking a result: the step's expressions, then its judge."""

from collections.abc import Collection
from dataclasses import replace

from ...core.context.fold_tree import fitted
from ...core.context.prompts import prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.probes import failed_check
from ...core.spec.cells import Result, cell_names
from ...core.spec.errors import Failure
from ...core.spec.expressions import as_template, names_in
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, record, text

_VERDICT = Shape(record({"reason": text(), "passed": {"type": "boolean"}}))
_ROLE = "You are a judge. Someone else has done the task below, and you check their result."
_HOW = (
    "Do not do the task. The result passes if it does what the task asks, meets any criteria, and says nothing that "
    "the material contradicts. Answer in JSON. `reason`: what is wrong, precisely enough to fix, or that nothing is. "
    "`passed`: true or false."
)


def _reads_settled(check: str, settled: Collection[str]) -> bool:
    """Whether the check reads a cell that a person has settled. Their word outranks it."""
    paths = [path for path in names_in(as_template(check)) if path[0] in ("output", "cells")]
    return any(len(path) == 1 or path[1] in settled for path in paths)


async def check(attempt: Attempt, outcome: Outcome, result: Result) -> None:
    spec = attempt.spec
    if not outcome.checkable:
        return
    # An action is not done again, so another attempt would get the same result.
    final = spec.tool is not None and attempt.ledger.has_acted
    try:
        checks = [each for each in spec.checks if not (attempt.reviews and _reads_settled(each, attempt.reviews))]
        broken = checks and failed_check(checks, attempt.scope | {"output": result.output, "cells": result.cells})
    except Failure as failure:  # most often a null in the output
        raise Failure(
            "logic", "check_failed", f"{failure}. The output: {clip(show(result.output), 300)}", final=final
        ) from None
    if broken:
        message = f"The check `{broken}` is false for the output {clip(show(result.output), 300)}"
        raise Failure("logic", "check_failed", message, final=final)
    is_all_settled = bool(attempt.reviews) and attempt.reviews.keys() >= set(cell_names(spec))
    if spec.judge and not (outcome.was_judged or is_all_settled):
        prompt = await fitted(attempt, replace(await prompt_for(attempt), tail=None))
        shown = tagged(clip(show(result.output), await attempt.room()), "result")
        if attempt.reviews:
            shown += f"\n\nA person has settled these fields, so take them as right: {', '.join(attempt.reviews)}."
        verdict = await attempt.answer("judge", prompt.messages(role=_ROLE, answer=_HOW, more=shown), _VERDICT)
        if not verdict["passed"]:
            raise Failure("goal", "judged_wrong", f"A judge turned the result down: {verdict['reason']}", final=final)
