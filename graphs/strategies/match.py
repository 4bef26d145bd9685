"""`match`: for each row, the same thing in another table."""

from ...core.spec.strategies import Strategy
from .links import choose, share_out

STRATEGY = Strategy(
    "match",
    choose,
    "finds each for_each row's counterpart in the input or step `against`; output `match` is its key or null. "
    "`one_to_one: true` uses each once. "
    'write_table can `include: ["match.COLUMN"]`.',
    takes=("compare", "candidates", "one_to_one", "show_against", "batch"),
    needs=("against",),
    problems=lambda step: [] if step.for_each else ["strategy match needs `for_each`"],
    extra="analysis",
    share_out=share_out,
)
