"""Running a strategy's small graph. It has no checkpointer: the attempt's journal brings it back to where it was."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

State = TypeVar("State")
Node = Callable[[State], Awaitable[str]]  # changes the state, and names the next node or DONE

DONE = END


@dataclass
class _Carried:
    state: Any


class Loop(Generic[State]):
    def __init__(self, first: Node[State], *others: Node[State]) -> None:
        graph = StateGraph(_Carried)
        for node in (first, *others):
            graph.add_node(node.__name__, self._wrap(node))
        self._graph = graph.add_edge(START, first.__name__).compile(checkpointer=False)

    @staticmethod
    def _wrap(node: Node[State]) -> Any:
        async def step(carried: _Carried) -> Command[str]:
            return Command(goto=await node(carried.state))

        return step

    async def run(self, state: State) -> State:
        await self._graph.ainvoke(_Carried(state), {"recursion_limit": 1_000_000})  # each strategy has its own bounds
        return state
