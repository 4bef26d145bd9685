"""`tool`: one call of a tool, and no model."""

from ...core.durable.actions.ledger import is_assumed
from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.errors import Failure
from ...core.spec.strategies import Strategy
from ...core.spec.tools import NotDone
from ...core.tools.invocation import render_args


async def tool(attempt: Attempt) -> Outcome:
    spec, fallback = attempt.spec, attempt.spec.fallback_tool
    assert spec.tool
    # Once the fallback has acted, the first tool would do the same thing a second time.
    if fallback and await attempt.ledger.was_begun(fallback, render_args(fallback, spec.args, attempt.scope)):
        return await _use(attempt, fallback)
    try:
        return await _use(attempt, spec.tool)
    except Failure as failure:
        may_have_acted = attempt.acts(spec.tool, render_args(spec.tool, spec.args, attempt.scope))
        is_last = failure.final or attempt.item.failures + 1 >= spec.max_attempts
        if fallback and is_last and (isinstance(failure, NotDone) or not may_have_acted):
            return await _use(attempt, fallback)
        raise


async def _use(attempt: Attempt, name: str) -> Outcome:
    result = await attempt.use(name, render_args(name, attempt.spec.args, attempt.scope))
    if is_assumed(result):
        return Outcome(result, checkable=False)
    return Outcome(attempt.shape.accept(result) if attempt.spec.is_shaped else result)


STRATEGY = Strategy(
    "tool",
    tool,
    "one call of `tool` with `args`, and no model.",
    takes=("args", "fallback_tool"),
    needs=("tool",),
    calls_model=False,
)
