"""How one item gets done. Each strategy keeps its graph, its nodes and its prompts in one file."""

from ...nodes.execute.item import Strategies
from .batch import share_out
from .call import call
from .debate import debate
from .react import react
from .reduce import reduce
from .review import review
from .subplan import subplan
from .tool import tool
from .tree_search import tree_search

STRATEGIES = Strategies(
    by_name={each.__name__: each for each in (call, tool, react, reduce, review, debate, tree_search, subplan)},
    share_out=share_out,
)
