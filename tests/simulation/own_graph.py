"""A user's graph: equal calls in one node and in branches, actions before an interrupt, and a wait.

It ends with a stock graph, which knows nothing of Perdure: its own model client, and its own tool in a `ToolNode`.
"""

import operator
from typing import Annotated, TypedDict

import httpx2
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy, Send, interrupt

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


class StockState(MessagesState):
    note: str
    url: str


def stamp(note: str, url: str, config: RunnableConfig) -> str:
    """Stamp a note."""
    headers = {"Idempotency-Key": config["configurable"]["idempotency_key"]}
    return httpx2.post(url, json={"stamped": note}, headers=headers, trust_env=False).raise_for_status().text


async def weigh_again(state):
    client = ChatOpenAI(model="gpt-4o-mini", base_url=state["url"].replace("/hook", "/v1"), api_key="-", max_retries=0)
    replies = [await client.ainvoke(f"Weigh {state['note']} again.") for _ in range(2)]
    call = {"id": "c", "name": "stamp", "args": {"note": state["note"], "url": state["url"]}}
    return {"messages": [AIMessage(" ".join(reply.text for reply in replies), tool_calls=[call])]}


_patient = RetryPolicy(initial_interval=0.01, backoff_factor=1, max_attempts=20, jitter=False, retry_on=Exception)
_stock = StateGraph(StockState).add_node(weigh_again, retry_policy=_patient).add_node("stamp", ToolNode([stamp]))
_stock.add_edge(START, "weigh_again").add_edge("weigh_again", "stamp")

_builder = StateGraph(State).add_node(weigh_twice).add_node(load).add_node(close).add_node("stock", _stock.compile())
_builder.add_edge(START, "weigh_twice").add_edge("load", "close").add_edge("close", "stock")
_builder.add_conditional_edges("weigh_twice", lambda state: [Send("load", state | {"side": side}) for side in "ab"])
weighing = step(_builder.compile())
