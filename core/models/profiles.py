"""What is known of each provider before its first reply. All else, and any other server, is learned from errors."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from ..spec.settings import Api, ModelSettings, Provider

OPENAI = "https://api.openai.com/v1"

# By name, so that they hold behind any gateway.
_REASONING_MODELS = re.compile(
    r"gpt-[5-9](?!.*chat)|gpt-oss|(^|/)o[1-9]\b|gemini-(2\.5|[3-9])|deepseek-(r1|reasoner|v[4-9])|grok-[4-9]|qwq|thinking"
    r"|claude-[a-z]+-[5-9]"
)
_BILLED_FOR_CACHING = re.compile(r"^gpt-(5\.[6-9]|[6-9])")


@dataclass(frozen=True)
class ProviderProfile:
    hosts: tuple[str, ...] = ()  # each with its subdomains
    priced_as: str | None = None  # its id in genai-prices
    reasoning_api: Api = "chat"  # for the models that reason
    cap_name: str = "max_tokens"  # Ollama ignores max_completion_tokens without a word
    key_header: str | None = None  # beside Authorization
    flex: float | None = None  # the share of the list price; None where the tier is lacking
    batch: float | None = None  # likewise, and only in OpenAI's shape
    cache_marks: bool = False
    states_cost: bool = False  # in `usage.cost`
    quota_means_wait: bool = False  # a 429 `insufficient_quota` only throttles
    daily_request_header: bool = False  # x-ratelimit-limit-requests counts a day, not a minute
    # What counts against tokens a minute: what a call used, or else the larger or the sum of its prompt and its cap.
    counts: Literal["used", "larger", "sum"] = "used"
    may_cut_prompts: bool = False  # without a word


PROFILES: dict[Provider, ProviderProfile] = {
    "openai": ProviderProfile(
        ("api.openai.com",),
        "openai",
        reasoning_api="responses",
        cap_name="max_completion_tokens",
        flex=0.5,
        batch=0.5,
        cache_marks=True,
        counts="larger",
    ),
    "azure": ProviderProfile(
        ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "azure-api.net"),
        "azure",
        cap_name="max_completion_tokens",
        key_header="api-key",
        flex=0.5,
        batch=0.5,
        cache_marks=True,
        counts="sum",
    ),
    "anthropic": ProviderProfile(("api.anthropic.com",), "anthropic"),
    "gemini": ProviderProfile(("generativelanguage.googleapis.com",), "google", flex=0.5),
    "bedrock": ProviderProfile(("amazonaws.com", "api.aws"), "aws", flex=0.5),
    "openrouter": ProviderProfile(("openrouter.ai",), "openrouter", flex=0.5, states_cost=True),
    "groq": ProviderProfile(("api.groq.com",), "groq", flex=1, batch=0.5, daily_request_header=True),
    "deepseek": ProviderProfile(("api.deepseek.com",), "deepseek"),
    "dashscope": ProviderProfile(("aliyuncs.com",), batch=0.5, quota_means_wait=True),
    "together": ProviderProfile(("api.together.xyz", "api.together.ai"), "together"),
    "ollama": ProviderProfile(may_cut_prompts=True),
    "vllm": ProviderProfile(),
    "llama.cpp": ProviderProfile(),
    # It may be a gateway to any of the others, so it is asked for what it has.
    "other": ProviderProfile(flex=0.5, batch=0.5, cache_marks=True, may_cut_prompts=True),
}


def provider_of(settings: ModelSettings) -> Provider:
    if settings.provider:
        return settings.provider
    address = urlsplit(settings.base_url or OPENAI)
    for provider, profile in PROFILES.items():
        if any(f".{address.hostname}".endswith(f".{host}") for host in profile.hosts):
            return provider
    return "azure" if "api-version=" in address.query else "other"


def is_known_to_reason(name: str) -> bool:
    return _REASONING_MODELS.search(name.lower()) is not None


def is_billed_for_caching(name: str) -> bool:
    """Whether every long prompt is written to the cache at a surcharge, unless the request says what to cache."""
    return _BILLED_FOR_CACHING.search(name.lower()) is not None
