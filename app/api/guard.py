"""What every request passes first: who sends it, how often, and how large it is."""

import contextlib
import ipaddress
import math
import re
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import psycopg
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...core.control.access import LOCAL, Principal, holder_of
from ...core.services import Services
from ...core.store import keys
from .problems import database_away, problem

OPEN_PATHS = ("/health", "/ready")
RECHECK_SECONDS = 1
FORM_OVERHEAD = 64 * 1024
_ARCHIVE = re.compile(rb'(?im)^content-disposition:.*filename.*\.zip"?\s*(;|$)')


def _too_large(most: int) -> str:
    return f"The request is larger than the limit of {most:,} bytes."


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_own_page(headers: Headers) -> bool:
    """False for a request that another site made a browser send, directly or by DNS rebinding."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        return is_loopback(urlsplit(f"//{host}").hostname) and (origin is None or urlsplit(origin).netloc == host)
    except ValueError:
        return False


def _unauthorized() -> Response:
    detail = "Send a valid API key, as `Authorization: Bearer KEY` or `x-api-key`."
    return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})


class _Revoked(BaseException):
    """Like a cancellation, so that no handler takes it for a fault."""


class _Admitted:
    """An answer that goes out only while its caller would still be let in: a stream, a download or a long wait."""

    def __init__(self, send: Send, who: Callable[[], Awaitable[Principal | None]]) -> None:
        self._send, self._who = send, who
        self._checked_at = time.monotonic()
        self._media_type: str | None = None  # once the answer has begun

    async def serve(self, app: ASGIApp, scope: Scope, receive: Receive) -> None:
        try:
            await app(scope, receive, self._send_unless_revoked)
        except* _Revoked:
            if self._media_type is None:
                await _unauthorized()(scope, receive, self._send)
            elif self._media_type.startswith("text/event-stream"):  # half a file must not look like a whole one
                await self._send({"type": "http.response.body"})

    async def _send_unless_revoked(self, message: Message) -> None:
        if time.monotonic() - self._checked_at >= RECHECK_SECONDS:
            with contextlib.suppress(psycopg.Error):  # without the database, the answer has nothing new to tell either
                if await self._who() is None:
                    raise _Revoked
            self._checked_at = time.monotonic()
        if message["type"] == "http.response.start":
            self._media_type = Headers(raw=message["headers"]).get("content-type", "")
        await self._send(message)


class Guard:
    def __init__(
        self, app: ASGIApp, services: Services, trusted: Principal | None, on_change: Callable[[], None] | None
    ) -> None:
        self._app, self._services, self._trusted, self._on_change = app, services, trusted, on_change
        self._keys_exist = False
        self._booked_until: dict[Principal, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        settings, headers = self._services.settings, Headers(scope=scope)
        limits, is_upload = settings.limits, scope["path"] == "/v1/files"
        most = (
            max(limits.max_file_bytes, limits.max_archive_bytes) + FORM_OVERHEAD
            if is_upload
            else settings.max_request_bytes
        )
        length = headers.get("content-length", "")
        size, head, declared = 0, b"", int(length) if length.isdecimal() else 0

        async def counted() -> Message:
            nonlocal size, head, most
            message = await receive()
            body = message.get("body", b"")
            size += len(body)
            if is_upload and len(head) < FORM_OVERHEAD:
                head += body[:FORM_OVERHEAD]
                if len(head) >= FORM_OVERHEAD and not _ARCHIVE.search(head):
                    most = limits.max_file_bytes + FORM_OVERHEAD  # only an archive may be larger
            if max(size, declared) > most:
                raise HTTPException(413, _too_large(most))
            return message

        try:
            refusal = None if scope["path"] in OPEN_PATHS else await self._admit(scope, headers)
        except psycopg.Error:
            refusal = database_away()
        if refusal is None and declared > most:
            refusal = problem(413, _too_large(most))
        if refusal or self._trusted or "who" not in scope.get("state", {}):
            await (refusal or self._app)(scope, counted, send)
        else:
            await _Admitted(send, lambda: self._who(headers)).serve(self._app, scope, counted)
        if self._on_change and scope["method"] != "GET":
            self._on_change()

    async def _admit(self, scope: Scope, headers: Headers) -> Response | None:
        who = self._trusted
        if who is None:
            who = await self._who(headers)
            if not self._keys_exist and not _is_own_page(headers):
                return problem(403, "Without an API key, the server answers only its own pages, on loopback.")
            if scope["path"] == "/" or scope["path"].startswith("/console/"):
                return None  # the console's files hold no data, and it has to load before it can sign in
        if who is None:
            return _unauthorized()
        scope.setdefault("state", {})["who"] = who
        return self._over_rate(who)

    async def _who(self, headers: Headers) -> Principal | None:
        self._keys_exist = self._keys_exist or await self._services.db.read(keys.any_made)
        if not self._keys_exist:
            return LOCAL
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        key = bearer.strip() if scheme.lower() == "bearer" else headers.get("x-api-key")
        return await self._services.db.read(holder_of, key) if key else None

    def _over_rate(self, who: Principal) -> Response | None:
        """Each request books its share of a minute, and a key may book one minute ahead."""
        now, rate = time.monotonic(), self._services.settings.requests_per_minute
        until = max(self._booked_until.get(who, 0), now) + 60 / rate
        if until - now > 60.001:
            wait = {"Retry-After": str(math.ceil(until - now - 60))}
            return problem(429, f"More than {rate:,} requests a minute. Slow down.", "rate_limited", wait)
        self._booked_until[who] = until
        return None
