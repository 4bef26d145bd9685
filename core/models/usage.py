"""Reading a server's usage figures, which may be missing, odd, or the only sign of a prompt that was cut."""

from dataclasses import dataclass

from ..spec.jsons import Row
from .requests import Received, Request
from .tokens import message_text, thrifty_counts, weigh

_CACHE_READS = ("cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")


@dataclass(frozen=True)
class Used:
    input: int
    output: int
    cached: int = 0  # of the input, read from the provider's cache
    reported: bool = True
    cache_written: int = 0  # of the input
    reasoning: int = 0  # of the output
    stated_cost: float | None = None  # in a unit that only the provider's profile can vouch for
    billed_usd: float | None = None  # from an itemised bill in the reply


def _count(value: object, most: int) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value <= most else 0


def _amount(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e4 else None


def _details(usage: Row, name: str) -> Row:
    """Most servers nest them, and some put them beside the totals."""
    return usage | (usage[name] if isinstance(usage.get(name), dict) else {})


def read_usage(received: Received, estimate: int) -> Used:
    usage = received.usage if isinstance(received.usage, dict) else {}
    read = _count(usage.get("prompt_tokens"), 20 * estimate + 10_000)
    shown = _count(usage.get("completion_tokens"), 1_000_000)
    # Some servers count reasoning only in the total.
    written = max(shown, _count(usage.get("total_tokens"), read + 1_000_000) - read) if read else shown
    reasoning = _count(_details(usage, "completion_tokens_details").get("reasoning_tokens"), written)
    prompt, cost = _details(usage, "prompt_tokens_details"), usage.get("cost")
    cached = max(_count(prompt.get(name), read) for name in _CACHE_READS)
    cache_written = prompt.get("cache_write_tokens") or prompt.get("cache_creation_input_tokens")
    return Used(
        read or estimate,
        written or weigh(message_text(received.message)),
        cached,
        reported=bool(read),
        cache_written=_count(cache_written, read - cached),
        reasoning=reasoning or (written - shown if shown else 0),
        # With the user's own key for the upstream provider, `cost` is only the gateway's fee.
        stated_cost=None if usage.get("is_byok") else _amount(cost),
        billed_usd=_amount(cost.get("total_cost")) if isinstance(cost, dict) else None,
    )


def was_cut(request: Request, used: Used, longest_read: int) -> bool:
    """Whether the server read only part of the prompt and said nothing, as Ollama does."""
    if not used.reported or used.input < 500 or used.input >= 0.85 * request.weight:
        return False
    fewest, usual = thrifty_counts("".join(map(message_text, request.messages)))
    at_a_usual_window = any(abs(used.input - 2**power) <= 4 for power in range(11, 18)) and used.input < usual
    # Among many prompts some have such a length by chance. Ollama cuts to its window, or to half of it.
    no_coincidence = used.input > longest_read or used.input < 0.6 * usual
    return used.input < 0.9 * fewest or (at_a_usual_window and no_coincidence)
