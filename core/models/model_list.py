"""Asking a server for a model's window. One that does not say, for whatever reason, gives None."""

import asyncio
import re
from typing import TYPE_CHECKING

from ..spec.jsons import Row
from .context_window import SMALLEST
from .faults import Fault

if TYPE_CHECKING:
    from .chat import Chat

SECONDS = 10
_WINDOW_FIELDS = (
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
    "n_ctx",
)


async def _entries(chat: "Chat", address: str) -> list[Row] | None:
    try:
        async with asyncio.timeout(SECONDS):
            with chat.faults():
                listed = await chat.client.get(address, cast_to=object)
    except (Fault, TimeoutError, ValueError):
        return None
    if isinstance(listed, dict):
        listed = listed.get("data", listed.get("models"))
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else None


def _window_in(entries: list[Row], name: str) -> int | None:
    for entry in entries:
        if entry.get("id", entry.get("name")) in (name, f"{name}:latest", f"models/{name}"):
            fields = entry | (entry["meta"] if isinstance(entry.get("meta"), dict) else {})
            figures = [fields.get(field) for field in _WINDOW_FIELDS]
            return min((each for each in figures if isinstance(each, int) and each >= SMALLEST), default=None)
    return None


async def listed_window(chat: "Chat", name: str) -> int | None:
    return _window_in(await _entries(chat, "/models") or [], name)


async def is_ollama(chat: "Chat") -> bool:
    return await _entries(chat, _loaded_models(chat)) is not None


async def loaded_window(chat: "Chat", name: str) -> int | None:
    """Ollama settles on a window when it loads a model, and tells it only then."""
    return _window_in(await _entries(chat, _loaded_models(chat)) or [], name)


def _loaded_models(chat: "Chat") -> str:
    return re.sub(r"(/v1)?/?$", "", str(chat.client.base_url)) + "/api/ps"
