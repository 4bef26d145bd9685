"""The client: LangChain's ChatOpenAI, keeping the reply whole. Slow to import, so only `catalog` does, on demand."""

import contextlib
import json
from typing import Any

import aiohttp
import httpx2
import openai
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from ..spec.jsons import Row
from .faults import Fault, classify


class _WholeReplyChat(ChatOpenAI):
    """The stock class drops a provider's own message fields, and raises on a cut-off reply without its usage."""

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **body: Any
    ) -> ChatResult:
        sent = [message.additional_kwargs for message in messages]
        response = await self.root_async_client.post(
            "/chat/completions", cast_to=httpx2.Response, body={"model": self.model_name, "messages": sent} | body
        )
        received = _body(response)
        try:
            choice = received["choices"][0]
            message = dict(choice["message"])
            if choice.get("finish_reason") == "error" or not all(
                isinstance(c, dict) for c in message.get("tool_calls") or []
            ):
                raise ValueError
        except (KeyError, IndexError, TypeError, ValueError):
            raise classify(response.status_code, received, response.headers) from None
        whole = {"message": message, "finish": choice.get("finish_reason"), "usage": received.get("usage")}
        reply = AIMessage(str(message.get("content") or ""), additional_kwargs=whole)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _body(response: httpx2.Response) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(response.content)
    return response.text


class Chat:
    def __init__(self, name: str, base_url: str, api_key: SecretStr | None) -> None:
        self._http = openai.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=16_384, keepalive_expiry=4))
        self._chat = _WholeReplyChat(
            model=name,
            base_url=base_url,
            api_key=api_key or SecretStr("none"),
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),  # the gateway sets the total deadline
            http_async_client=self._http,
            disable_streaming=True,
        )

    async def complete(self, body: Row) -> Row:
        """`{message, finish, usage}` as the server sent them, or a Fault."""
        messages = [
            ChatMessage(role=message["role"], content=message.get("content") or "", additional_kwargs=message)
            for message in body["messages"]
        ]
        try:
            reply = await self._chat.ainvoke(messages, **{name: body[name] for name in body if name != "messages"})
        except openai.APIStatusError as error:
            raise classify(error.status_code, _body(error.response), error.response.headers) from None
        except openai.APIConnectionError as error:
            # The transport calls every broken connection a ConnectTimeout. Only aiohttp's own error tells them apart.
            cause = error.__cause__ and error.__cause__.__cause__
            sent = not isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            raise Fault("broken", f"The connection failed: {error.__cause__ or error}", maybe_billed=sent) from None
        return reply.additional_kwargs

    async def close(self) -> None:
        await self._http.aclose()
