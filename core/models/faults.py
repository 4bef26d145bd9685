"""Telling a model server's failures apart, by status and wording. One that stays in doubt is `refused`."""

import contextlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from ..spec.jsons import Row, show
from .profiles import PROFILES, ProviderProfile

FaultKind = Literal[
    "throttled",  # wait; never the item's fault
    "broken",  # try again; may be an outage
    "unusable",  # a person must fix the key, the quota or the name
    "too_long",
    "filtered",
    "unfit",  # its content cannot be taken, however it is put
    "cut_off",  # the output cap was used up before any answer
    "garbled",  # the server itself found the model's answer broken
    "refused",  # the request is wrong for this server, which may only lack a feature
]

_QUOTA = (
    r"insufficient_quota|billing_hard_limit|credit balance|insufficient (credits|balance)"
    r"|spend(ing)?.(limit|cap)|specified (\w+ )?api usage limit"
)
_NO_ALLOWANCE = r"\blimit: 0(?![\d.,]\d|\d)"
_KEY = r"invalid_api_key|(invalid|incorrect) api key|api key not valid"
_NO_MODEL = r"model_not_found|(invalid|unknown) model|model \S+ (was )?(not found|does not exist)|not a valid model"
_TOO_LONG = (
    r"context_length_exceeded|exceed_context_size|maximum context length|maximum model length|prompt is too long"
    r"|context (size|window|length)|request too large|too many (input )?tokens|exceeds the maximum number of tokens"
    r"|range of input length|reduce the length"
    r"|\b(input|prompt|messages?|conversation)\b[^.:]{0,40}(too (long|large)|exceeds?)"
)
_WINDOW = (
    r'"n_ctx":\s*(\d+)|(?:maximum (?:context|model) length|context (?:size|window|length))\D{0,12}(\d[\d,]*)'
    r"|> (\d+) maximum|limit (\d+), requested|input length should be \[\d+, ?(\d+)\]|tokens allowed \((\d+)\)"
)
_FILTER = r"content_filter|content_policy|content management policy|was flagged"
_FILTER_CODE = r"_policy(_violation)?$"
_UNFIT_CODE = r"(^|_)image(_|$)"
_FEATURE = r"--jinja|not support|unsupported|json.schema"  # llama.cpp and Ollama answer these with a 500
_CUT_OFF = r"model output limit was reached"
_GARBLED = r"json_validate_failed|tool_use_failed|output_parse_failed"
_WAIT = r"(?:retrydelay\W+|(?:retry|try again) (?:in|after) )(?:(\d+)h)?(?:(\d+)m(?!s))?(?:(\d+(?:\.\d+)?) ?(ms|s))?"
OTHER_API = r"v1/responses|responses (api|endpoint)|v1/chat/completions (endpoint|instead)"


class Fault(Exception):
    def __init__(
        self, kind: FaultKind, message: str, *, retry_after: float | None = None, window: int | None = None,
        maybe_billed: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(message)
        self.kind: FaultKind = kind
        self.retry_after, self.window, self.maybe_billed = retry_after, window, maybe_billed
        self.code = ""
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.body: Row = {}  # what was sent, and the output that it allowed
        self.cap = 0

    @property
    def is_overload(self) -> bool:
        return self.kind == "throttled" or (self.kind == "broken" and self.status in (503, 529))


def retry_after(headers: Mapping[str, str]) -> float | None:
    with contextlib.suppress(KeyError, ValueError, TypeError):
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        value = headers["retry-after"]
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None


def _wait_named_in(text: str) -> float | None:
    for hours, minutes, amount, unit in re.findall(_WAIT, text):
        if hours or minutes or amount:
            return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(amount or 0) / (1000 if unit == "ms" else 1)
    return None


def _error_in(body: Any) -> Any:
    """Never the text of an answer that broke off, which may use any of the words looked for."""
    match body:
        case [dict(first), *_]:
            return _error_in(first)
        case {"error": {"failed_generation": _, **error}}:
            return error | {"code": "json_validate_failed"}
        case {"error": error} if error:
            return error
        case {"choices": [dict(choice), *_]}:
            return choice.get("error") or f"No usable answer (finish_reason: {choice.get('finish_reason')})."
        case {"output": list()}:
            return f"No usable answer (status: {body.get('status')})."
    return body


def _said(error: object) -> str:
    match error:
        case {"message": message, "metadata": {"raw": cause}}:  # a gateway, with the words of the server behind it
            return f"{show(message)}: {show(cause)}"
        case {"message": message} if message:
            return show(message)
    return show(error)


def classify(
    status: int, body: object, headers: Mapping[str, str], profile: ProviderProfile = PROFILES["other"]
) -> Fault:
    """The message is long, so that a key in it is whole when it is blanked. Clip it after that."""
    fault = _classify(status, body, headers, profile)
    fault.status, fault.headers = status, headers
    fault.code = _code_of(_error_in(body))
    return fault


def _code_of(error: object) -> str:
    return show(error.get("code") or "") if isinstance(error, dict) else ""


def _classify(status: int, body: object, headers: Mapping[str, str], profile: ProviderProfile) -> Fault:
    error = _error_in(body)
    message, text = f"HTTP {status}: {_said(error)[:4000]}", show(error)[:4000].lower()
    code, is_metered = _code_of(error), isinstance(body, dict) and bool(body.get("usage"))
    wait = retry_after(headers)
    if wait is None:
        wait = _wait_named_in(text)
    if status == 200 and isinstance(error, dict) and isinstance(error.get("code"), int):
        status = error["code"]  # gateways pass an upstream status on inside a 200

    def says(pattern: str) -> bool:
        return re.search(pattern, text) is not None

    if status == 407:
        return proxy_refuses(status)
    if says(_GARBLED):
        return Fault("garbled", message, maybe_billed=True)
    if status == 429 and profile.quota_means_wait and says("insufficient_quota"):
        return Fault("throttled", message, retry_after=wait)
    out_of_quota = says(_QUOTA) or (says("exceeded your current quota") and wait is None and not says("retry"))
    if out_of_quota or (status == 429 and says(_NO_ALLOWANCE)) or says(_KEY):
        return Fault("unusable", message)
    if status in (400, 404, 422) and says(OTHER_API):
        return Fault("refused", message)
    if says(_NO_MODEL):
        return Fault("unusable", message)
    if status == 413 or says("request too large" if status == 429 else _TOO_LONG):  # "too many tokens" a minute
        named = re.search(_WINDOW, text)
        window = int(next(filter(None, named.groups())).replace(",", "")) if named else None
        return Fault("too_long", message, window=window)
    if says(_FILTER) or re.search(_FILTER_CODE, code):
        return Fault("filtered", message, maybe_billed=is_metered)
    if re.search(_UNFIT_CODE, code) or (status == 200 and code == "invalid_prompt"):
        return Fault("unfit", message, maybe_billed=is_metered)
    if says(_CUT_OFF):
        return Fault("cut_off", message, maybe_billed=True)
    if status in (401, 402, 404, 405):
        return Fault("unusable", message)
    if status in (429, 498) or says("rate.limit"):
        return Fault("throttled", message, retry_after=wait)
    if (400 <= status < 500 and status not in (408, 409)) or says(_FEATURE):
        return Fault(
            "refused", message + (f" ({error['param']})" if isinstance(error, dict) and error.get("param") else "")
        )
    return Fault("broken", message, retry_after=wait, maybe_billed=is_metered)


def proxy_refuses(status: int) -> Fault:
    return Fault("unusable", f"HTTP {status} from the proxy. Check HTTPS_PROXY, its user and password, and NO_PROXY.")
