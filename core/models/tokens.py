"""Estimating tokens without a tokenizer, which differs by model and would have to be downloaded."""

import string
from typing import Any

from ..spec.jsons import show

_DENSE = (string.digits + string.punctuation).encode()
_PER_MESSAGE = 8


def weigh(text: str) -> int:
    """Depends on the text alone, so a split that is based on it can be replayed. Each model corrects it by a ratio."""
    data = text.encode(errors="replace")
    dense = len(data) - len(data.translate(None, _DENSE))
    beyond_ascii = len(data) - len(text)
    return (len(data) + 3 * dense // 2 + beyond_ascii // 2) // 4 + 1


def message_text(message: dict[str, Any]) -> str:
    return "".join(show(value) for name, value in message.items() if name != "role" and value)


def weigh_messages(messages: list[dict[str, Any]]) -> int:
    return sum(weigh(message_text(message)) + _PER_MESSAGE for message in messages)


def chars_for(text: str, tokens: int) -> int:
    """How many characters of text like this weigh that much."""
    return max(len(text) * tokens // weigh(text), 1)
