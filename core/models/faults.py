"""Telling a model server's failures apart, by what OpenAI, vLLM, Ollama, llama.cpp and their like really answer."""

import contextlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from ..spec.jsons import show

FaultKind = Literal[
    "throttled",  # wait; never the item's fault
    "broken",  # try again; may be an outage
    "unusable",  # a person must fix the key, the quota or the name
    "too_long",
    "filtered",
    "cut_off",  # the output cap was used up before any answer
    "refused",  # the request is wrong for this server, which may only lack a feature
]

_QUOTA = r"insufficient_quota|billing_hard_limit|credit balance|insufficient (credits|balance)"
_KEY = r"invalid_api_key|(invalid|incorrect) api key|api key not valid"
_NO_MODEL = r"model_not_found|(invalid|unknown) model|model \S+ (was )?(not found|does not exist)|not a valid model"
_TOO_LONG = (
    r"context_length_exceeded|exceed_context_size|maximum context length|maximum model length|prompt is too long"
    r"|context (size|window|length)|request too large|too many (input )?tokens|exceeds the maximum number of tokens"
)
_WINDOW = (
    r'"n_ctx":\s*(\d+)|(?:maximum (?:context|model) length|context (?:size|window|length))\D{0,12}(\d[\d,]*)'
    r"|> (\d+) maximum|limit (\d+), requested"
)
_FILTER = r"content_filter|content_policy|content management policy|was flagged"
_FEATURE = r"--jinja|not support|unsupported|json.schema"  # llama.cpp and Ollama answer these with a 500
_CUT_OFF = r"model output limit was reached"


class Fault(Exception):
    def __init__(
        self, kind: FaultKind, message: str, *, retry_after: float | None = None, window: int | None = None,
        maybe_billed: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(message)
        self.kind: FaultKind = kind
        self.retry_after, self.window, self.maybe_billed = retry_after, window, maybe_billed
        self.body: dict[str, Any] = {}  # what was sent, and its tokens with the output that it allowed
        self.size = 0


def retry_after(headers: Mapping[str, str]) -> float | None:
    with contextlib.suppress(KeyError, ValueError, TypeError):
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        if re.fullmatch(r"[\d.]+", value := headers["retry-after"]):
            return float(value)
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None


def _error_in(body: Any) -> Any:
    """Never the text of an answer that broke off, which may use any of the words looked for."""
    match body:
        case {"error": error} if error:
            return error
        case {"choices": [dict(choice), *_]}:
            return choice.get("error") or f"No usable answer (finish_reason: {choice.get('finish_reason')})."
    return body


def classify(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    """The message is long, so that a key in it is whole when it is blanked. Clip it after that."""
    error = _error_in(body)
    said = (error.get("message") if isinstance(error, dict) else None) or error
    message = f"HTTP {status}: {show(said)[:4000]}"
    text, wait = show(error)[:4000].lower(), retry_after(headers)
    if status == 200 and isinstance(error, dict) and isinstance(error.get("code"), int):
        status = error["code"]  # gateways pass an upstream status on inside a 200

    def says(pattern: str) -> bool:
        return re.search(pattern, text) is not None

    out_of_quota = says(_QUOTA) or (says("exceeded your current quota") and wait is None and not says("retry"))
    if out_of_quota or says(_KEY) or says(_NO_MODEL):
        return Fault("unusable", message)
    if status == 413 or says("request too large" if status == 429 else _TOO_LONG):  # "too many tokens" a minute
        stated = re.search(_WINDOW, text)
        window = int(next(filter(None, stated.groups())).replace(",", "")) if stated else None
        return Fault("too_long", message, window=window)
    if says(_FILTER):
        return Fault("filtered", message)
    if says(_CUT_OFF):
        return Fault("cut_off", message, maybe_billed=True)
    if status in (401, 402, 403, 404, 405):
        return Fault("unusable", message)
    if status == 429 or says("rate.limit"):
        return Fault("throttled", message, retry_after=wait)
    if (400 <= status < 500 and status not in (408, 409)) or says(_FEATURE):
        return Fault(
            "refused", message + (f" ({error['param']})" if isinstance(error, dict) and error.get("param") else "")
        )
    return Fault("broken", message, retry_after=wait, maybe_billed=isinstance(body, dict) and bool(body.get("usage")))
