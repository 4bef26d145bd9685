"""Exact 95% bounds on the share of a finite table that is right, from a uniform sample of its rows.

A cell of the sample that nobody has judged counts as wrong for the lower bound and as right for the upper one. So the
bounds hold in whatever order people judge, and whenever they stop.
"""

from bisect import bisect_left
from functools import lru_cache

from ..spec.accuracy import LARGEST_AUDIT, Share

TAIL = 0.025


@lru_cache(maxsize=10_000)
def _least_right(right: int, size: int, rows: int) -> int:
    """The fewest right rows in the table with which so many in the sample are no surprise."""
    from scipy.stats import hypergeom  # half a second, which most processes never need

    possible = range(right, rows - (size - right) + 1)
    return possible[bisect_left(possible, True, key=lambda total: hypergeom.sf(right - 1, rows, total, size) > TAIL)]


def bounds(right: int, wrong: int, size: int, rows: int) -> tuple[float, float]:
    return _least_right(right, size, rows) / rows, 1 - _least_right(wrong, size, rows) / rows


def share_of(right: int, wrong: int, size: int, rows: int) -> Share:
    low, high = bounds(right, wrong, size, rows) if right + wrong else (None, None)
    return Share(right=right, of=right + wrong, low=low, high=high)


def size_for(share: float, within: float, size: int, rows: int) -> int | None:
    """The sample, no smaller than `size`, whose bounds would be that narrow. None if no audit can be so large."""

    def is_narrow(tried: int) -> bool:
        right = round(share * tried)
        low, high = bounds(right, tried - right, tried, rows)
        return high - low <= 2 * within

    sizes = range(size, min(rows, LARGEST_AUDIT) + 1)
    at = 0 if is_narrow(size) else bisect_left(sizes, True, key=is_narrow)
    return sizes[at] if at < len(sizes) else None
