"""What a call costs: as `genai-prices` has it for the provider and the time, or as the settings state it."""

import contextlib
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from ..spec.settings import ModelSettings
from .profiles import OPENAI, PROFILES, Profile, provider_of
from .usage import Used

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_LIST_TIERS = ("standard", "default")


@dataclass(frozen=True, eq=False)
class Listing:
    """A model's entry in a provider's price list."""

    provider: "Provider"
    model: "ModelInfo"

    def cost(self, used: Used, tier: str, at: datetime | None) -> float:
        from genai_prices import Usage

        usage = Usage(
            input_tokens=used.input,
            output_tokens=used.output,
            cache_read_tokens=used.cached or None,
            cache_write_tokens=used.cache_written or None,
            output_reasoning_tokens=used.reasoning or None,
        )
        context = {"processing": tier} if tier == "batch" else None if tier in _LIST_TIERS else {"service_tier": tier}
        priced = self.model.calc_price(usage, self.provider, genai_request_timestamp=at, price_context=context)
        return float(priced.total_price)


@dataclass(frozen=True)
class Price:
    listing: Listing
    profile: Profile
    tier: str = "standard"

    def at(self, tier: str) -> "Price":
        return replace(self, tier=tier)

    def billed(self, used: Used, at: datetime | None = None) -> float:
        if self.profile.states_cost and used.stated_cost is not None:
            return used.stated_cost
        share = {"flex": self.profile.flex, "batch": self.profile.batch}.get(self.tier)
        if share is None or _lists_tier(self.listing, self.tier):
            return self.listing.cost(used, self.tier, at)
        return share * self.listing.cost(used, "standard", at)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call of this size can cost."""
        written = input_tokens if _caching_costs_more(self.listing) else 0
        return self.billed(Used(input_tokens, output_tokens, cache_written=written))

    def share(self, tier: str) -> float:
        """Of the standard price."""
        standard = self.at("standard").of(1000, 1000)
        return self.at(tier).of(1000, 1000) / standard if standard else 1

    def per_million(self) -> tuple[float, float]:
        """Of input and of output, for a short prompt."""
        return 1000 * self.billed(Used(1000, 0)), 1000 * self.billed(Used(0, 1000))


@cache
def _lists_tier(listing: Listing, tier: str) -> bool:
    return listing.cost(Used(1000, 1000), tier, None) != listing.cost(Used(1000, 1000), "standard", None)


@cache
def _caching_costs_more(listing: Listing) -> bool:
    plain, written = (listing.cost(Used(1000, 0, cache_written=count), "standard", None) for count in (0, 1000))
    return written > plain


@cache
def _published(name: str, provider_id: str | None, base_url: str) -> Listing | None:
    from genai_prices.data_snapshot import get_snapshot

    for provider, address in ((provider_id, base_url), (None, None)):  # the provider's own list, else by the name
        with contextlib.suppress(LookupError):
            return Listing(*get_snapshot().find_provider_model(name, None, provider, address))
    return None


@cache
def _stated(input_usd: float, output_usd: float, cached_usd: float | None) -> Listing:
    from decimal import Decimal

    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider

    rates = {"input_mtok": input_usd, "output_mtok": output_usd, "cache_read_mtok": cached_usd}
    prices = ModelPrice(**{unit: Decimal(str(rate)) for unit, rate in rates.items() if rate is not None})
    model = ModelInfo("stated", ClauseEquals("stated"), prices=prices)
    return Listing(Provider("stated", "stated", "", models=[model]), model)


def _listed(name: str, settings: ModelSettings) -> Listing | None:
    return _published(name, PROFILES[provider_of(settings)].priced_as, settings.base_url or OPENAI)


def price_of(name: str, settings: ModelSettings) -> Price | None:
    if settings.input_usd_per_million is None or settings.output_usd_per_million is None:
        listing = _listed(name, settings)
    else:
        listing = _stated(
            settings.input_usd_per_million, settings.output_usd_per_million, settings.cached_input_usd_per_million
        )
    return listing and Price(listing, PROFILES[provider_of(settings)])


def published_window(name: str, settings: ModelSettings) -> int | None:
    listing = _listed(name, settings)
    return listing and listing.model.context_window
