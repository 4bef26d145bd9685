"""How long the answers to each kind of request turn out to be.

OpenAI and Azure count a call's whole output cap against the tokens a minute, so a cap far above the need wastes them.
"""

from dataclasses import dataclass

from .requests import Request

SMALLEST_CAP = 1000
MARGIN = 4
KINDS_KEPT = 1000


@dataclass
class _Largest:
    output: int = 0
    prompt: int = 1


class OutputNeeds:
    def __init__(self) -> None:
        self._by_kind: dict[tuple[str, str], _Largest] = {}

    def note(self, request: Request, output_tokens: int) -> None:
        if len(self._by_kind) > KINDS_KEPT:
            self._by_kind.clear()
        largest = self._by_kind.setdefault((request.purpose, request.form), _Largest())
        largest.output, largest.prompt = max(largest.output, output_tokens), max(largest.prompt, request.weight)

    def cap_for(self, request: Request) -> int | None:
        """With room to spare, and more for a longer prompt than any so far. None before the first answer."""
        largest = self._by_kind.get((request.purpose, request.form))
        if largest is None:
            return None
        return max(SMALLEST_CAP, int(MARGIN * largest.output * max(1, request.weight / largest.prompt)))
