"""One agent, LangChain's stock `create_agent`: as a step of Perdure's, and with LangGraph's own Postgres checkpointer.

For each order it takes three turns: it looks the order up, sends a voucher, and says so.
"""

import asyncio
import functools
import gc
import json
import os
import sys

import aiohttp
import uvloop
from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool

from perdure.sdk import ChatModel, langchain_tools, step, tool

from .workload import MODEL, Load, message

PROMPT = "Look up the order that the customer writes about. If it was late, send a voucher. Then say what you did."


@functools.cache
def _session(_loop: asyncio.AbstractEventLoop) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(os.environ["OPENAI_BASE_URL"].removesuffix("/v1"))


@langchain_tool
async def look_up(order: int) -> dict:
    """What is known of an order."""
    return {"order": order, "days_late": 1, "carrier": "Fictional Freight", "lines": ["one kettle", "two cups"]}


@langchain_tool
async def send_voucher(order: int) -> dict:
    """Send the customer a voucher for this order."""
    async with _session(asyncio.get_running_loop()).post("/voucher", params={"order": order}) as response:
        return await response.json()


reading = tool(look_up, reads=True)
agent = step(create_agent(ChatModel(), langchain_tools(look_up, send_voucher), system_prompt=PROMPT))


async def with_a_checkpointer(database_url: str) -> None:
    """A thread for each order. A second process passes over those that have ended, and resumes the others."""
    import openai
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    async def see_to(load: Load, number: int, slots: asyncio.Semaphore) -> None:
        config = {"configurable": {"thread_id": f"{load.name}/{number}"}}
        async with slots:
            start = None if await saver.aget_tuple(config) else {"messages": [message(number)]}
            if (await stock.ainvoke(start, config))["messages"][-1].text != f"Voucher sent for {number}.":
                sys.exit("LangGraph gave a wrong answer.")

    chat = ChatOpenAI(model=MODEL, http_async_client=openai.DefaultAioHttpClient(), max_retries=0)
    async with AsyncPostgresSaver.from_conn_string(database_url) as saver:
        await saver.setup()
        stock = create_agent(chat, [look_up, send_voucher], system_prompt=PROMPT, checkpointer=saver)
        gc.freeze()
        gc.set_threshold(20_000)
        while line := await asyncio.to_thread(sys.stdin.readline):
            load = Load(**json.loads(line))
            slots = asyncio.Semaphore(load.in_flight)
            await asyncio.gather(*(see_to(load, number, slots) for number in load.numbers))
            print(json.dumps({"event": f"{load.name} done"}), flush=True)


if __name__ == "__main__":
    uvloop.run(with_a_checkpointer(sys.argv[1]))
