"""Agents as their libraries' manuals build them. Nothing here knows of Perdure."""

import os

import httpx2
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    LLMToolSelectorMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolRetryMiddleware,
)
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor

URL = os.environ["STAND_IN"]
model = ChatOpenAI(model="gpt-4o-mini", base_url=f"{URL}/v1", api_key="none")
claude = ChatAnthropic(model="claude-haiku-4-5", base_url=URL, api_key="none", max_tokens=500)


def file_it(what: str) -> str:
    """File something with the desk."""
    return httpx2.post(f"{URL}/desk", json={"what": what}, trust_env=False).text


middleware = [
    TodoListMiddleware(),
    SummarizationMiddleware(model, trigger=("fraction", 0.8)),
    ModelCallLimitMiddleware(run_limit=10),
    ModelRetryMiddleware(),
    ToolRetryMiddleware(),
    LLMToolSelectorMiddleware(model=model),
]
plain = create_agent(model, [file_it], system_prompt="ROLE plain", middleware=middleware)
other = create_agent(claude, [file_it], system_prompt="ROLE other")

helper = {"name": "helper", "description": "Files.", "system_prompt": "ROLE helper", "tools": [file_it]}
deep = create_deep_agent(model, system_prompt="ROLE deep", subagents=[helper])

clerks = [create_agent(model, [file_it], system_prompt=f"ROLE {name}", name=name) for name in ("clerk", "idler")]
team = create_supervisor(clerks, model=model, prompt="ROLE team")
