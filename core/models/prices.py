"""What a call costs: as `genai-prices` has it for the provider and the time, or as the settings state it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

from ..spec.settings import ModelSettings
from .profiles import OPENAI, PROFILES, ProviderProfile, provider_of
from .usage import Used

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_LIST_TIERS = ("standard", "default")
_RELEASE = re.compile(r"[-@](latest|preview(-[\d-]+)?|\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$")


@dataclass(frozen=True)
class _Rates:
    """What each kind of token adds to a call, for prompts of up to `longest` tokens."""

    longest: float
    call: Decimal
    input: Decimal
    output: Decimal
    cached: Decimal
    cache_written: Decimal
    reasoning: Decimal

    def cost(self, used: Used) -> Decimal:
        read = self.input * used.input + self.cached * used.cached + self.cache_written * used.cache_written
        return self.call + read + self.output * used.output + self.reasoning * used.reasoning


def _context(tier: str) -> dict[str, str] | None:
    return {"processing": tier} if tier == "batch" else None if tier in _LIST_TIERS else {"service_tier": tier}


def _first_step(prices: Iterable[object]) -> float:
    return min((step.start for price in prices for step in getattr(price, "tiers", ())), default=math.inf)


@dataclass(frozen=True, eq=False)
class PriceEntry:
    """A model's entry in a provider's price list."""

    provider: "Provider"
    model: "ModelInfo"
    _rates: dict[tuple[object, ...], _Rates] = field(default_factory=dict)

    def cost(self, used: Used, tier: str, at: datetime | None) -> float:
        """The library's calculation takes a sixth of an item's CPU, so it is asked for rates, once for each price."""
        at = at or datetime.now(UTC)
        prices = vars(self.model.get_prices(at, _context(tier))).values()
        in_force = (tier, *map(id, prices))
        if in_force not in self._rates:
            self._rates[in_force] = self._rates_at(tier, at, _first_step(prices))
        rates = self._rates[in_force]
        return float(rates.cost(used) if used.input <= rates.longest else self.calculate(used, tier, at))

    @property
    def step(self) -> float:
        """The tokens of prompt above which the whole call costs more."""
        return _first_step(vars(self.model.get_prices(datetime.now(UTC), None)).values())

    def _rates_at(self, tier: str, at: datetime, longest: float) -> _Rates:
        def cost(input_tokens: int, output_tokens: int, **parts: Any) -> Decimal:
            return self.calculate(Used(input_tokens, output_tokens, **parts), tier, at)

        call, read, written = cost(0, 0), cost(1, 0), cost(0, 1)
        return _Rates(
            longest,
            call,
            input=read - call,
            output=written - call,
            cached=cost(1, 0, cached=1) - read,
            cache_written=cost(1, 0, cache_written=1) - read,
            reasoning=cost(0, 1, reasoning=1) - written,
        )

    def calculate(self, used: Used, tier: str, at: datetime) -> Decimal:
        from genai_prices import Usage

        usage = Usage(
            input_tokens=used.input,
            output_tokens=used.output,
            cache_read_tokens=used.cached or None,
            cache_write_tokens=used.cache_written or None,
            output_reasoning_tokens=used.reasoning or None,
        )
        priced = self.model.calc_price(usage, self.provider, genai_request_timestamp=at, price_context=_context(tier))
        return priced.total_price


def stated_cost(used: Used, profile: ProviderProfile) -> float | None:
    """What the reply itself says that it cost."""
    return used.stated_cost if profile.states_cost and used.stated_cost is not None else used.billed_usd


@dataclass(frozen=True)
class Price:
    listing: PriceEntry
    profile: ProviderProfile
    tier: str = "standard"

    def at(self, tier: str) -> "Price":
        return replace(self, tier=tier)

    def billed(self, used: Used, at: datetime | None = None) -> float:
        stated = stated_cost(used, self.profile)
        if stated is not None:
            return stated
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
def _lists_tier(listing: PriceEntry, tier: str) -> bool:
    return listing.cost(Used(1000, 1000), tier, None) != listing.cost(Used(1000, 1000), "standard", None)


@cache
def _caching_costs_more(listing: PriceEntry) -> bool:
    plain, written = (listing.cost(Used(1000, 0, cache_written=count), "standard", None) for count in (0, 1000))
    return written > plain


@cache
def _look_up(name: str, provider_id: str | None = None, base_url: str | None = None) -> PriceEntry | None:
    """In the provider's list or, without one, in that of the maker whom the name suggests."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return PriceEntry(*get_snapshot().find_provider_model(name, None, provider_id, base_url))
    except LookupError:
        return None


def _spellings(clause: object) -> set[str]:
    """The names that a rule of the price list spells out."""
    from genai_prices.types import ClauseAnd, ClauseContains, ClauseEquals, ClauseOr, ClauseStartsWith

    match clause:
        case ClauseOr(or_=parts) | ClauseAnd(and_=parts):
            return {name for part in parts for name in _spellings(part)}
        case ClauseEquals(equals=name) | ClauseStartsWith(starts_with=name) | ClauseContains(contains=name):
            return {name.lower()}
    return set()


def _is_exact(name: str, listing: PriceEntry) -> bool:
    """The list also takes any name that begins like one of its own, such as Ollama's `deepseek-r1:8b`."""
    known = {listing.model.id.lower(), *_spellings(listing.model.match)}
    return name.lower() in known or _RELEASE.sub("", name.lower()) in known


def _without_prefix(name: str) -> str:
    """Google's `models/`, or the maker's name as gateways put it. Open weights are named that way too, and keep it."""
    prefix, _, rest = name.partition("/")
    is_open = re.match(r"gpt-oss|gemma", rest)
    return rest if prefix in ("models", "openai", "anthropic", "google", "gemini") and rest and not is_open else name


@cache
def _stated(input_usd: float, output_usd: float, cached_usd: float | None) -> PriceEntry:
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider

    rates = {"input_mtok": input_usd, "output_mtok": output_usd, "cache_read_mtok": cached_usd}
    prices = ModelPrice(**{unit: Decimal(str(rate)) for unit, rate in rates.items() if rate is not None})
    model = ModelInfo("stated", ClauseEquals("stated"), prices=prices)
    return PriceEntry(Provider("stated", "stated", "", models=[model]), model)


def hosted_listing(name: str, settings: ModelSettings) -> PriceEntry | None:
    """At an unknown address, which may be a proxy or the user's own server, only an exact name is a hosted model's."""
    profile, address, bare = PROFILES[provider_of(settings)], settings.base_url or OPENAI, _without_prefix(name)
    own = _look_up(name, profile.priced_as, address) or _look_up(bare, profile.priced_as, address)
    if own:
        return own
    makers = _look_up(bare)
    return makers if makers and (profile.hosts or _is_exact(bare, makers)) else None


def price_of(name: str, settings: ModelSettings) -> Price | None:
    if settings.input_usd_per_million is None or settings.output_usd_per_million is None:
        listing = hosted_listing(name, settings)
    else:
        listing = _stated(
            settings.input_usd_per_million, settings.output_usd_per_million, settings.cached_input_usd_per_million
        )
    return listing and Price(listing, PROFILES[provider_of(settings)])


def nominal_window(name: str, settings: ModelSettings) -> int | None:
    """By the name as it is written, however loosely it matches. Stored requests depend on this very rule."""
    listing = _look_up(name, PROFILES[provider_of(settings)].priced_as, settings.base_url or OPENAI) or _look_up(name)
    return listing and listing.model.context_window
