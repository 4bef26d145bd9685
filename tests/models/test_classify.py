"""Errors in the words that real servers use."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from perdure.core.models.adaptations import as_told
from perdure.core.models.dialect import Dialect
from perdure.core.models.faults import classify, retry_after
from perdure.core.models.profiles import PROFILES
from perdure.core.models.requests import Request, system, user
from perdure.core.models.throttle import Throttle
from perdure.core.models.usage import Used, was_cut
from perdure.core.spec.shapes import record, text


def error(message, **more):
    return {"error": {"message": message, **more}}


def broke_off(**choice):
    return {"choices": [{"message": {"content": "The context window of"}, "finish_reason": "error", **choice}]}


FAILED = {"status": "failed", "output": []}
KINDS = {
    "a rate limit": (429, error("Rate limit reached on tokens per min: Limit 30000, Used 29000"), "throttled"),
    "too many tokens a minute": (429, error("Too many tokens, please wait before trying again."), "throttled"),
    "a quota that refills": (429, error("You exceeded your current quota. Please retry in 20s."), "throttled"),
    "no quota": (429, error("You exceeded your current quota.", code="insufficient_quota"), "unusable"),
    "vLLM's bad key": (401, {"error": "Unauthorized"}, "unusable"),
    "vLLM's unknown model": (404, {"object": "error", "message": "The model `x` does not exist."}, "unusable"),
    "Ollama's unknown model": (404, error('model "x" not found, try pulling it first'), "unusable"),
    "llama.cpp loading": (503, error("Loading model", code=503, type="unavailable_error"), "broken"),
    "llama.cpp without templates": (500, error("tools param requires --jinja flag", code=500), "refused"),
    "an old llama.cpp": (500, error("Unsupported param: tools", code=500), "refused"),
    "a proxy's page": (502, "<html>Bad Gateway</html>", "broken"),
    "a flagged prompt": (403, error("This model requires moderation. Your input was flagged."), "filtered"),
    "a 429 inside a 200": (200, error("Slow down", code=429), "throttled"),
    "an answer that broke off": (200, broke_off(), "broken"),
    "Gemini's quota of nothing": (
        429,
        [error("Quota exceeded for requests, limit: 0. Please retry in 9s.")],
        "unusable",
    ),
    "Gemini's quota a minute": (429, [error("You exceeded your current quota, limit: 10. Retry in 9s.")], "throttled"),
    "Groq's bad JSON": (400, error("Failed", code="json_validate_failed", failed_generation="rate limit"), "garbled"),
    "Groq's bad tool call": (400, error("Failed to call a function.", code="tool_use_failed"), "garbled"),
    "Groq's flex without capacity": (498, error("Capacity exceeded"), "throttled"),
    "Bedrock's long input": (400, {"message": "Input is too long for requested model."}, "too_long"),
    "a model of the other API": (404, error("This model is only supported in v1/responses."), "refused"),
    "Anthropic's monthly cap": (429, error("No.", details={"error_code": "enforced_spend_limit_reached"}), "unusable"),
    "a Response against a policy": (200, error("No.", code="bio_policy") | FAILED, "filtered"),
    "a Response to a bad prompt": (200, error("No.", code="invalid_prompt") | FAILED, "unfit"),
    "a Response to a bad picture": (200, error("No.", code="invalid_image") | FAILED, "unfit"),
    "a Response that met an error": (200, error("Oops.", code="server_error") | FAILED, "broken"),
    "a firewall's page": (403, "<html>Blocked</html>", "refused"),
    "a proxy that wants a password": (407, "", "unusable"),
    "an error inside a choice": (200, broke_off(error={"code": 402, "message": "Pay first"}), "unusable"),
}


@pytest.mark.parametrize(("status", "body", "kind"), KINDS.values(), ids=KINDS)
def test_an_error_is_classed_by_what_it_says(status, body, kind):
    assert classify(status, body, {}).kind == kind


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, error("This model's maximum context length is 8192 tokens. However, you requested 9031 tokens")),
        (400, error("The decoder prompt (length 9031) is longer than the maximum model length of 8192.")),
        (400, error("request (9031 tokens) exceeds the available context size (8192 tokens), try increasing it")),
        (500, error("the request exceeds the available context size.", n_prompt_tokens=9031, n_ctx=8192)),
        (400, error("prompt is too long: 9031 tokens > 8192 maximum")),
        (400, error("<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]")),
        (400, error("Provider returned error", metadata={"raw": "The maximum context length is 8192 tokens."})),
        (429, error("Request too large for gpt-4o on tokens per min (TPM): Limit 8192, Requested 9031.")),
    ],
)
def test_the_window_is_read_from_a_complaint_about_length(status, body):
    fault = classify(status, body, {})
    assert (fault.kind, fault.window) == ("too_long", 8192)


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ([error("Resource exhausted.", details=[{"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}])], 37),
        (error("Rate limit reached. Please try again in 1m2.5s."), 62.5),
        (error("Rate limit reached. Please try again in 250ms."), 0.25),
        (error("Please retry after 20 seconds."), 20),
        (error("Try again in a while."), None),
    ],
)
def test_a_wait_is_read_from_the_body(body, seconds):
    assert classify(429, body, {}).retry_after == seconds


def test_insufficient_quota_only_throttles_at_the_provider_that_uses_it_so():
    body = error("You exceeded your current quota.", code="insufficient_quota")
    assert [classify(429, body, {}, PROFILES[name]).kind for name in ("dashscope", "openai")] == [
        "throttled",
        "unusable",
    ]


def test_a_gateway_shows_the_words_of_the_server_behind_it():
    assert "no such voice" in str(
        classify(400, error("Provider returned error", metadata={"raw": "no such voice"}), {})
    )


def test_retry_after_is_read_in_seconds_milliseconds_and_dates():
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert retry_after({"retry-after": "1.5"}) == 1.5
    assert retry_after({"retry-after": "9", "retry-after-ms": "250"}) == 0.25
    assert retry_after({"retry-after": in_an_hour}) == pytest.approx(3600, abs=60)
    assert retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize(
    "complaint",
    [
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        "registry.ollama.ai/library/gemma3:1b does not support tools",
        "tools param requires --jinja flag",
    ],
)
def test_tools_are_described_in_the_prompt_for_a_server_without_them(complaint):
    tools = [{"name": "look", "description": "Look it up.", "parameters": record({"word": text()})}]
    request = Request("turn", [system("Work."), user("Go.")], tools=tools)
    dialect = as_told(Dialect(), request, Dialect().body(request, 100, {}), complaint, proven=False)

    body = dialect.body(request, 100, {})
    reply = dialect.message(request, {"content": '{"tool": "look", "arguments": {"word": "oak"}}'})

    assert "tools" not in body
    assert "Look it up." in body["messages"][0]["content"]
    assert reply["tool_calls"][0]["function"] == {"name": "look", "arguments": '{"word":"oak"}'}


@pytest.mark.parametrize(
    ("words", "read", "longest_read", "cut"),
    [
        (1800, 2048, 0, True),
        (1800, 2048, 3000, False),
        (1800, 2100, 0, False),
        (4000, 2050, 4000, True),
    ],
    ids=["at the window", "at 2048 by chance", "whole", "to half the window"],
)
def test_a_cut_prompt_is_told_from_one_that_only_has_a_round_length(words, read, longest_read, cut):
    request = Request("call", [user("goods " * words)])
    assert was_cut(request, Used(read, 1, 0, reported=True), longest_read) is cut


@pytest.mark.parametrize(("read", "cut"), [(4096, True), (2500, True), (5500, False), (9000, False)])
def test_a_cut_is_noticed_in_chinese_too(read, cut):
    request = Request("call", [user("货物已从北门运入仓库" * 1000)])
    assert was_cut(request, Used(read, 1), longest_read=0) is cut


@pytest.mark.parametrize(
    ("wanted", "complaint", "then"),
    [
        ("none", "'reasoning_effort' does not support 'none'. Supported values are: 'low', 'medium', 'high'.", "low"),
        ("max", "Invalid reasoning.effort: must be one of minimal, low, medium, high", "high"),
        ("none", "reasoning_effort 'none' is not supported with this model.", "minimal"),
        ("none", "Unsupported parameter: 'reasoning_effort'.", None),
    ],
)
def test_an_effort_that_is_refused_becomes_the_nearest(wanted, complaint, then):
    request, params = Request("call", [user("Go.")]), {"reasoning_effort": wanted}
    dialect = as_told(Dialect(), request, Dialect().body(request, 100, params), complaint, proven=False)
    assert dialect.body(request, 100, params).get("reasoning_effort") == then


@pytest.mark.parametrize(
    "headers",
    [
        {
            "x-ratelimit-limit-requests": "50",
            "x-ratelimit-limit-tokens": "9000",
            "x-ratelimit-remaining-tokens": "5000",
        },
        {"x-ratelimit-requests": "50", "x-ratelimit-tokens": "9000", "x-ratelimit-remaining-tokens": "5000"},
        {
            "anthropic-ratelimit-requests-limit": "50",
            "anthropic-ratelimit-tokens-limit": "9000",
            "anthropic-ratelimit-tokens-remaining": "5000",
        },
    ],
)
def test_limits_are_read_in_each_providers_headers(headers):
    throttle = Throttle()
    throttle.hear(headers, 0, by_day=False)
    assert (throttle.requests.limit, throttle.tokens.limit, throttle.tokens.spare) == (50, 9000, 4100)
