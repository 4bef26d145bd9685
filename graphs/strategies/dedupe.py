"""`dedupe`: for each row, the first row of its table that is the same thing.

A row is offered only rows before it. So each pair is asked about once, and a new row changes no old row's candidates.
"""

from ...core.spec.strategies import Strategy
from .links import choose, share_out

STRATEGY = Strategy(
    "dedupe",
    choose,
    "finds duplicates among the for_each rows; output `same_as` is the key of the first such row, or null.",
    takes=("compare", "candidates", "batch"),
    problems=lambda step: [] if step.for_each else ["strategy dedupe needs `for_each`"],
    extra="analysis",
    share_out=share_out,
)
