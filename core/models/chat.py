"""The client: every call is LangChain's `ChatOpenAI.ainvoke`. Slow to import, so only `catalog` does, on demand.

ChatOpenAI drops a provider's own fields from a reply, and raises on an odd one, which is billed all the same. So a hook
of its HTTP client keeps the response, and `wire` reads that as it reads a line of a batch.
"""

import contextlib
import json
import re
import ssl
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
import httpx2
import openai
from langchain_openai import ChatOpenAI
from langsmith import tracing_context
from pydantic import SecretStr

from ..spec.jsons import Row
from ..spec.settings import Api, ModelSettings
from .faults import Fault, classify, proxy_refuses
from .invocation import Invocation
from .profiles import OPENAI, ProviderProfile
from .requests import Received
from .wire import read_answer

TIMEOUT = httpx2.Timeout(None, connect=10)  # the gateway sets the total deadline

# Its advice is for a programmer. The gateway changes the output mode by itself.
warnings.filterwarnings("ignore", ".*OpenAI's structured output feature", module="langchain_openai")


@dataclass
class _Traffic:
    """What the HTTP client has seen of one invocation."""

    may_send: bool
    request: httpx2.Request | None = None
    response: httpx2.Response | None = None


_traffic: ContextVar[_Traffic | None] = ContextVar("traffic", default=None)


class _HeldBack(openai.OpenAIError):
    """The request is for a batch's file."""


async def _note_request(request: httpx2.Request) -> None:
    traffic = _traffic.get()
    if traffic:
        traffic.request = request
        if not traffic.may_send:
            raise _HeldBack


async def _note_response(response: httpx2.Response) -> None:
    traffic = _traffic.get()
    if traffic:
        await response.aread()
        traffic.response = response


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
    def __init__(self, name: str, settings: ModelSettings, profile: ProviderProfile, *, direct: bool = False) -> None:
        """With `direct`, no proxy is used."""
        self._profile = profile
        address = httpx2.URL(settings.base_url or OPENAI)
        key = settings.api_key or SecretStr("none")
        self._http = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=16_384, keepalive_expiry=4),
            trust_env=not direct,
            event_hooks={"request": [_note_request], "response": [_note_response]},
        )

        def chat_at(base_url: str, api: Api) -> ChatOpenAI:
            return ChatOpenAI(
                model=name,
                base_url=base_url,
                api_key=key,
                default_query=dict(address.params) or None,
                default_headers={profile.key_header: key.get_secret_value()} if profile.key_header else None,
                max_retries=0,
                timeout=TIMEOUT,
                http_async_client=self._http,
                http_socket_options=(),
                cache=False,  # the journal is the only cache, whatever a user's code has set for all models
                disable_streaming=True,
                use_responses_api=api == "responses",
                store=False if api == "responses" else None,
            )

        base = str(address.copy_with(query=None)).rstrip("/")
        # An Azure deployment has chat completions only. All else is the resource's.
        root = re.sub(r"/openai/deployments/[^/]+$", "/openai", base)
        self._by_api = {"chat": chat_at(base, "chat"), "responses": chat_at(root, "responses")}

    @property
    def client(self) -> openai.AsyncOpenAI:
        """For files, batches and the list of models. Use it inside `faults`."""
        return self._by_api["responses"].root_async_client

    @property
    def is_deprecated(self) -> bool:
        return (self._by_api["chat"].profile or {}).get("status") == "deprecated"

    async def complete(self, api: Api, body: Row) -> Received:
        """For a body that a Dialect made. Raises a Fault for anything but an answer."""
        response = (await self._invoke(api, body, _Traffic(may_send=True))).response
        assert response is not None
        return read_answer(api, response.status_code, _body(response), response.headers, self._profile)

    async def payload(self, api: Api, body: Row) -> Row:
        """What `complete` would send."""
        with tracing_context(enabled=False):
            request = (await self._invoke(api, body, _Traffic(may_send=False))).request
        assert request is not None
        return json.loads(request.content)

    async def _invoke(self, api: Api, body: Row, traffic: _Traffic) -> _Traffic:
        outer = _traffic.set(traffic)
        try:
            invocation = Invocation.of(api, body)
            await self._by_api[api].ainvoke(invocation.messages, **invocation.options)
        except (openai.APIConnectionError, httpx2.RequestError, ssl.SSLError) as error:
            raise _connection_fault(error) from None
        except Exception as error:
            if traffic.request is None:
                raise Fault("refused", f"The request cannot be written: {error}") from None
            if traffic.may_send and traffic.response is None:
                raise _connection_fault(error) from None
        finally:
            _traffic.reset(outer)
        return traffic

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
