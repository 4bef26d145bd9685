"""`code`: the user's own graph or function."""

from collections.abc import Iterator

from ...core.durable.attempt import Attempt, Outcome
from ...core.spec.expressions import render
from ...core.spec.job import Step
from ...core.spec.states import Stop
from ...core.spec.strategies import Strategy
from ...core.tools.invocation import check_workspace
from ...core.tools.steps import LoadedCode


async def code(attempt: Attempt) -> Outcome:
    from ...core.own.graph import ItemGraph  # LangGraph is slow to import

    spec = attempt.spec
    loaded = attempt.run.services.toolbox.code.get(spec.code or "")
    if not isinstance(loaded, LoadedCode):  # a person has edited the step; the next claim finds a worker that has it
        attempt.run.signal.halt(Stop("queued"))
    check_workspace(loaded, attempt.run.record.workspace)
    output = await ItemGraph(attempt, loaded).run(render(spec.args, attempt.scope))
    return Outcome(attempt.shape.accept(output) if spec.is_shaped else output)


def _problems(step: Step) -> Iterator[str]:
    for name in step.configurable:
        if name.startswith(("__", "checkpoint_")):
            yield f"`configurable` cannot set '{name}', which is LangGraph's own"


STRATEGY = Strategy(
    "code",
    code,
    "runs the user's own `code`, as listed below, with `args`. List the `tools` that it uses. `fields` keep those of "
    "its result.",
    takes=("args", "tools", "runtime_context", "configurable", "max_turns"),
    problems=_problems,
    needs=("code",),
    calls_model=False,
    listens=True,
)
