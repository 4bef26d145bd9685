"""A step's tools as LangChain tools, for a user's own agent."""

import contextlib
from collections.abc import Iterator
from typing import Any

from langchain_core.tools import BaseTool, ToolException

from ..spec.errors import Failure, Rejected
from ..spec.jsons import clip, show
from ..tools.functions import OwnTool
from .gate import OURS
from .session import session_for, use, use_sync


@contextlib.contextmanager
def _errors_for_the_model() -> Iterator[None]:
    try:
        yield
    except Rejected as rejection:
        raise ToolException(f"{rejection} Do not try it again in another way.") from None
    except Failure as failure:
        if failure.code in ("approval_expired", "not_granted", "not_stored"):
            raise
        raise ToolException(f"Error: {clip(str(failure), 800)}") from None


class GrantedTool(BaseTool):
    """Has only a name. `ChatModel` describes it to the model, and `use` checks its arguments."""

    description: str = "A tool of the running step."
    args_schema: Any = {"type": "object", "properties": {}, "additionalProperties": True}
    handle_tool_error: Any = True
    metadata: dict[str, Any] | None = {OURS: True}

    def _to_args_and_kwargs(
        self, tool_input: object, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (tool_input,), {}  # whole, since LangChain would take an argument named `config` for its own

    def _run(self, args: Any) -> str:
        with _errors_for_the_model():
            return show(use_sync(self.name, args))

    async def _arun(self, args: Any) -> str:
        with _errors_for_the_model():
            return show(await use(self.name, args))


def _name_of(tool: Any) -> str:
    if isinstance(tool, OwnTool):
        return tool.name or _name_of(tool.target)
    return tool if isinstance(tool, str) else getattr(tool, "name", None) or tool.__name__


def langchain_tools(*tools: object) -> list[BaseTool]:
    """Tools for an agent whose model is `ChatModel`. Each call goes through `use`, and an error goes to the model.

    Args:
        tools: Each by its name, or a tool of your own module itself. The step must list them. Inside a running
            step they may be left out, for all that it lists.
    """
    names = [_name_of(tool) for tool in tools] or session_for("langchain_tools() without names").attempt.spec.tools
    return [GrantedTool(name=name) for name in names]
