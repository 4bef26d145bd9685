"""Perdure's public Python interface. Every other module is internal, and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core.client.asynchronous import AsyncClient
    from ..core.client.requester import ApiError
    from ..core.client.synchronous import Client
    from ..core.own.chat import ChatModel
    from ..core.own.granted import langchain_tools
    from ..core.own.session import use, use_sync
    from ..core.spec.errors import Failure, Rejected
    from ..core.spec.resources.actions import Approval
    from ..core.spec.resources.common import Upload
    from ..core.spec.resources.items import Item
    from ..core.spec.resources.runs import Run, Schedule
    from ..core.spec.resources.trail import Event, Memory, TranscriptEntry
    from .frames import Table
    from .local_runs import run, run_async
    from .results import LocalRun
    from .steps import step
    from .tools import NotDone, tool

__all__ = [
    "ApiError",
    "Approval",
    "AsyncClient",
    "ChatModel",
    "Client",
    "Event",
    "Failure",
    "Item",
    "LocalRun",
    "Memory",
    "NotDone",
    "Rejected",
    "Run",
    "Schedule",
    "Table",
    "TranscriptEntry",
    "Upload",
    "langchain_tools",
    "run",
    "run_async",
    "step",
    "tool",
    "use",
    "use_sync",
]

# Imported on first use, so that a module of tools loads no HTTP client, and a client no engine.
_HOMES = {
    "..core.client.asynchronous": ("AsyncClient",),
    "..core.client.requester": ("ApiError",),
    "..core.client.synchronous": ("Client",),
    "..core.spec.resources.actions": ("Approval",),
    "..core.spec.resources.common": ("Upload",),
    "..core.spec.resources.items": ("Item",),
    "..core.spec.resources.runs": ("Run", "Schedule"),
    "..core.spec.resources.trail": ("Event", "Memory", "TranscriptEntry"),
    "..core.own.chat": ("ChatModel",),
    "..core.own.granted": ("langchain_tools",),
    "..core.own.session": ("use", "use_sync"),
    "..core.spec.errors": ("Failure", "Rejected"),
    ".frames": ("Table",),
    ".results": ("LocalRun",),
    ".local_runs": ("run", "run_async"),
    ".steps": ("step",),
    ".tools": ("NotDone", "tool"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
