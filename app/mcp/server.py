"""The MCP server that both transports share."""

import inspect
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

import psycopg
from mcp import types
from mcp.server.lowlevel import Server

from ...core.control.access import Principal
from ...core.spec.errors import Invalid, NotFound, Refusal
from ...core.spec.job import parse
from ...core.spec.jsons import MAX_NESTING, Row, clean, show, too_deep
from ...core.store.database import is_away
from . import job_tools, table_tools
from .visit import Offer, Visit

_OFFERS = {offer.run.__name__: offer for offer in (*job_tools.OFFERS, *table_tools.OFFERS)}
_INSTRUCTIONS = (
    "Perdure runs long jobs over many documents or rows, and they outlive this conversation. Use it where the work is "
    "too large to read yourself: start_job, follow it with get_run, then query_table or ask_table. edit_job adds a "
    "column or files, and pays only for the change."
)


def new_server(
    who: Principal,
    about_files: str,
    visit: Callable[[], Awaitable[Visit]],
    on_change: Callable[[], Awaitable[None]] | None = None,
) -> Server[Any]:
    """`about_files` says what a FILE in a job is. Only the tools that the role may use are listed."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        offers = [offer for offer in _OFFERS.values() if who.may(offer.role)]
        return types.ListToolsResult(tools=[_described(offer, about_files) for offer in offers])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await _call(params.name, params.arguments or {}, who, visit)
        except Refusal as refusal:
            return _refused(str(refusal))
        except psycopg.Error as error:
            if not is_away(error):
                raise
            return _refused("The database is not answering. Try again in a moment.")
        if on_change and not _OFFERS[params.name].reads:
            await on_change()  # before the answer, after which the assistant may be gone
        return types.CallToolResult(content=[types.TextContent(text=show(result))], structured_content=result)

    return Server(
        "perdure", version=version("perdure"), instructions=_INSTRUCTIONS, on_list_tools=list_tools,
        on_call_tool=call_tool,
    )  # fmt: skip


async def _call(name: str, arguments: Row, who: Principal, visit: Callable[[], Awaitable[Visit]]) -> Row:
    if name not in _OFFERS:
        raise NotFound(f"There is no tool '{name}'. There are: {', '.join(_OFFERS)}.")
    offer = _OFFERS[name]
    if not who.may(offer.role):
        raise Refusal(f"{name} takes the role {offer.role}, and the key '{who.name}' has the role {who.role}.")
    if too_deep(arguments):
        raise Invalid(f"The arguments nest more than {MAX_NESTING} levels deep.")
    asked = parse(offer.arguments, clean(arguments))
    return await offer.run(await visit(), asked)


def _refused(why: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=why)], is_error=True)


def _described(offer: Offer, about_files: str) -> types.Tool:
    description, schema = inspect.getdoc(offer.run) or "", offer.arguments.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return types.Tool(
        name=offer.run.__name__,
        description=f"{description}\n{about_files}" if "FILE" in description + show(schema) else description,
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=offer.reads),
    )
