"""The one way to make an HTTP request that a job asked for.

`NotDone` means that the request reached no server. After any other `Failure` it may have been acted on. Each request
has a connection of its own, since a kept one that the server has just closed would leave an action in doubt. The caller
sets the deadline, by cancelling.
"""

import asyncio
import ipaddress
import re
import socket
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime

import aiohttp
from yarl import URL

from ..spec.errors import Failure
from ..spec.job import Grant
from ..spec.settings import Settings
from ..spec.tools import NotDone
from .charsets import codec_of
from .proxies import proxy_for

READING_METHODS = ("GET", "HEAD")
MAX_REDIRECTS = 10
_CONNECT_SECONDS = 20
_MAX_RETRY_AFTER_SECONDS = 86_400
_REDIRECTS = (301, 302, 303, 307, 308)
_KEPT_ACROSS_ORIGINS = ("accept", "content-type", "idempotency-key")
_SET_BY_CLIENT = ("host", "content-length", "transfer-encoding", "connection", "upgrade")
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    headers: Mapping[str, str]  # any case finds a name
    media_type: str
    charset: str | None
    content: bytes | None  # None when it is over the limit
    redirected: bool = False

    @property
    def retry_after(self) -> float | None:
        value = self.headers.get("Retry-After", "")
        with suppress(ValueError, OverflowError):
            seconds = float(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
            return min(max(seconds, 0), _MAX_RETRY_AFTER_SECONDS)
        return None

    @property
    def text(self) -> str:
        content = self.content or b""
        try:
            return content.decode(codec_of(self.charset) or "utf-8", "replace")
        except (LookupError, ValueError):  # the server named no text encoding
            return content.decode("utf-8", "replace")


class _PrivateAddress(OSError):
    pass


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv4Address):
        return ip.is_global and not ip.is_multicast
    carried = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
    return is_public(str(carried)) if carried else ip.is_global and ip in _GLOBAL_UNICAST


def matching(url: URL, patterns: Iterable[str]) -> list[str]:
    """Those of `host`, `*.domain` and `*`, each with an optional `:port`, that cover the URL."""

    def covers(pattern: str) -> bool:
        try:
            listed = URL(f"//[{pattern}]" if pattern.count(":") > 1 and "[" not in pattern else f"//{pattern}")
        except ValueError:
            return False
        wanted, host = (listed.host or "").rstrip("."), (url.host or "").rstrip(".")
        named = wanted in ("*", host) or (wanted.startswith("*.") and host.endswith(wanted[1:]))
        return named and not listed.raw_path.strip("/") and listed.explicit_port in (None, url.port)

    return [pattern for pattern in patterns if covers(pattern)]


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
        if url.scheme not in ("http", "https") or not url.host or not url.port:
            raise ValueError("it must begin with http:// or https:// and name a host")
        if url.user or url.password:
            raise ValueError("a user name or password belongs in a named credential")
    except ValueError as error:
        raise NotDone("bad_url", f"The URL cannot be used: {error}.", final=True) from None
    return url


def check_url(text: str, settings: Settings, grant: Grant | None = None) -> URL:
    """The URL, if the settings and the grant let it be reached. Does no I/O, so a name's address is checked later."""
    url, grant = parse_url(text), grant or Grant()
    if not matching(url, settings.http_allow):
        message = f"{url.host_port_subcomponent} is not an allowed host. An operator can add it to PERDURE_HTTP_ALLOW."
        raise NotDone("host_not_allowed", message, final=True)
    if grant.allow is not None and not matching(url, grant.allow):
        message = f"This job's grant allows only {grant.allow}, not {url.host_port_subcomponent}."
        raise NotDone("host_not_allowed", message, final=True)
    if grant.credential is not None and grant.credential not in settings.credentials:
        message = f"The grant names the credential '{grant.credential}', which the settings do not have."
        raise NotDone("unknown_credential", message, final=True)
    with suppress(ValueError):  # a name, not an address
        if not _listed_by_name(url, settings) and not is_public(url.host or ""):
            raise _private(url)
    return url


