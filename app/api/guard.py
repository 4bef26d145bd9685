"""What every request passes first: who sends it, how often, and how large it is."""

import ipaddress
import math
import re
import time
from collections.abc import Callable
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
            size += len(body := message.get("body", b""))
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
        await (refusal or self._app)(scope, counted, send)
        if self._on_change and scope["method"] != "GET":
            self._on_change()

    async def _admit(self, scope: Scope, headers: Headers) -> Response | None:
        db, who = self._services.db, self._trusted
        if who is None:
            self._keys_exist = self._keys_exist or await db.read(keys.any_made)
            if not self._keys_exist and not _is_own_page(headers):
                return problem(403, "Without an API key, the server answers only its own pages, on loopback.")
            if scope["path"] == "/" or scope["path"].startswith("/console/"):
                return None  # the console's files hold no data, and it has to load before it can sign in
            who = await self._holder(headers) if self._keys_exist else LOCAL
        if who is None:
            detail = "Send a valid API key, as `Authorization: Bearer KEY` or `x-api-key`."
            return problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        scope.setdefault("state", {})["who"] = who
        return self._over_rate(who)

    async def _holder(self, headers: Headers) -> Principal | None:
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
