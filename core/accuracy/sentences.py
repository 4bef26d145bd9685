"""An audit's figures in words. Bounds are rounded outward, so that the words never claim more than the figures."""

import math

from ..spec.accuracy import SearchMisses, Share


def span(share: Share | SearchMisses) -> str:
    low, high = round((share.low or 0) * 100, 6), round((1 if share.high is None else share.high) * 100, 6)
    return f"{math.floor(low)} to {math.ceil(high)}%"


def percent(right: int, of: int) -> str:
    """Only all of them make 100%."""
    return f"{100 if right == of else min(round(100 * right / of), 99)}%"


def sentence_on(field: str, share: Share, size: int, rows: int) -> str:
    if not share.of:
        return f"{field}: none of the {size:,} rows in the sample has been judged yet."
    if share.of < size:
        return f"{field}: somewhere from {span(share)} right, with {share.of:,} of the sample's {size:,} rows judged."
    if size == rows:
        return f"{field}: {percent(share.right, size)} right, from all {rows:,} rows."
    return f"{field}: {percent(share.right, size)} right ({span(share)}), from {size:,} of {rows:,} rows."


def sentence_on_search(search: SearchMisses) -> str:
    share = "" if search.low == search.high else f", and so for {span(search)} of the table"
    return f"The search for candidates missed the right row for {search.missed:,} of {search.of:,}{share}."


def advice_on(more_rows: int, within: float) -> str:
    return f"About {more_rows:,} more would narrow that to {within * 100:g} points each way."
