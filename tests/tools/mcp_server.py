"""A real MCP server: on stdio, or over HTTP on the socket whose descriptor it is given."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def about(context: Context) -> dict[str, object]:
    """Describe this process."""
    headers = getattr(context.request_context.request, "headers", {})
    return {"pid": os.getpid(), "env": dict(os.environ), "token": headers.get("x-token")}


@server.tool(name="add.note", annotations=ToolAnnotations(idempotent_hint=True), structured_output=False)
def add(text: str):
    return [f"Added {text}", Image(data=b"0", format="png")]


@server.tool()
def fail():
    raise ValueError("half done")


@server.tool()
async def hang():
    await asyncio.Event().wait()


@server.tool()
def die():
    os._exit(1)


if len(sys.argv) > 1:
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
else:
    server.run()
