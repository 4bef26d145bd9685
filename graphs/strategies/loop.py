"""Running a strategy's small graph. It has no checkpointer: the attempt's journal brings it back to where it was."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

State = TypeVar("State")
Node = Callable[[State], Awaitable[str]]  # changes the state, and names the next node or DONE

DONE = "__end__"


@dataclass
class _Carried:
    state: Any


class Loop(Generic[State]):
    def __init__(self, first: Node[State], *others: Node[State]) -> None:
        self._nodes = (first, *others)

    @cached_property
    def _graph(self) -> Any:
        """LangGraph is slow to import, and a process that only checks plans never needs it."""
        from langgraph.graph import START, StateGraph
        from langgraph.types import Command

        def wrapped(node: Node[State]) -> Any:
            async def step(carried: _Carried) -> Any:
                return Command(goto=await node(carried.state))

            return step

        graph = StateGraph(_Carried)
        for node in self._nodes:
            graph.add_node(node.__name__, wrapped(node))
        return graph.add_edge(START, self._nodes[0].__name__).compile(checkpointer=False)

    async def run(self, state: State) -> State:
        await self._graph.ainvoke(_Carried(state), {"recursion_limit": 1_000_000})  # each strategy has its own bounds
        return state
