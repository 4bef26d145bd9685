"""Perdure's public Python interface. Every other module is internal, and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core.client.asynchronous import ApiError, AsyncClient
    from ..core.client.blocking import Client
    from ..core.spec.resources import Approval, Event, Item, Memory, Run, Upload
    from .tools import NotDone, tool

__all__ = [
    "ApiError",
    "Approval",
    "AsyncClient",
    "Client",
    "Event",
    "Item",
    "Memory",
    "NotDone",
    "Run",
    "Upload",
    "tool",
]

# Imported on first use, so that a module of tools loads no HTTP client, and a client no engine.
_HOMES = {
    "..core.client.asynchronous": ("ApiError", "AsyncClient"),
    "..core.client.blocking": ("Client",),
    "..core.spec.resources": ("Approval", "Event", "Item", "Memory", "Run", "Upload"),
    ".tools": ("NotDone", "tool"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
