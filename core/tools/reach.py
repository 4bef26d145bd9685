"""What a user's graph can reach: its `ToolNode`s, wherever it keeps them, and the middleware of its agents.

A sub-agent is often only a variable of some tool or node, so LangGraph's own list of subgraphs would miss it.
"""

import gc
import sys
import sysconfig
from collections import deque
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

MAX_OBJECTS = 200_000  # nearest first, so that a large table in a variable hides nothing

# Known by the names of their classes, since importing LangChain takes a second.
_LEADS_NOWHERE = {"str", "module", "frame", "code", "Logger", "Thread", "AbstractEventLoop", "BaseLanguageModel"}
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


@dataclass
class Reach:
    tool_nodes: list[Any] = field(default_factory=list)
    middleware: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, target: object, package: str) -> "Reach":
        """The globals of a function count if it is in `package`, or in none that is installed."""
        reach, seen, waiting = cls(), {id(target): target}, deque([target])
        families: dict[type, set[str]] = {}
        while waiting and len(seen) < MAX_OBJECTS:
            value = waiting.popleft()
            if type(value) not in families:
                families[type(value)] = {base.__name__ for base in type(value).__mro__}
            family = families[type(value)]
            if "ToolNode" in family and hasattr(value, "tools_by_name"):
                reach.tool_nodes.append(value)
            elif "AgentMiddleware" in family and hasattr(value, "awrap_model_call"):
                reach.middleware.append(value)
            if family.isdisjoint(_LEADS_NOWHERE):
                new = {id(each): each for each in _held_by(value, package) if id(each) not in seen}
                seen |= new
                waiting.extend(new.values())
        return reach

    @property
    def tool_names(self) -> set[str]:
        return {name for node in self.tool_nodes for name in node.tools_by_name}

    @property
    def has_sync_only_middleware(self) -> bool:
        def overrides(middleware: object, hook: str) -> bool:
            owner = next(kind for kind in type(middleware).__mro__ if hook in vars(kind))
            return owner.__name__ != "AgentMiddleware"

        hooks = ("wrap_model_call", "wrap_tool_call")
        return any(overrides(one, hook) and not overrides(one, f"a{hook}") for one in self.middleware for hook in hooks)


def _held_by(value: Any, package: str) -> list[Any]:
    kind = type(value)
    if issubclass(kind, type):
        return list(vars(value).values()) if _is_users(value.__module__, package) else []
    if kind is FunctionType:
        own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return own + _globals_named_by(value) if _is_users(value.__module__, package) else own
    held = gc.get_referents(value)
    return held if len(held) < MAX_OBJECTS // 20 else []


def _is_users(module: str | None, package: str) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    top = (module or "").partition(".")[0]
    return top == package or (top != "perdure" and file is not None and not file.startswith(_INSTALLED))


def _globals_named_by(function: FunctionType) -> list[Any]:
    codes, names = [function.__code__], set()
    for code in codes:
        names.update(code.co_names)
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(each) for each in found if isinstance(each, ModuleType)]
    return found + [module[name] for module in modules for name in names if name in module]
