"""LangChain's stock agent, made durable by changing its model and its tools. The orders are fictional."""

from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel

from perdure.sdk import ChatModel, langchain_tools, step, tool

ORDERS = {101: {"price": 40, "days_late": 9}, 102: {"price": 25, "days_late": 1}, 103: {"price": 60, "days_late": 0}}


@langchain_tool
def look_up(order: int) -> dict:
    """The price of an order, and how many days late it came."""
    return ORDERS.get(order, {"error": "There is no such order."})


@langchain_tool
def refund(order: int, amount: float) -> str:
    """Pay the customer back."""
    Path("out").mkdir(exist_ok=True)
    with Path("out/refunds.txt").open("a") as book:
        print(order, amount, file=book)
    return "Refunded."


class Outcome(BaseModel):
    """What was done about the complaint."""

    refunded: float
    reply: str


reading = tool(look_up, reads=True)  # a tool is taken to act, unless it says otherwise

support = step(
    create_agent(
        ChatModel(),  # in place of ChatOpenAI(...)
        langchain_tools(look_up, refund),  # in place of [look_up, refund]
        system_prompt="Settle the complaint. Refund half the price if the order came over a week late, else nothing.",
        response_format=Outcome,
    )
)
