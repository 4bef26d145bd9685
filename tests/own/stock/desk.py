"""Graphs that were written for LangGraph's server. Nothing here knows of Perdure."""

import contextlib
import os
from dataclasses import dataclass

import httpx2
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt
from langgraph_sdk.runtime import ServerRuntime
from pydantic import BaseModel

URL = os.environ["STAND_IN"]
model = ChatOpenAI(model="gpt-4o-mini", base_url=f"{URL}/v1", api_key="none", max_retries=0)


@dataclass
class Context:
    office: str = "head office"


def _post(**body):
    return httpx2.post(f"{URL}/desk", json=body, trust_env=False).raise_for_status().text


@tool
def file_it(what: str) -> str:
    """File something with the desk."""
    return _post(what=what, office=get_runtime().context.office)


@tool
def look_up(what: str) -> str:
    """Look something up."""
    return httpx2.get(f"{URL}/shelf", trust_env=False).text


@tool
def check_first(what: str, runtime: ToolRuntime[Context]) -> Command:
    """File something, if a person agrees."""
    _post(what=what, agreed=interrupt("File it?"))
    return Command(update={"messages": [ToolMessage("Agreed.", tool_call_id=runtime.tool_call_id)]})


_writer = create_agent(model, [file_it], system_prompt="ROLE helper")


@tool
async def delegate(what: str) -> str:
    """Have a helper file something, and report on it."""
    answer = await _writer.ainvoke({"messages": [what]})
    return _post(what=f"report: {answer['messages'][-1].text}")


_tools = [file_it, look_up, check_first, delegate]
agent = create_agent(model, _tools, system_prompt="ROLE agent", context_schema=Context)


@wrap_model_call
def _only_sync(request, handler):
    return handler(request)


@contextlib.asynccontextmanager
async def reviewed(config, runtime: ServerRuntime):
    review = HumanInTheLoopMiddleware({"file_it": True}, interrupt_mode=config["configurable"]["mode"])
    assert runtime.execution_runtime.context == {"office": "north"}
    yield create_agent(
        model, [file_it], system_prompt="ROLE agent", middleware=[_only_sync, review], context_schema=Context
    )


class Verdict(BaseModel):
    about: str


async def _by_hand(state):
    """All in one node, which starts over after its question."""
    store, text = get_store(), state["messages"][0].text
    seen = len(await store.asearch(("seen",)))
    await store.aput(("seen", "notes"), text, {"before": seen})
    verdict = await model.with_structured_output(Verdict).ainvoke(f"{text} after {seen}")
    both = await model.agenerate([[state["messages"][0]], [state["messages"][0]]])
    streamed = "".join([chunk.text async for chunk in model.astream("STREAM")])
    await file_it.ainvoke({"what": text})
    interrupt("Go on?")
    said = [verdict.about, *(each[0].text for each in both.generations), streamed, await store.alist_namespaces()]
    return {"messages": [("ai", repr(said))]}


by_hand = StateGraph(MessagesState, Context).add_node(_by_hand).add_edge(START, "_by_hand")
