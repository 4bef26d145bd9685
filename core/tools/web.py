"""`web_search` and `web_fetch`. They only read, but a query or a URL carries text out, so both need a grant."""

import mimetypes
from typing import Any

import pydantic
from yarl import URL

from ..documents.text import read_document
from ..spec.errors import Failure, Unreadable
from ..spec.job import Grant
from ..spec.settings import Settings
from ..spec.tools import Args, NotDone, Tool, ToolCall, arguments, reads
from ..system import outbound
from .http import refusal, too_large

MAX_RESULTS = 10
_VAGUE_TYPES = ("application/octet-stream", "text/plain")


class _Hit(pydantic.BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Hits(pydantic.BaseModel):
    results: list[_Hit]
    unresponsive_engines: list[Any] = []


def _searxng(settings: Settings) -> URL:
    if not settings.searxng_url:
        message = "web_search has no search server. Set PERDURE_SEARXNG_URL to the address of a SearXNG."
        raise NotDone("not_configured", message, final=True)
    url = outbound.parse_url(settings.searxng_url)
    return url if url.name == "search" else url / "search"


def _guard_search(_args: Args, _grant: Grant, settings: Settings) -> None:
    _searxng(settings)


async def _search(call: ToolCall) -> dict[str, Any]:
    url = _searxng(call.settings).update_query(q=call.args["query"], format="json")
    # The operator chose this server, so it needs no place on the list of what jobs may reach.
    settings = call.settings.model_copy(update={"http_allow": [url.host_subcomponent]})
    grant, limit = Grant(credential=call.grant.credential), settings.max_tool_result_bytes
    response = await outbound.request("GET", str(url), settings, grant, max_bytes=limit)
    if response.status == 403:
        message = "SearXNG answered 403. Add `json` to `search.formats` in its settings.yml."
        raise NotDone("http_403", message, final=True)
    if response.status >= 300:
        raise refusal(response)
    if response.content is None:
        raise too_large(response, limit)
    try:
        hits = _Hits.model_validate_json(response.content)
    except pydantic.ValidationError:
        message = f"{url.host} did not answer in SearXNG's JSON format. Check PERDURE_SEARXNG_URL."
        raise Failure("tool", "search_failed", message, final=True) from None
    if not hits.results and hits.unresponsive_engines:  # which is not the same as finding nothing
        raise Failure("tool", "search_failed", f"No results, and engines did not answer: {hits.unresponsive_engines}")
    results = [
        {"title": hit.title or "", "url": hit.url, "snippet": hit.content or ""}
        for hit in hits.results
        if hit.url and _granted(hit.url, call.grant)
    ]
    return {"results": results[:MAX_RESULTS]}


def _granted(url: str, grant: Grant) -> bool:
    try:
        return grant.allow is None or bool(outbound.matching(outbound.parse_url(url), grant.allow))
    except NotDone:
        return False


def _guard_fetch(args: Args, grant: Grant, settings: Settings) -> None:
    outbound.check_url(args["url"], settings, grant)


async def _fetch(call: ToolCall) -> dict[str, Any]:
    limits = call.settings.limits
    response = await outbound.request(
        "GET", call.args["url"], call.settings, call.grant, max_bytes=limits.max_file_bytes
    )
    if response.status >= 300:
        raise refusal(response)
    if response.content is None:
        raise too_large(response, limits.max_file_bytes)
    if response.media_type.startswith("image/"):
        raise Unreadable("unsupported", f"{response.url} is a picture, and no page.")
    suffix = None if response.media_type in _VAGUE_TYPES else mimetypes.guess_extension(response.media_type)
    # The reader sees no headers, so a byte order mark tells it what they declared.
    declared = response.charset and response.media_type.startswith("text/")
    content = response.text.encode("utf-8-sig") if declared else response.content
    document = await read_document(f"page{suffix or response.url.suffix}", content, limits)
    return {"url": str(response.url), "text": document.text}


WEB_SEARCH = Tool(
    name="web_search",
    description=f"Search the web. Returns {{results: [{{title, url, snippet}}]}}, the best {MAX_RESULTS} at most.",
    parameters=arguments({"query": {"type": "string", "pattern": r"\S", "maxLength": 1000}}),
    run=_search,
    acts=reads,
    guard=_guard_search,
)

WEB_FETCH = Tool(
    name="web_fetch",
    description="Read a web page, PDF or other document as text. Runs no scripts. Returns {url, text}.",
    parameters=arguments({"url": {"type": "string"}}),
    run=_fetch,
    acts=reads,
    guard=_guard_fetch,
)
