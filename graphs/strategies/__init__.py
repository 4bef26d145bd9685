"""How one item gets done. Each strategy keeps its options, its graph, its nodes and its prompts in one file."""

from . import call, code, debate, dedupe, match, react, reduce, review, subplan, tool, tree_search

_CHEAPEST_FIRST = (tool, code, call, reduce, match, dedupe, react, review, debate, tree_search, subplan)

STRATEGIES = {module.STRATEGY.name: module.STRATEGY for module in _CHEAPEST_FIRST}