def check_headers(headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if name.lower() in _SET_BY_CLIENT or not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise NotDone("bad_header", f"The header {name!r} cannot be set. Leave it out.", final=True)
        if not value.isprintable():
            raise NotDone("bad_header", f"The header {name} must be one line of printable text.", final=True)


async def request(
    method: str,
    url: str,
    settings: Settings,
    grant: Grant | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    max_bytes: int,
    follows_redirects: bool = True,
) -> Response:
    """The answer, whatever its status. An action follows only the redirects that ask for it again, 307 and 308."""
    first = check_url(url, settings, grant)
    reading, headers = method in READING_METHODS, headers or {}

    async def send(to: URL) -> Response:
        sent = _headers_for(to, first, headers, settings, grant or Grant())
        return await _exchange(method, to, sent, body, settings, max_bytes)

    response = await send(first)
    followed, redirects = 0, _REDIRECTS if reading else (307, 308)
    while follows_redirects and response.status in redirects and "Location" in response.headers:
        try:
            followed += 1
            if followed > MAX_REDIRECTS:
                raise Failure("tool", "too_many_redirects", f"It is the {followed}th in a row.", final=True)
            location = response.url.join(URL(response.headers["Location"]))
            response = replace(await send(check_url(str(location), settings, grant)), redirected=True)
        except (Failure, ValueError) as error:
            # Never NotDone: some servers act first and redirect afterwards.
            code, final = (error.code, error.final) if isinstance(error, Failure) else ("bad_url", True)
            message = f"{response.url.host} answered with a redirect that could not be followed. {error}"
            raise Failure("tool", code, message, final=final) from None
    return response


def _listed_by_name(url: URL, settings: Settings) -> bool:
    return any("*" not in pattern for pattern in matching(url, settings.http_allow))


def _private(url: URL) -> NotDone:
    message = f"{url.host} is a private address, which no wildcard allows. List it by name in PERDURE_HTTP_ALLOW."
    return NotDone("host_not_allowed", message, final=True)


def _headers_for(url: URL, first: URL, given: Mapping[str, str], settings: Settings, grant: Grant) -> dict[str, str]:
    same_origin = url.origin() == first.origin()
    headers = {name: value for name, value in given.items() if same_origin or name.lower() in _KEPT_ACROSS_ORIGINS}
    credential = None if grant.credential is None else settings.credentials[grant.credential]
    downgraded = (first.scheme, url.scheme) == ("https", "http")
    if credential and matching(url, credential.hosts) and not downgraded:
        headers = {name: value for name, value in headers.items() if name.lower() != credential.header.lower()}
        headers[credential.header] = credential.prefix + credential.secret.get_secret_value()
    check_headers(headers)
    return headers


def _public_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    """Checks the very address that is connected to, so a name cannot resolve one way for the check and then another."""
    family, kind, protocol, _, address = address_info
    if not is_public(str(address[0])):
        raise _PrivateAddress
    return socket.socket(family, kind, protocol)


async def _check_name(url: URL) -> None:
    """The proxy picks the address. Where this machine can resolve the name too, it must not be a private one."""
    with suppress(OSError, UnicodeError):  # behind a proxy, outside names often resolve only there
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
        if not all(is_public(str(address[0])) for *_, address in found):
            raise _private(url)


def _proxy_refuses(url: URL, status: int) -> NotDone:
    message = f"The proxy answered {status} for {url.host}. Check HTTPS_PROXY, its user and password, and NO_PROXY."
    return NotDone("proxy_refused", message)


async def _send_once(outgoing: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Hides the two errors on which aiohttp would send a PUT or a DELETE a second time."""
    try:
        return await send(outgoing)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(str(error)) from error


async def _exchange(
    method: str, url: URL, headers: Mapping[str, str], body: bytes | None, settings: Settings, max_bytes: int
) -> Response:
    proxy, must_be_public = proxy_for(url), not _listed_by_name(url, settings)
    if proxy and must_be_public:
        await _check_name(url)
    connector = aiohttp.TCPConnector(socket_factory=_public_socket if must_be_public and not proxy else None)
    # A host that never accepts must be found out before the call's deadline, which would leave an action in doubt.
    timeout = aiohttp.ClientTimeout(total=None, connect=min(_CONNECT_SECONDS, settings.tool_timeout / 2))
    try:
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout, middlewares=[_send_once]) as session,
            session.request(method, url, headers=headers, data=body, allow_redirects=False, proxy=proxy) as answer,
        ):
            if proxy and answer.status == 407:
                raise _proxy_refuses(url, answer.status)
            content = await _read(answer, max_bytes)
            return Response(url, answer.status, answer.headers, answer.content_type, answer.charset, content)
    except (aiohttp.InvalidURL, UnicodeError):  # raised while resolving the name
        raise NotDone("bad_url", f"{url.host} is not a valid host name or address.", final=True) from None
    except aiohttp.ClientHttpProxyError as error:
        raise _proxy_refuses(url, error.status) from None
    except aiohttp.ClientProxyConnectionError as error:
        raise NotDone("unreachable", f"No connection to the proxy at {error.host}:{error.port}.") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        if isinstance(error.__cause__, _PrivateAddress):
            raise _private(url) from None
        cause = str(error.__cause__ or "") or "it does not answer"
        raise NotDone("unreachable", f"No connection to {url.host_port_subcomponent}: {cause}") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
        message = f"The connection to {url.host} broke after the request was sent: {error}"
        raise Failure("tool", "connection_broken", message) from None


async def _read(answer: aiohttp.ClientResponse, max_bytes: int) -> bytes | None:
    content = bytearray()
    async for part in answer.content.iter_chunked(1 << 16):
        content += part
        if len(content) > max_bytes:
            return None
    return bytes(content)
