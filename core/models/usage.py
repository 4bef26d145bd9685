"""Reading a server's usage figures, which may be missing, odd, or the only sign of a prompt that was cut."""

from dataclasses import dataclass
from typing import Any

from ..spec.jsons import Row
from .requests import Request
from .tokens import message_text, weigh


@dataclass(frozen=True)
class Used:
    input: int
    output: int
    cached: int
    reported: bool


def _count(value: Any, most: int) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value <= most else 0


def read_usage(received: Row, estimate: int) -> Used:
    usage = received["usage"] if isinstance(received["usage"], dict) else {}
    read = _count(usage.get("prompt_tokens"), 10 * estimate + 10_000)
    written = _count(usage.get("completion_tokens"), 1_000_000)
    if read:  # some servers count reasoning only in the total
        written = max(written, _count(usage.get("total_tokens"), read + 1_000_000) - read)
    details = usage.get("prompt_tokens_details")
    cached = _count(details.get("cached_tokens"), read) if isinstance(details, dict) else 0
    return Used(read or estimate, written or weigh(message_text(received["message"])), cached, bool(read))


def was_cut(request: Request, used: Used, longest_read: int) -> bool:
    """Whether the server read only part of the prompt and said nothing, as Ollama does."""
    if not used.reported or used.input < 500 or used.input >= 0.85 * request.weight:
        return False
    text = "".join(map(message_text, request.messages))
    fewest = min(len(text.split()) + (len(text.encode()) - len(text)) // 8, len(text) // 4)
    at_a_usual_window = any(abs(used.input - 2**power) <= 4 for power in range(11, 18)) and used.input < len(text) // 4
    # Among many prompts some have such a length by chance. Ollama cuts to its window, or to half of it.
    no_coincidence = used.input > longest_read or used.input < 0.6 * request.weight
    return used.input < 0.9 * fewest or (at_a_usual_window and no_coincidence)
