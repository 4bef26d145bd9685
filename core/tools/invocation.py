"""The one place where a tool's arguments are checked and its code is run."""

import asyncio
from typing import Any

from ..spec.errors import Failure
from ..spec.expressions import Scope, render
from ..spec.job import Grant
from ..spec.jsons import clean, clip, encode, too_deep
from ..spec.settings import Settings
from ..spec.shapes import Shape
from ..spec.tools import Args, Code, NotDone, Tool, Toolbox, ToolCall
from .escapes import ESCAPES


def render_args(tool_name: str, args: Args, scope: Scope) -> Args:
    """Fill in a step's arguments, so that a value stays a value inside a URL, a query or code."""
    return {name: render(value, scope, ESCAPES.get((tool_name, name))) for name, value in args.items()}


def check_credential(settings: Settings, grant: Grant, workspace: str) -> None:
    """Asked when a job is accepted and at each use, since the settings may have changed between."""
    credential = settings.credentials.get(grant.credential) if grant.credential is not None else None
    if credential and workspace not in credential.workspaces:
        message = (
            f"The workspace '{workspace}' may not use the credential '{grant.credential}'. "
            "It is missing from that credential's `workspaces` in the settings."
        )
        raise NotDone("credential_not_allowed", message, final=True)


def check_workspace(tool: Tool | Code, workspace: str) -> None:
    """At each use, since the settings may have changed since the job was accepted."""
    if tool.workspaces is not None and workspace not in tool.workspaces:
        message = (
            f"The workspace '{workspace}' may not use '{tool.name}'. "
            "The settings do not give it that, under `workspace_tools` or in an MCP server's `workspaces`."
        )
        raise NotDone("tool_not_allowed", message, final=True)


def check_call(toolbox: Toolbox, settings: Settings, name: str, args: Args, grant: Grant, workspace: str) -> Tool:
    tool = toolbox.tools.get(name)
    if tool is None:
        broken = "".join(f" {source} did not load: {why}" for source, why in toolbox.broken.items())
        raise NotDone("unknown_tool", f"This worker has no tool '{name}'.{broken}", final=True)
    check_workspace(tool, workspace)
    if problem := Shape(tool.parameters).problem(args):
        raise NotDone("bad_arguments", f"The arguments of '{name}' are wrong: {problem}", final=True)
    check_credential(settings, grant, workspace)
    tool.guard(args, grant, settings)
    return tool


async def run_tool(tool: Tool, call: ToolCall, at_most: float | None = None) -> Any:
    """The result as storable JSON without secrets, or a Failure."""
    settings = call.settings
    # The built-in tools that need no grant go through whole inputs, under limits of their own.
    seconds = settings.tool_timeout if tool.needs_grant and not tool.goes_through_inputs else settings.item_timeout
    seconds = min(seconds, at_most or seconds)
    try:
        async with asyncio.timeout(seconds):
            result = await tool.run(call)
    except Failure as failure:
        failure.args = (clip(settings.redact(str(failure)), 2000),)
        raise
    except TimeoutError:
        raise Failure("tool", "tool_timeout", f"'{tool.name}' did not end in {seconds:g} s.") from None
    except Exception as error:
        message = clip(settings.redact(f"'{tool.name}' raised {type(error).__name__}: {error}"), 2000)
        raise Failure("tool", "tool_error", message) from error
    if too_deep(result) or len(encode(result)) > settings.max_tool_result_bytes:
        message = f"The result of '{tool.name}' is over {settings.max_tool_result_bytes:,} bytes or nests too deeply."
        if call.idempotency_key:
            return {"omitted": message}  # the action did happen
        raise Failure("tool", "result_too_large", f"{message} Ask for less.", final=True)
    return clean(settings.redact(result))
