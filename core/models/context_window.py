"""How many tokens a model's server takes, and how sure that is."""

import asyncio
from dataclasses import dataclass, field

ASSUMED = 32_768
SMALLEST = 512


@dataclass
class ContextWindow:
    configured: int | None = None
    published: int | None = None  # in the price list
    listed: int | None = None  # by the server, when it was asked
    met: int | None = None  # in a refusal, or where a prompt was cut
    is_to_be_asked: bool = False
    may_cut: bool = False  # nothing rules out that the server cuts a long prompt without a word
    read_whole: int = 0  # the tokens of the longest test prompt that it did not cut
    finding: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def size(self) -> int:
        expected = self.configured or self.listed or self.published or ASSUMED
        return min(filter(None, (expected, self.listed, self.met)))

    @property
    def origin(self) -> str:
        for tokens, origin in (
            (self.configured, "from the settings"),
            (self.listed, "as its server says"),
            (self.published, "as published"),
            (self.met if self.size < ASSUMED else None, "as found by trying"),
        ):
            if tokens == self.size:
                return origin
        return "assumed: set PERDURE_CONTEXT_TOKENS if it is larger"

    def narrow(self, tokens: int) -> None:
        self.met = min(tokens, self.size)
