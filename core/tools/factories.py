"""Functions that build a graph for each item, as LangGraph's server calls them."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from ..spec.errors import Invalid


@dataclass(frozen=True)
class FactoryRuntime:
    """Stands for the server's `ServerRuntime`, which only the server can make."""

    context: Any
    store: Any
    user: None = None
    access_context: str = "threads.create_run"

    @property
    def execution_runtime(self) -> "FactoryRuntime":
        return self

    def ensure_user(self) -> None:
        raise PermissionError("A graph in a job has no authenticated user. Pass what it needs in `runtime_context`.")


def _takes_runtime(parameter: inspect.Parameter) -> bool:
    return "Runtime" in str(parameter.annotation) or parameter.name == "runtime"


def _takes_config(parameter: inspect.Parameter) -> bool:
    is_bare = parameter.annotation is parameter.empty
    return "RunnableConfig" in str(parameter.annotation) or (is_bare and parameter.name == "config")


def is_factory(function: Callable[..., Any]) -> bool:
    """By its signature. Any other function that returns a graph has that graph run too."""
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    if not parameters:
        return any(word in str(signature.return_annotation) for word in ("StateGraph", "Pregel"))
    return all(_takes_config(each) or "ServerRuntime" in str(each.annotation) for each in parameters)


class Factory:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        is_generator = inspect.isasyncgenfunction(function)
        self._function = contextlib.asynccontextmanager(function) if is_generator else function
        self._parameters = [
            each
            for each in inspect.signature(function).parameters.values()
            if _takes_runtime(each) or _takes_config(each) or _is_required(each)
        ]
        if sum(not _takes_runtime(each) for each in self._parameters) > 1:
            raise Invalid(f"{name} builds a graph, so it may take only a `config` and a `runtime`.")

    @contextlib.asynccontextmanager
    async def building(self, config: Any, runtime: FactoryRuntime) -> AsyncIterator[Any]:
        """What the function gives, which may be a context manager around the graph."""
        made = self._function(**{each.name: runtime if _takes_runtime(each) else config for each in self._parameters})
        made = await made if inspect.isawaitable(made) else made
        async with contextlib.AsyncExitStack() as stack:
            if isinstance(made, contextlib.AbstractAsyncContextManager):
                made = await stack.enter_async_context(made)
            elif isinstance(made, contextlib.AbstractContextManager):
                made = stack.enter_context(made)
            yield made


def _is_required(parameter: inspect.Parameter) -> bool:
    is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    return is_named and parameter.default is parameter.empty
