"""In the child: telling a cell that Perdure wrote from one that somebody has changed since.

A cell's *mark* is a hash of the result that was written, and of what the table made of it, if that differs.
"""

from typing import Literal

from ..spec.jsons import digest
from ..tables.values import json_value

Fate = Literal["same", "write", "keep", "conflict"]
_DIGITS = 12


def _hashed(value: object) -> str:
    return digest(json_value(value))[:_DIGITS]


def mark_of(result: object, stored: object) -> str:
    written, made = _hashed(result), _hashed(stored)
    return written if written == made else written + made


def is_edited(stored: object, mark: str | None) -> bool:
    """A cell without a mark was never written, so nothing is known of it."""
    return mark is not None and not mark.endswith(_hashed(stored))


def fate_of(result: object, fitted: object, stored: object, mark: str | None) -> Fate:
    if stored in (result, fitted):
        return "same"
    is_new_result = mark is None or not mark.startswith(_hashed(result))
    if is_edited(stored, mark):
        return "conflict" if is_new_result else "keep"
    return "write" if is_new_result else "same"  # the table rounds it, or spells it another way
