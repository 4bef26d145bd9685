"""Which provider an address is, and what its calls cost. Nothing here is sent anywhere."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices.data_snapshot import get_snapshot

from perdure.core.models.prices import PriceEntry, hosted_listing, nominal_window, price_of
from perdure.core.models.profiles import provider_of
from perdure.core.models.requests import Received
from perdure.core.models.usage import Used, read_usage
from perdure.core.spec.settings import ModelSettings


@pytest.mark.parametrize(
    ("address", "provider"),
    [
        (None, "openai"),
        ("https://acme.openai.azure.com/openai/v1/", "azure"),
        ("https://llm.acme.test/openai/deployments/luna?api-version=2026-10-01", "azure"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini"),
        ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "dashscope"),
        ("https://api.groq.com.acme.test/v1", "other"),
        ("http://localhost:8000/v1", "other"),
    ],
)
def test_the_provider_is_told_from_the_address(address, provider):
    assert provider_of(ModelSettings(base_url=address)) == provider


@pytest.mark.parametrize(
    ("name", "settings", "window"),
    [
        ("openai/gpt-6-luna", {"base_url": "https://openrouter.ai/api/v1"}, 1_050_000),
        ("openai/gpt-oss-120b", {"provider": "groq", "base_url": "http://gateway.test/v1"}, 131_072),
        ("gpt-6-luna", {"base_url": "http://gateway.test/v1"}, 1_050_000),
    ],
)
def test_a_model_is_found_in_its_providers_list_or_else_by_name(name, settings, window):
    assert price_of(name, ModelSettings(**settings)).of(1000, 1000) > 0
    assert hosted_listing(name, ModelSettings(**settings)).model.context_window == window


@pytest.mark.parametrize(
    ("used", "tier", "dollars"),
    [
        (Used(100_000, 10_000, reasoning=9000), "standard", 0.3),
        (Used(100_000, 0, cached=50_000, cache_written=40_000), "standard", 0.13),
        (Used(300_000, 10_000, cache_written=300_000), "standard", 1.65),
        (Used(100_000, 10_000), "flex", 0.15),
        (Used(100_000, 10_000), "batch", 0.15),
        (Used(100_000, 10_000), "priority", 0.6),
    ],
)
def test_a_call_is_priced_from_its_whole_usage(used, tier, dollars):
    price = price_of("gpt-6-sol", ModelSettings()).at(tier)
    assert price.billed(used) == pytest.approx(dollars)
    assert price.of(used.input, used.output) >= price.billed(used)


@pytest.mark.parametrize(("provider", "tier", "share"), [("azure", "batch", 0.5), ("groq", "flex", 1)])
def test_a_tier_that_is_not_listed_has_the_providers_discount(provider, tier, share):
    stated = ModelSettings(provider=provider, input_usd_per_million=2, output_usd_per_million=10)
    assert price_of("mine", stated).at(tier).per_million() == pytest.approx((2 * share, 10 * share))


def test_the_cost_that_openrouter_states_is_the_bill():
    used = read_usage(Received({}, "stop", {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.25}), 10)
    costs = [price_of("gpt-6-sol", ModelSettings(provider=name)).billed(used) for name in ("openrouter", "openai")]
    assert costs == pytest.approx([0.25, 0.00007])


def test_kept_rates_give_what_the_price_list_does_at_any_size_tier_and_time():
    dice, costs = random.Random(1), set()
    listed = [PriceEntry(provider, model) for provider in get_snapshot().providers for model in provider.models]
    varying = [each for each in listed if isinstance(each.model.prices, list) or each.model.price_variants]
    for listing in dice.sample(varying, 40) + dice.sample(listed, 40):
        for tier in ["standard", "batch", "flex"] * 4:
            read, written = int(10 ** dice.uniform(0, 6)), dice.randint(0, 9000)
            cached = dice.randint(0, read)
            used = Used(read, written, cached, True, dice.randint(0, read - cached), dice.randint(0, written))
            at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=dice.uniform(0, 900))
            costs.add(cost := listing.cost(used, tier, at))
            assert cost == float(listing.calculate(used, tier, at)), (listing.model.id, used, tier, at)
    assert len(costs) > 500


@pytest.mark.parametrize(
    ("name", "listed_as"),
    [
        ("models/gemini-2.5-flash", "gemini-2.5-flash"),
        ("openai/gpt-6-luna", "gpt-6-luna"),
        ("gpt-6-luna-2026-09-01", "gpt-6-luna"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5"),
        ("deepseek-r1", "deepseek-reasoner"),
        ("deepseek-r1:8b", None),
        ("deepseek-r1-distill-qwen-7b", None),
        ("openai/gpt-oss-120b", None),
    ],
)
def test_at_an_unknown_address_only_an_exact_name_has_a_hosted_price(name, listed_as):
    listing = hosted_listing(name, ModelSettings(base_url="http://gateway.test/v1"))
    assert (listing and listing.model.id) == listed_as


def test_the_window_that_stored_requests_depend_on_is_that_of_the_last_release():
    settings = ModelSettings(base_url="http://gateway.test/v1")
    assert [nominal_window(name, settings) for name in ("deepseek-r1:8b", "models/gemini-2.5-flash")] == [64_000, None]


def test_mistrals_cache_reads_and_perplexitys_bill_are_read():
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "num_cached_tokens": 8, "cost": {"total_cost": 0.006}}
    used = read_usage(Received({}, "stop", usage), 10)
    price = price_of("sonar", ModelSettings(base_url="https://api.perplexity.ai"))
    assert (used.cached, price.billed(used)) == (8, 0.006)
