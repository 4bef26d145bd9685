"""A user's module of steps."""

import asyncio
import datetime
import enum
import operator
import os
import sys
import threading
import time
import uuid
from typing import Annotated, TypedDict

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.channels import DeltaChannel
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from perdure.sdk import ChatModel, Failure, step, use, use_sync

model = ChatModel()


class State(TypedDict, total=False):
    text: str
    url: str
    stamp: str
    said: Annotated[list, operator.add]


def chain(*nodes, state=State, **options):
    builder = StateGraph(state)
    for before, node in zip((None, *nodes), nodes, strict=False):
        builder.add_node(node, **options).add_edge(before.__name__ if before else START, node.__name__)
    return builder.compile()


def post(state, **body):
    return "http_request", {"method": "POST", "url": state["url"], "json": {"text": state["text"]} | body}


def read_the_clock(state):
    return {"stamp": uuid.uuid4().hex}


async def think(state):
    return {"said": [(await model.ainvoke(f"Turn {turn}: {state['text']}")).text for turn in range(3)]}


async def report(state):
    await use(*post(state, stamp=state.get("stamp")))
    return {"said": [interrupt("Keep it?"), interrupt({"question": "Sure?", "text": state["text"]})]}


def again(state):
    use_sync(*post(state, stamp=state.get("stamp")))
    return {"said": [model.invoke(f"Turn 0: {state['text']}").text]}


triage = step(chain(read_the_clock, think, report, again))
steady = step(chain(think, report, again))


async def sample(state):
    reply = await model.ainvoke(state["text"])
    await use(*post(state))
    await use(*post(state, branch=state["stamp"]))
    return {"said": [f"{state['stamp']} {reply.text} {interrupt('Good?')}"]}


def fan(state):
    return Command(goto=[Send("branch", state | {"stamp": name}) for name in "abc"])


async def branch(state):
    return {"said": (await _sampling.ainvoke(state))["said"]}


_sampling = chain(sample)
fanned = step(StateGraph(State).add_node(fan).add_node(branch).add_edge(START, "fan").compile())


class Mood(enum.Enum):
    calm = "calm"


class Finding(BaseModel):
    """What the note says."""

    about: str
    mood: Mood


def _extend(state, writes):
    return [*state, *(each for write in writes for each in write)]


class Typed(TypedDict, total=False):
    text: str
    finding: Finding
    log: Annotated[list, DeltaChannel(_extend)]
    about: str


def find(state):
    return {"finding": model.with_structured_output(Finding).invoke(state["text"]), "log": ["found"]}


def note(state):
    return {"log": ["noted"]}


def confirm(state):
    extra = interrupt("Anything else?", response_schema=Finding)
    return {"about": f"{state['finding'].about} {state['finding'].mood.name} {extra.about} {state['log']}"}


typed = step(chain(find, note, confirm, state=Typed))


@task
def toss():
    return uuid.uuid4().hex


@step
def remind(text: str, url: str, due: datetime.date):
    """Send a reminder, and wait for the payment."""
    state = {"text": text, "url": url}
    use_sync(*post(state, coin=toss().result(), weekday=due.strftime("%A")))
    return {"paid": use_sync("wait", {"signal": "paid"})["data"], "ok": interrupt("Close it?")}


async def await_payment(state):
    return {"said": [(await use("wait", {"signal": "paid"}))["data"]]}


async def nudge(state):
    await use("wait", {"until": datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=0.3)})
    await use(*post(state, asked=interrupt("Nudge them?")))
    await use(*post(state, last=True))


_both = StateGraph(State).add_node(await_payment).add_node(nudge)
side_by_side = step(_both.add_edge(START, "await_payment").add_edge(START, "nudge").compile())


def _sends(side):
    return lambda state: {"said": [use_sync(*post(state, side=side))["status"]]}


_two_sides = StateGraph(State).add_node("left", _sends("left")).add_node("right", _sends("right"))
_two_sides = _two_sides.add_edge(START, "left").add_edge(START, "right").compile()


@step
def on_threads(text: str, url: str):
    """LangGraph saves each of these branches on its thread, once it has left the branch's context."""
    return _two_sides.invoke({"text": text, "url": url})


class SlowTracer(BaseCallbackHandler):
    """LangGraph saves a node's question only after the handlers have heard of it."""

    def on_chain_error(self, error, **_):
        time.sleep(0.3)


traced = step(_both.compile().with_config(callbacks=[SlowTracer()]))


async def think_then_wait(state):
    await model.ainvoke(interrupt("Think?"))
    await await_payment(state)


async def send_if_told(state):
    await use(*post(state, asked=interrupt("Send?")))


_askers = StateGraph(State).add_node(think_then_wait).add_node(send_if_told)
two_askers = step(_askers.add_edge(START, "think_then_wait").add_edge(START, "send_if_told").compile())


@step
async def leaves_a_task(args):
    """Nobody asks how the task ended."""
    held = asyncio.create_task(use("wait", {"signal": "paid"}))
    await asyncio.sleep(0)
    try:
        await asyncio.Future()
    finally:
        await asyncio.wait([held])
        del held
        open(args["text"], "w").close()


@step
async def swallows(args):
    try:
        await use(*post(args))
    except Exception:
        return "swallowed"
    return "sent"


async def flaky(state):
    await _first_half.ainvoke(state)
    await use("http_request", {"method": "GET", "url": state["url"]})


async def first_half(state):
    await model.ainvoke(state["text"])
    await use(*post(state))


_first_half = chain(first_half)
retried = step(chain(flaky, retry_policy=RetryPolicy(initial_interval=0.01, jitter=False, retry_on=Failure)))


def divide(number):
    return 1 / number


@step
def faulty(text: str):
    if "#1#" in text:
        sys.exit(os.environ.get("A_SECRET"))
    return threading.Lock() if "#2#" in text else divide(int(text[-3]))


@step
async def blocks(text: str, gate: str):
    while "#0#" in text and not os.path.exists(gate):
        open(gate + ".reached", "w").close()
        time.sleep(0.02)
    return text


async def spin(state):
    await asyncio.sleep(0.01)
    return Command(goto=[] if os.path.exists(state["text"]) else "spin", update={"said": [1]})


spins = step(chain(spin))


@step
async def sizes(text: str, url: str):
    return {"about": "".join([chunk.text async for chunk in model.astream(text)]), "size": len(text)}


def choose(state):
    return Command(graph=Command.PARENT, goto="send", update={"stamp": interrupt("By air or by sea?")})


def send(state):
    return {"said": [state["stamp"], interrupt("Sent?"), str(model.profile["max_input_tokens"])]}


@step
def hands_over():
    desk = StateGraph(State).add_node(choose).add_edge(START, "choose").compile(checkpointer=True)
    return StateGraph(State).add_node("desk", desk).add_node(send).add_edge(START, "desk")


@step
def asking(text: str, url: str):
    return {"said": interrupt(text)}
