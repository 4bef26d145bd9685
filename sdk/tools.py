"""Declare a tool of your own."""

from collections.abc import Awaitable, Callable
from typing import Any, overload

from ..core.spec.tools import NotDone
from ..core.tools.functions import OwnTool

__all__ = ["NotDone", "tool"]

Verify = Callable[..., bool | Awaitable[bool]]


@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    reads: bool = False,
    idempotent: bool = False,
    verify: Verify | None = None,
) -> Callable[[Any], OwnTool]: ...


@overload
def tool(
    target: Any,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    reads: bool = False,
    idempotent: bool = False,
    verify: Verify | None = None,
) -> OwnTool: ...


def tool(
    target: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    reads: bool = False,
    idempotent: bool = False,
    verify: Verify | None = None,
) -> OwnTool | Callable[[Any], OwnTool]:
    """Make a tool of a typed function, a LangChain tool or a compiled LangGraph graph.

    A parameter named `idempotency_key` is hidden from the model, and receives a key that is the same on every try of
    one action. Raise `NotDone` when you are sure that nothing happened: any other error leaves an action in doubt.

    Args:
        name: What jobs call it. By default the target's own name.
        description: What a model is told. By default the docstring.
        reads: It changes nothing, so it needs no approval. Without this it is taken to act.
        idempotent: A second call with the same arguments and key does no harm, so an action in doubt is sent again.
        verify: Tells whether an action in doubt happened. It takes any of the tool's parameters, and
            `idempotency_key`, by name.
    """

    def declare(target: Any) -> OwnTool:
        return OwnTool(target, name, description, reads, idempotent, verify)

    return declare if target is None else declare(target)
