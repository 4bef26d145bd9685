"""How long to wait before the next try."""

import random

_MOST_DOUBLINGS = 60  # far past any limit, and far short of what a float holds


def backoff(first: float, earlier_waits: int, longest: float, *, jitter: bool = False) -> float:
    """Each wait is twice the last, up to `longest`. With `jitter`, those who failed together do not return together."""
    seconds = min(first * 2 ** min(earlier_waits, _MOST_DOUBLINGS), longest)
    return seconds * random.uniform(0.5, 1) if jitter else seconds
