"""Stock graphs that take the less usual ways."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt

from perdure.sdk import ChatModel, use

URL = os.environ["STAND_IN"]


def _model(name="gpt-4o-mini"):
    return ChatOpenAI(model=name, base_url=f"{URL}/v1", api_key="none", max_retries=0)


model = _model()


@tool
def file_it(what: str) -> str:
    """File something with the desk."""
    return httpx.post(f"{URL}/desk", json={"what": what}, trust_env=False).text


@tool
def refuse() -> str:
    """Do nothing, and say so."""
    httpx.get(f"{URL}/refusing", trust_env=False)
    raise ToolException("Not today.")


@tool
async def through_use() -> str:
    """Act through the step's own tool."""
    return str(
        (await use("http_request", {"method": "POST", "url": f"{URL}/desk", "json": {"what": "used"}}))["status"]
    )


@tool
def think_it_over() -> str:
    """Ask a model."""
    return model.invoke("ROLE thinker").text


@tool
def hand_over(state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Open a ticket, and hand over."""
    httpx.post(f"{URL}/desk", json={"what": "ticket"}, trust_env=False)
    messages = [*state["messages"], ToolMessage("Handed over.", tool_call_id=call_id)]
    return Command(graph=Command.PARENT, goto="back_office", update={**state, "messages": messages})


_front = create_agent(model, [file_it, refuse, through_use, think_it_over, hand_over], system_prompt="ROLE agent")
agent = StateGraph(MessagesState).add_node("front", _front).add_edge(START, "front")
agent.add_node("back_office", lambda state: {"messages": [("ai", f"{len(state['messages'])} messages")]})


async def _mixed(state):
    """The second call blocks the loop on which the first is to end."""
    first = asyncio.create_task(model.ainvoke("ROLE slow"))
    await asyncio.to_thread(httpx.get, f"{URL}/asked", trust_env=False)
    return {"messages": [model.invoke("ROLE thinker"), await first]}


async def _gives_up(state):
    """The second call times out while it waits for the money that the first has reserved."""
    first = asyncio.create_task(model.ainvoke("ROLE slow"))
    await asyncio.to_thread(httpx.get, f"{URL}/asked", trust_env=False)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(0.1):
            await model.ainvoke("Never asked.")
    await asyncio.to_thread(httpx.get, f"{URL}/given-up", trust_env=False)
    return {"messages": [await first, await model.ainvoke("ROLE thinker")]}


async def _falls_back(state):
    reply = await _model("gpt-4o").with_retry(wait_exponential_jitter=False).with_fallbacks([model]).ainvoke("Try.")
    interrupt("Go on?")
    return {"messages": [reply, await _model("homemade").ainvoke("And you?")]}


def _reversed(config):
    """LangChain keeps no order among its handlers."""
    config["callbacks"].handlers.reverse()
    config["callbacks"].inheritable_handlers.reverse()
    return config


def _on_a_thread(state, config):
    return {"messages": [model.invoke(words, _reversed(config)) for words in ("One.", "Two.", "Three.")]}


async def _on_the_loop(state, config):
    return _on_a_thread(state, config)


def _on_a_bare_thread(state, config):
    with ThreadPoolExecutor() as threads:
        return threads.submit(_on_a_thread, state, config).result()


on_a_thread, on_the_loop, on_a_bare_thread = (
    StateGraph(MessagesState).add_node("ask", node).add_edge(START, "ask")
    for node in (_on_a_thread, _on_the_loop, _on_a_bare_thread)
)
mixed = StateGraph(MessagesState).add_node(_mixed).add_edge(START, "_mixed")
gives_up = StateGraph(MessagesState).add_node(_gives_up).add_edge(START, "_gives_up")
falls_back = StateGraph(MessagesState).add_node(_falls_back).add_edge(START, "_falls_back")

_summary = SummarizationMiddleware(ChatModel(), trigger=("fraction", 0.4), keep=("messages", 1))
summarising = create_agent(ChatModel(), middleware=[_summary])
