"""`http_request`, and what an HTTP status says about whether something was done."""

import json
import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from ..spec.errors import Failure
from ..spec.job import Grant
from ..spec.settings import Settings
from ..spec.tools import Args, NotDone, Tool, ToolCall, arguments
from ..system import outbound
from ..system.outbound import READING_METHODS, Response

_TRY_LATER = (408, 429)
_QUOTED_CHARACTERS = 500
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_SCALAR = ["string", "number", "boolean"]


def refusal(response: Response) -> NotDone:
    """The error for an answer that turns the request down."""
    final = response.status < 500 and response.status not in _TRY_LATER
    return NotDone(f"http_{response.status}", _summary(response), final=final, retry_after=response.retry_after)


def too_large(response: Response, limit: int) -> Failure:
    message = f"The answer of {response.url.host} is over the limit of {limit:,} bytes. Ask for less."
    return Failure("tool", "too_large", message, final=True)


def _summary(response: Response) -> str:
    target = f" to {response.headers['Location']}" if "Location" in response.headers else ""
    text = response.text
    if len(text) > _QUOTED_CHARACTERS:  # cut between words: half of an echoed secret would escape redaction
        text = re.sub(r"[\w+/=.~-]*$", "…", text[:_QUOTED_CHARACTERS], count=1, flags=re.ASCII)
    return f"{response.url.host} answered {response.status}{target}. {text}".strip()


def _acts(args: Args) -> bool:
    return args.get("method", "GET") not in READING_METHODS


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _headers(args: Args) -> dict[str, str]:
    return {name.lower(): _text(value) for name, value in args.get("headers", {}).items()}


def _guard(args: Args, grant: Grant, settings: Settings) -> None:
    outbound.check_url(args["url"], settings, grant)
    headers = _headers(args)
    outbound.check_headers(headers)
    if "idempotency-key" in headers:
        raise NotDone("bad_header", "Idempotency-Key is set for you. Leave it out.", final=True)
    if not _acts(args) and any(name in headers for name in _METHOD_OVERRIDES):
        raise NotDone("bad_header", "A read cannot override its method. Set `method` instead.", final=True)


def _destination(args: Args) -> str:
    return outbound.parse_url(args["url"]).host or ""


async def _run(call: ToolCall) -> dict[str, Any]:
    args, limit = call.args, call.settings.max_tool_result_bytes
    query = [
        (name, _text(value))
        for name, values in args.get("params", {}).items()
        for value in (values if isinstance(values, list) else [values])
    ]
    url = outbound.parse_url(args["url"]).extend_query(query)
    headers, body = _headers(args), None
    if args.get("json") is not None:
        headers.setdefault("content-type", "application/json")
        body = json.dumps(args["json"]).encode()
    if call.idempotency_key:
        headers["Idempotency-Key"] = call.idempotency_key
    response = await outbound.request(
        args.get("method", "GET"), str(url), call.settings, call.grant, headers=headers, body=body, max_bytes=limit
    )
    if _acts(args):
        _check_done(response)
    elif response.status >= 500 or response.status in _TRY_LATER:
        raise refusal(response)
    elif response.content is None:
        raise too_large(response, limit)
    result = {"status": response.status, "body": _body(response)}
    if response.content is None:  # an error here would put an action that is done in doubt
        result["note"] = f"The body is over {limit:,} bytes and was not kept."
    if "Location" in response.headers:
        result["location"] = response.headers["Location"]
    return result


def _check_done(response: Response) -> None:
    if 200 <= response.status < 300 or response.status == 303:
        return
    if 400 <= response.status < 500 and not response.redirected:
        raise refusal(response)
    # Servers answer 301 and 302 both in place of acting and after it.
    detour = "After a redirect, " if response.redirected else ""
    raise Failure("tool", f"http_{response.status}", detour + _summary(response))


def _body(response: Response) -> Any:
    if response.content is None:
        return None
    if response.media_type.endswith("json"):
        with suppress(ValueError):
            return from_json(response.text, allow_inf_nan=False)
    return response.text


HTTP_REQUEST = Tool(
    name="http_request",
    description="Call an HTTP API. GET and HEAD only read; any other method acts on the outside world. "
    "Returns {status, body}, with the body parsed if it is JSON. Authentication is added for you.",
    parameters=arguments(
        {"url": {"type": "string"}},
        {
            "method": {"enum": ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], "description": "GET by default."},
            "json": {"description": "The request's body."},
            "params": {
                "type": "object",
                "description": "Query parameters, which are escaped for you.",
                "additionalProperties": {"type": [*_SCALAR, "array"], "items": {"type": _SCALAR}},
            },
            "headers": {"type": "object", "additionalProperties": {"type": _SCALAR}},
        },
    ),
    run=_run,
    acts=_acts,
    guard=_guard,
    destination=_destination,
)
