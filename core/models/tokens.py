"""Estimating tokens without a tokenizer, which differs by model and would have to be downloaded."""

import re
import string
from typing import Any

from ..spec.jsons import show

_DENSE = (string.digits + string.punctuation).encode()
_PER_MESSAGE = 8
_PER_IMAGE = 2500  # a page at high detail; providers scale larger pictures down
_CHINESE = re.compile("[\u3400-\u9fff]+")

# In an assistant message of the Responses API: `{items, tokens}`, its encrypted reasoning and how long that was.
THOUGHT = "encrypted_reasoning"


def weigh(text: str) -> int:
    """Depends on the text alone, so a split that is based on it can be replayed. Each model corrects it by a ratio."""
    data = text.encode(errors="replace")
    dense = len(data) - len(data.translate(None, _DENSE))
    beyond_ascii = len(data) - len(text)
    return (len(data) + 3 * dense // 2 + beyond_ascii // 2) // 4 + 1


def thrifty_counts(text: str) -> tuple[int, int]:
    """The fewest tokens that any tokenizer makes of the text, and what a good one usually does."""
    chinese = len(text) - len(_CHINESE.sub("", text))
    usual = len(text) // 4 + chinese * 35 // 100
    beyond_ascii = len(text.encode(errors="replace")) - len(text)
    return min(len(text.split()) + beyond_ascii // 8 + chinese // 5, usual), usual


def count_images(message: dict[str, Any]) -> int:
    content = message.get("content")
    return sum(part.get("type") == "image_url" for part in content) if isinstance(content, list) else 0


def message_text(message: dict[str, Any]) -> str:
    parts = message.get("content")
    if isinstance(parts, list):
        message = message | {"content": "".join(show(part.get("text", "")) for part in parts if isinstance(part, dict))}
    return "".join(show(value) for name, value in message.items() if name not in ("role", THOUGHT) and value)


def weigh_messages(messages: list[dict[str, Any]]) -> int:
    return sum(
        weigh(message_text(message))
        + _PER_MESSAGE
        + _PER_IMAGE * count_images(message)
        + message.get(THOUGHT, {}).get("tokens", 0)
        for message in messages
    )


def chars_for(text: str, tokens: int) -> int:
    """How many characters of text like this weigh that much."""
    return max(len(text) * tokens // weigh(text), 1)
