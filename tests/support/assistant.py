"""An assistant, as the stock MCP client."""

import contextlib
import json

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Assistant:
    def __init__(self, client):
        self._client = client

    async def descriptions(self):
        return {tool.name: tool.description for tool in (await self._client.list_tools()).tools}

    async def call(self, name, /, **arguments):
        result = await self._client.call_tool(name, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refused(self, name, /, **arguments):
        result = await self._client.call_tool(name, arguments)
        assert result.is_error, result.content
        return result.content[0].text

    async def rests(self, thread_id, status="succeeded"):
        run = await self.call("get_run", thread_id=thread_id, wait_seconds=50)
        assert run["status"] == status, run
        return run


@contextlib.asynccontextmanager
async def over_http(served, key, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{served.url}/mcp", http_client=http), **options) as client,
    ):
        yield Assistant(client)
