"""Perdure's public Python interface. Every other module is internal, and may change."""

from .tools import NotDone, tool

__all__ = ["NotDone", "tool"]
