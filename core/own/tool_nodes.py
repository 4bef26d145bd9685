"""Putting a recorded tool in the place of each that a user's `ToolNode`s hold."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool

from ..spec.tools import Args
from ..tools.reach import Reach
from ..tools.targets import is_a
from .granted import GrantedTool
from .recorded_tools import Nature, RecordedTool

_STEERING_MODULES = (
    "langchain.agents.middleware.todo", "langgraph_supervisor.", "langgraph_swarm.", "deepagents.middleware.subagents",
)  # fmt: skip
_READING_FILE_TOOLS = ("ls", "read_file", "glob", "grep")
_wrapping = threading.Lock()


def record_tools(reach: Reach) -> None:
    file_tools = [each for each in reach.middleware if is_a(each, "deepagents.", "FilesystemMiddleware")]
    backends = {id(tool): each.backend for each in file_tools for tool in each.tools}
    with _wrapping:
        for node in reach.tool_nodes:
            for name, tool in node.tools_by_name.items():
                if not isinstance(tool, RecordedTool | GrantedTool):
                    node.tools_by_name[name] = RecordedTool.of(tool, _nature_of(tool, backends.get(id(tool))))


def _nature_of(tool: BaseTool, backend: object) -> Callable[[Args], Nature]:
    if backend is not None:
        return partial(_nature_of_file_tool, tool.name, backend)
    module = getattr(getattr(tool, "func", None), "__module__", None) or ""
    nature: Nature = "graph" if module.startswith(_STEERING_MODULES) else "acts"
    return lambda _: nature


def _nature_of_file_tool(name: str, backend: Any, args: Args) -> Nature:
    """A deep agent keeps its files in the graph's state, unless it is given another place for them."""
    if name in _READING_FILE_TOOLS:
        return "reads"
    if is_a(backend, "deepagents.", "CompositeBackend"):
        routes = [route for route in backend.routes if str(args.get("file_path")).startswith(route)]
        backend = backend.routes[max(routes, key=len)] if routes else backend.default
    return "graph" if is_a(backend, "deepagents.", "StateBackend") else "acts"
