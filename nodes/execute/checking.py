"""Checking a result: the step's expressions, then its judge."""

from dataclasses import replace

from ...core.context.folding import fitted
from ...core.context.prompts import prompt_for, tagged
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.probes import failed_check
from ...core.spec.errors import Failure
from ...core.spec.jsons import clip, show
from ...core.spec.shapes import Shape, record, text

_VERDICT = Shape(record({"reason": text(), "passed": {"type": "boolean"}}))
_ROLE = "You are a judge. Someone else has done the task below, and you check their result."
_HOW = (
    "Do not do the task. The result passes if it does what the task asks, meets any criteria, and says nothing that "
    "the material contradicts. Answer in JSON. `reason`: what is wrong, precisely enough to fix, or that nothing is. "
    "`passed`: true or false."
)


async def check(attempt: Attempt, outcome: Outcome) -> None:
    spec = attempt.spec
    if not outcome.checkable:
        return
    # An action is not done again, so another attempt would get the same result.
    final = spec.tool is not None and attempt.ledger.has_acted
    try:
        broken = failed_check(spec.checks, attempt.scope | {"output": outcome.output})
    except Failure as failure:  # most often a null in the output
        raise Failure(
            "logic", "check_failed", f"{failure}. The output: {clip(show(outcome.output), 300)}", final=final
        ) from None
    if broken:
        message = f"The check `{broken}` is false for the output {clip(show(outcome.output), 300)}"
        raise Failure("logic", "check_failed", message, final=final)
    if spec.judge:
        prompt = await fitted(attempt, replace(await prompt_for(attempt), tail=None))
        result = tagged(clip(show(outcome.output), await attempt.room()), "result")
        verdict = await attempt.answer("judge", prompt.messages(role=_ROLE, answer=_HOW, more=result), _VERDICT)
        if not verdict["passed"]:
            raise Failure("goal", "judged_wrong", f"A judge turned the result down: {verdict['reason']}", final=final)
