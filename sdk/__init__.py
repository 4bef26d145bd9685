"""Perdure's public Python interface. Every other module is internal, and may change."""

from ..core.resources import Approval, Event, Item, Memory, Run, Upload
from .client import ApiError, AsyncClient
from .client_blocking import Client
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
