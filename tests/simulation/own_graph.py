"""A user's graph: equal calls in one node and in branches, actions before an interrupt, and a wait."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

from perdure.sdk import ChatModel, step, use, use_sync

model = ChatModel()


class State(TypedDict, total=False):
    note: str
    url: str
    side: str
    said: Annotated[list, operator.add]


def _report(state, **more):
    return "http_request", {"method": "POST", "url": state["url"], "json": {"weighed": state["note"]} | more}


def weigh_twice(state):
    return {"said": [model.invoke(f"Weigh {state['note']}.").text for _ in range(2)]}


async def load(state):
    reply = await model.ainvoke(f"Weigh {state['note']}.")
    await use(*_report(state, side=state["side"]))
    return {"said": [reply.text, interrupt(f"Is the {state['side']} side level?")]}


def close(state):
    use_sync("wait", {"seconds": 0.05})
    use_sync(*_report(state, said=state["said"]))


_builder = StateGraph(State).add_node(weigh_twice).add_node(load).add_node(close)
_builder.add_edge(START, "weigh_twice").add_edge("load", "close")
_builder.add_conditional_edges("weigh_twice", lambda state: [Send("load", state | {"side": side}) for side in "ab"])
weighing = step(_builder.compile())
