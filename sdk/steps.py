"""Declare a graph or a function of your own as the code of a step."""

from collections.abc import Callable
from typing import Any, overload

from ..core.tools.steps import OwnStep


@overload
def step(*, name: str | None = None, description: str | None = None) -> Callable[[Any], OwnStep]: ...


@overload
def step(target: Any, /, *, name: str | None = None, description: str | None = None) -> OwnStep: ...


def step(
    target: Any = None, /, *, name: str | None = None, description: str | None = None
) -> OwnStep | Callable[[Any], OwnStep]:
    """Let jobs run a compiled LangGraph graph, or a function, for each item: `strategy: code`.

    Its calls of `ChatModel` and `use` are journalled, a graph is checkpointed, and `interrupt` asks a person.

    Args:
        name: What jobs call it. By default the name that your module gives it.
        description: What the planner is told. By default a function's docstring.
    """

    def declare(target: Any) -> OwnStep:
        return OwnStep(target, name, description)

    return declare if target is None else declare(target)
