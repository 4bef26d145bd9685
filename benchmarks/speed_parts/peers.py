"""The peers. Each is a process that reads loads from stdin, and says when it has every answer right.

All make the same call, `with_structured_output` with a JSON Schema, and get what Perdure gives itself: uvloop and a
rarely run collector. All but the stock loop use the aiohttp transport.
"""

import asyncio
import contextlib
import gc
import json
import operator
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypedDict

import openai
import uvloop
from langchain_openai import ChatOpenAI

from .workload import FIELDS, MODEL, Load, Row, answer, message, plain_prompt

Ask = Callable[[str], Awaitable[Any]]
Peer = Callable[[str, list[str], int], Awaitable[list[Row]]]  # a job's name, its texts, how many in flight

SCHEMA = {
    "title": "answer",
    "type": "object",
    "properties": {name: {"type": kind} for name, kind in FIELDS.items()},
    "required": list(FIELDS),
    "additionalProperties": False,
}


@contextlib.asynccontextmanager
async def plain_loop(ask: Ask, _url: str) -> AsyncIterator[Peer]:
    async def run(_name: str, texts: list[str], in_flight: int) -> list[Row]:
        remaining, answers = iter(texts), []

        async def lane() -> None:
            for text in remaining:
                answers.append(await ask(text))

        await asyncio.gather(*(lane() for _ in range(in_flight)))
        return answers

    yield run


class State(TypedDict):
    texts: list[str]
    answers: Annotated[list[Row], operator.add]


@contextlib.asynccontextmanager
async def langgraph_send(ask: Ask, url: str, *, semaphore: bool) -> AsyncIterator[Peer]:
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    async def run(name: str, texts: list[str], in_flight: int) -> list[Row]:
        slots = asyncio.Semaphore(in_flight) if semaphore else contextlib.nullcontext()

        async def read(text: str) -> Row:
            async with slots:
                return {"answers": [await ask(text)]}

        builder = StateGraph(State).add_node("read", read)
        builder.add_conditional_edges(START, lambda state: [Send("read", text) for text in state["texts"]])
        config: Any = {"configurable": {"thread_id": name}, "max_concurrency": None if semaphore else in_flight}
        start = None if await saver.aget_tuple(config) else {"texts": texts}
        return (await builder.compile(saver).ainvoke(start, config))["answers"]

    # One connection: the saver makes one statement at a time, also when it has a pool.
    async with AsyncPostgresSaver.from_conn_string(url) as saver:
        await saver.setup()
        yield run


@contextlib.asynccontextmanager
async def dbos_steps(ask: Ask, url: str) -> AsyncIterator[Peer]:
    """One workflow of concurrent steps, which writes less than a queue with a workflow for each item."""
    from dbos import DBOS, SetWorkflowID

    @DBOS.step()
    async def read(text: str) -> Row:
        return await ask(text)

    @DBOS.workflow()
    async def read_all(texts: list[str], in_flight: int) -> list[Row]:
        slots, steps = asyncio.Semaphore(in_flight), []
        for text in texts:  # steps start in input order, as replay requires
            await slots.acquire()
            steps.append(asyncio.ensure_future(read(text)))
            steps[-1].add_done_callback(lambda _: slots.release())
        return await asyncio.gather(*steps)

    async def run(name: str, texts: list[str], in_flight: int) -> list[Row]:
        if await DBOS.get_workflow_status_async(name):  # DBOS has been recovering it since its launch
            return await (await DBOS.retrieve_workflow_async(name)).get_result()
        with SetWorkflowID(name):
            return await read_all(texts, in_flight)

    DBOS(config={"name": "speed", "system_database_url": url, "log_level": "ERROR"})
    DBOS.launch()
    yield run


PEERS = {
    "loop": plain_loop,
    "loop-aiohttp": plain_loop,
    "langgraph": partial(langgraph_send, semaphore=False),
    "langgraph-semaphore": partial(langgraph_send, semaphore=True),
    "dbos": dbos_steps,
}


async def main(name: str, database_url: str) -> None:
    transport = None if name == "loop" else openai.DefaultAioHttpClient()
    chat = ChatOpenAI(model=MODEL, http_async_client=transport, max_retries=0)
    extractor = chat.with_structured_output(SCHEMA, method="json_schema", strict=True)
    async with PEERS[name](lambda text: extractor.ainvoke(plain_prompt(text)), database_url) as run:
        gc.freeze()
        gc.set_threshold(20_000)
        while line := await asyncio.to_thread(sys.stdin.readline):
            load = Load(**json.loads(line))
            answers = await run(load.name, [message(number) for number in load.numbers], load.in_flight)
            if sorted(answers, key=operator.itemgetter("order")) != [answer(number) for number in load.numbers]:
                sys.exit(f"{name} gave wrong answers.")
            print(json.dumps({"event": f"{load.name} done"}), flush=True)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
