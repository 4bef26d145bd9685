"""The tools of an MCP server, over stdio or streamable HTTP."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from ..spec.errors import Failure, Invalid
from ..spec.settings import McpServer, Settings
from ..spec.tools import NotDone, Tool, ToolCall
from .runner import described

_STDERR_BYTES_KEPT = 4096
_STDERR_CHARACTERS_SHOWN = 500


class _Connection:
    """One process or session. A task of its own holds it, since the client must be left where it was entered."""

    def __init__(self, server: McpServer, settings: Settings) -> None:
        self._server, self._settings = server, settings
        self._client: Client | None = None
        self._error: BaseException = ConnectionError("the connection is closed")
        self._stderr = b""
        self._settled = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._calls = 0
        self._retired = False
        self.task = asyncio.create_task(self._hold())

    async def _hold(self) -> None:
        try:
            with self._scope:
                async with AsyncExitStack() as stack:
                    # A result that does not fit its schema must not put a finished action in doubt.
                    client = Client(await self._transport(stack), cache=None, validate_tool_results=False)
                    self._client = await stack.enter_async_context(client)
                    self._settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._error = error
        finally:
            self._client = None
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.command:
            # Beside these, the child inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER.
            env = {name: value.get_secret_value() for name, value in server.env.items()}
            parameters = StdioServerParameters(command=server.command[0], args=server.command[1:], env=env)
            return stdio_client(parameters, stack.enter_context(self._kept_stderr()))
        headers = {name: value.get_secret_value() for name, value in server.headers.items()}
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
        return streamable_http_client(
            str(server.url),
            http_client=http,
            max_sse_event_size=3 * self._settings.max_tool_result_bytes,  # a result comes as text and as JSON
            keep_open_on_network_error=True,
        )

    @contextmanager
    def _kept_stderr(self) -> Iterator[TextIO]:
        """A server may print its secrets, so its words stay out of our log. The last ones explain a failed start."""
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        loop = asyncio.get_running_loop()

        def keep() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(ours, 1 << 16))[-_STDERR_BYTES_KEPT:]

        loop.add_reader(ours, keep)
        try:
            with open(theirs, "w") as stream:
                yield stream
        finally:
            loop.remove_reader(ours)
            os.close(ours)

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._error
        return self._client

    def explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = "It does not answer" if isinstance(error, TimeoutError) else described(error)
        if isinstance(error, OSError) and error.errno and self._server.command:  # uvloop leaves the name out
            cause = f"'{self._server.command[0]}' cannot be started: {error.strerror}"
        printed = self._settings.redact(self._stderr.decode(errors="replace")).strip()[-_STDERR_CHARACTERS_SHOWN:]
        return f"{cause}. It printed: {printed}" if printed else f"{cause}."

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """Closes once the calls under way have ended."""
        self._retired = True
        if not self._calls:
            self.close()

    def close(self) -> None:
        self._scope.cancel()


class Server:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._connections: list[_Connection] = []  # the last is current, and the others are retired

    def _connect(self) -> _Connection:
        self._connections = [old for old in self._connections if not old.task.done()]
        self._connections.append(_Connection(self._settings.mcp[self._name], self._settings))
        return self._connections[-1]

    async def close(self) -> None:
        for connection in self._connections:
            connection.close()
        await asyncio.gather(*(connection.task for connection in self._connections))

    async def tools(self, seconds: float) -> list[Tool]:
        server = self._settings.mcp[self._name]
        if bool(server.command) == bool(server.url):
            raise Invalid("It needs either `command` or `url`.")
        connection = self._connect()
        try:
            async with asyncio.timeout(seconds):
                client = await connection.client()
                pages = [await client.list_tools()]
                while pages[-1].next_cursor:
                    pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        except Exception as error:
            connection.close()
            raise Invalid(connection.explain(error)) from None
        return [self._tool(listed) for page in pages for listed in page.tools]

    def _tool(self, listed: types.Tool) -> Tool:
        hints = listed.annotations or types.ToolAnnotations()
        return Tool(
            name=re.sub(r"[^A-Za-z0-9_-]", "_", f"{self._name}_{listed.name}")[:64],
            description=listed.description or listed.title or listed.name,
            parameters=listed.input_schema,
            run=partial(self._call, listed.name),
            acts=lambda _: not hints.read_only_hint,
            idempotent=bool(hints.idempotent_hint),
            destination=lambda _: f"mcp:{self._name}",
            workspaces=tuple(self._settings.mcp[self._name].workspaces),
        )

    @asynccontextmanager
    async def _answering_client(self) -> AsyncIterator[Client]:
        """A client whose server has just answered: a call sent to a dead one would look like an action in doubt."""
        cause = ""
        for last_try in (False, True):
            connection = self._connections[-1]
            with connection.in_use():
                try:
                    async with asyncio.timeout(self._settings.tool_timeout / 3):
                        client = await connection.client()
                        await client.list_tools()  # the protocol no longer has a ping
                except Exception as error:
                    cause = connection.explain(error)
                    if not last_try and connection is self._connections[-1]:
                        connection.retire()
                        self._connect()
                    continue
                yield client
                return
        raise NotDone("unreachable", f"The MCP server {self._name} cannot be reached. {cause}")

    async def _call(self, tool_name: str, call: ToolCall) -> Any:
        async with self._answering_client() as client:
            try:
                result = await client.call_tool(tool_name, call.args)
            except Exception as error:
                message = f"The MCP server {self._name} gave no result. {described(error)}"
                raise Failure("tool", "tool_failed", message) from None
        text = "\n".join(map(_text, result.content))
        if result.is_error:  # MCP does not say whether the tool had acted by then
            raise Failure("tool", "tool_failed", text or f"{tool_name} failed and gave no reason.")
        return {"text": text} if result.structured_content is None else result.structured_content


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return str(uri)
    return f"[{block.type} left out: only text is passed on]"
