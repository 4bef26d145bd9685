"""A long text as parts that each fit a model's window."""

import re

# From the best place to cut to the worst: paragraph, line, sentence, word.
_BORDERS = tuple(map(re.compile, (r"\n[ \t]*\n\s*", r"\n", r"[.!?][\"'”’)]?\s+|[。！？]", r"\s+")))


def split_text(text: str, max_chars: int, overlap: int = 0) -> list[tuple[int, int]]:
    """`(start, end)` spans of at most `max_chars` that cover the text, each repeating up to `overlap` of the last."""
    if not 0 <= overlap < max_chars:
        raise ValueError(f"overlap must be at least 0 and less than max_chars, not {overlap} of {max_chars}")
    spans: list[tuple[int, int]] = []
    start = 0
    while len(text) - start > max_chars:
        earliest = start + (max_chars + overlap) // 2 + 1  # a better border is not worth a part less than half full
        end = (_best_borders(text, earliest, start + max_chars) or [start + max_chars])[-1]
        spans.append((start, end))
        start = (_best_borders(text, end - overlap, end - overlap // 2 - 1) or [end - overlap])[0]
    return [*spans, (start, len(text))] if text else []


def _best_borders(text: str, first: int, last: int) -> list[int]:
    """The offsets from `first` to `last` that follow a border of the best kind found there."""
    for border in _BORDERS:
        if offsets := [
            end for match in border.finditer(text, max(first - 2, 0), last) if (end := match.end()) >= first
        ]:
            return offsets
    return []
