"""The client: LangChain's ChatOpenAI, keeping the reply whole. Slow to import, so only `catalog` does, on demand."""

import contextlib
import json
import re
import ssl
from collections.abc import Iterator
from typing import Any

import aiohttp
import httpx2
import openai
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from langsmith.utils import tracing_is_enabled
from pydantic import SecretStr

from ..spec.jsons import Row, encode
from ..spec.settings import Api, ModelSettings
from .faults import Fault, classify, proxy_refuses
from .profiles import OPENAI, Profile
from .requests import Message, Received
from .tokens import THOUGHT, message_text
from .wire import PATHS, read_answer

TIMEOUT = httpx2.Timeout(None, connect=10)  # the gateway sets the total deadline


class _WholeReplyChat(ChatOpenAI):
    """The stock class drops a provider's own message fields, and raises on a cut-off reply without its usage."""

    def responses_payload(self, messages: list[BaseMessage], params: Row) -> Row:
        payload = self._get_request_payload(messages, **params)
        payload.pop("stream", None)
        return payload

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **sent: Any
    ) -> ChatResult:
        reply = AIMessage("", additional_kwargs={"response": await sent["post"]()})
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _for_langchain(message: Message) -> BaseMessage:
    if message["role"] == "tool":
        return ToolMessage(message["content"], tool_call_id=message["tool_call_id"])
    if message["role"] != "assistant":
        return ChatMessage(role=message["role"], content=message["content"])
    blocks: list[str | Row] = list(message.get(THOUGHT, {}).get("items", ()))
    calls = message.get("tool_calls", [])
    if (text := message_text({"content": message.get("content")})) or not calls:
        blocks.append({"type": "text", "text": text} | ({"phase": "commentary"} if calls else {}))
    blocks += [{"type": "function_call", "call_id": call["id"]} | call["function"] for call in calls]
    return AIMessage(blocks)


def _body(response: httpx2.Response) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(response.content)
    return response.text


def _connection_fault(error: BaseException) -> Fault:
    """The transport calls every broken connection a ConnectTimeout. Only aiohttp's own error tells them apart."""
    cause = error
    while cause.__cause__ and not isinstance(cause, aiohttp.ClientError):
        cause = cause.__cause__
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return (
            proxy_refuses(cause.status)
            if cause.status < 500
            else Fault("broken", f"HTTP {cause.status} from the proxy.")
        )
    if isinstance(cause, aiohttp.ClientConnectorCertificateError):
        why = cause.certificate_error
        why = why.verify_message if isinstance(why, ssl.SSLCertVerificationError) else why
        return Fault("unusable", f"Its certificate is not trusted: {why}. SSL_CERT_FILE names a private authority.")
    sent = not isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    return Fault("broken", f"The connection failed: {error.__cause__ or error}", maybe_billed=sent)


class Chat:
    def __init__(self, name: str, settings: ModelSettings, profile: Profile, *, direct: bool = False) -> None:
        """With `direct`, no proxy is used."""
        self._name, self._profile, self._is_traced = name, profile, bool(tracing_is_enabled())
        address = httpx2.URL(settings.base_url or OPENAI)
        self._base = str(address.copy_with(query=None)).rstrip("/")
        # An Azure deployment has chat completions only. All else is the resource's.
        self._root = re.sub(r"/openai/deployments/[^/]+$", "/openai", self._base)
        self._query = dict(address.params)
        self._blanks: dict[Api, httpx2.Request] = {}
        key = settings.api_key or SecretStr("none")
        limits = httpx2.Limits(max_connections=16_384, keepalive_expiry=4)
        self._http = openai.DefaultAioHttpClient(limits=limits, trust_env=not direct)
        self._chat = _WholeReplyChat(
            model=name,
            base_url=self._root,
            api_key=key,
            default_query=self._query or None,
            default_headers={profile.key_header: key.get_secret_value()} if profile.key_header else None,
            max_retries=0,
            timeout=TIMEOUT,
            http_async_client=self._http,
            disable_streaming=True,
            use_responses_api=True,
            store=False,
        )

    @property
    def client(self) -> openai.AsyncOpenAI:
        """For files and batches. Use it inside `faults`."""
        return self._chat.root_async_client

    @property
    def is_deprecated(self) -> bool:
        return (self._chat.profile or {}).get("status") == "deprecated"

    def payload(self, api: Api, body: Row) -> Row:
        """What goes over the wire for a body that a Dialect made."""
        if api == "chat":
            return {"model": self._name} | body
        params = {name: value for name, value in body.items() if name != "messages"}
        return self._chat.responses_payload([_for_langchain(message) for message in body["messages"]], params)

    async def complete(self, api: Api, body: Row) -> Received:
        """Raises a Fault for anything but an answer."""
        with self.faults():
            response = await (self._post_traced(api, body) if self._is_traced else self._post(api, body))
        return read_answer(api, response.status_code, _body(response), response.headers, self._profile)

    async def _post(self, api: Api, body: Row) -> httpx2.Response:
        if api not in self._blanks:
            self._blanks[api] = self._blank_request(api)
        blank, content = self._blanks[api], encode(self.payload(api, body))
        request = httpx2.Request("POST", blank.url, headers=blank.headers, content=content, extensions=blank.extensions)
        return await self._http.send(request)

    def _blank_request(self, api: Api) -> httpx2.Request:
        """With the SDK's own headers. It would work them out anew for each call, at a sixth of an item's CPU."""
        client = self.client
        headers = client.auth_headers | client.default_headers
        blank = self._http.build_request(
            "POST",
            (self._base if api == "chat" else self._root) + PATHS[api],
            params=self._query or None,
            headers={name: value for name, value in headers.items() if isinstance(value, str)},
            timeout=TIMEOUT,
        )
        del blank.headers["content-length"]
        return blank

    async def _post_traced(self, api: Api, body: Row) -> httpx2.Response:
        """Through LangChain's callbacks, which cost a tenth of an item's CPU even if nobody listens."""
        shown = [ChatMessage(role=each["role"], content=each.get("content") or "") for each in body["messages"]]
        reply = await self._chat.ainvoke(shown, post=lambda: self._post(api, body))
        return reply.additional_kwargs["response"]

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise classify(error.status_code, _body(error.response), error.response.headers, self._profile) from None
        except (openai.APIConnectionError, httpx2.RequestError, ssl.SSLError) as error:
            raise _connection_fault(error) from None

    async def close(self) -> None:
        await self._http.aclose()
