"""A user's graph, graph factory or function, made ready to run for an item, as LangGraph's server would."""

import asyncio
import dataclasses
import inspect
from typing import Any
from weakref import WeakKeyDictionary

import pydantic
from langgraph.config import get_config
from langgraph.func import entrypoint
from langgraph.pregel import Pregel
from langgraph.runtime import get_runtime

from ..spec.errors import Failure, Invalid
from ..spec.jsons import Row, digest
from ..spec.tools import Args
from ..tools.factories import FactoryRuntime
from ..tools.reach import Reach
from ..tools.steps import Function, LoadedCode, check_graph
from ..tools.targets import compiled
from .saver import ItemSaver
from .session import running
from .store import WorkspaceStore
from .tool_nodes import record_tools

_STORE = WorkspaceStore()


class _Graph:
    def __init__(self, graph: Any, reach: Reach) -> None:
        record_tools(reach)
        self._graph = graph.copy({"store": graph.store or _STORE})
        self._is_sync = reach.has_sync_only_middleware and not _has_async_only_node(graph)

    async def invoke(self, entry: object, config: object, runtime_context: object) -> Any:
        context = _context(self._graph.context_schema, runtime_context)
        graph = self._graph.copy({"checkpointer": ItemSaver(running.get()), "auto_validate": False})
        if self._is_sync:
            return await asyncio.to_thread(graph.invoke, entry, config, context=context, durability="sync")
        return await graph.ainvoke(entry, config, context=context, durability="sync")


class Program:
    def __init__(self, code: LoadedCode) -> None:
        self._name, self._package, self._factory = code.name, code.package, code.factory
        self._graph, self.layout = None, "factory"
        if self._factory is None:
            graph = self._as_graph(code.function) if code.function else code.target
            self._graph, self.layout = _Graph(graph, code.reach), _layout_of(graph)
        else:
            record_tools(code.reach)

    async def invoke(self, entry: object, configurable: Row, runtime_context: Row) -> Any:
        config = {"configurable": configurable}
        if self._graph:
            return await self._graph.invoke(entry, config, runtime_context)
        assert self._factory
        async with self._factory.building(config, FactoryRuntime(runtime_context, _STORE)) as made:
            return await self._built(made).invoke(entry, config, runtime_context)

    def _built(self, made: object) -> _Graph:
        graph = compiled(made)
        try:
            if not isinstance(graph, Pregel):
                raise Invalid(f"{self._name} is taken for a graph factory, but gave a {type(made).__name__}.")
            check_graph(self._name, graph)
        except Invalid as error:
            raise Failure("logic", "code_failed", str(error), final=True) from None
        return _Graph(graph, Reach.of(graph, self._package))

    def _as_graph(self, function: Function) -> Any:
        """So that a plain function can `interrupt`, and a graph that it invokes or returns is checkpointed."""

        async def code(args: Args) -> Any:
            is_async = inspect.iscoroutinefunction(function.function)
            result = function(args) if is_async else await asyncio.to_thread(function, args)
            result = await result if inspect.isawaitable(result) else result
            if isinstance(compiled(result), Pregel):
                return await self._built(result).invoke(args, get_config(), get_runtime().context)
            return result

        return entrypoint()(code)


_programs: WeakKeyDictionary[LoadedCode, Program] = WeakKeyDictionary()


def program_of(code: LoadedCode) -> Program:
    if code not in _programs:
        _programs[code] = Program(code)
    return _programs[code]


def _layout_of(graph: Any) -> str:
    """A checkpoint names nodes, so it fits no graph that has others."""
    nodes = [[name, sorted(each.nodes)] for name, each in graph.get_subgraphs(recurse=True) if hasattr(each, "nodes")]
    return digest(sorted(graph.nodes), sorted(nodes))[:8]


def _has_async_only_node(graph: Any) -> bool:
    """Such a graph cannot be run on a thread."""
    for node in graph.nodes.values():
        if isinstance(node.bound, Pregel) and _has_async_only_node(node.bound):
            return True
        if getattr(node.bound, "func", True) is None:
            return True
    return False


def _context(schema: Any, given: Any) -> Any:
    """Without a `runtime_context`, the schema's defaults, if it has one for every field."""
    is_class = isinstance(schema, type) and (dataclasses.is_dataclass(schema) or issubclass(schema, pydantic.BaseModel))
    if not is_class:
        return given or (None if schema is None else {})
    try:
        return schema(**given or {})
    except (TypeError, pydantic.ValidationError) as error:
        if not given:
            return None
        message = f"The step's runtime_context is no {schema.__name__}: {error}"
        raise Failure("input", "bad_arguments", message, final=True) from None
