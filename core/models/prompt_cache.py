"""Where writing to the provider's cache costs extra, only an opening that is really sent again is marked for it."""

import hashlib
import re
from collections.abc import Iterator

from ..spec.jsons import Row
from .requests import Message, Request
from .tokens import weigh

SHORTEST = 1024  # tokens; providers cache no less
REMEMBERED = 10_000
_END_OF_MATERIAL = re.compile(r"</material>(?=\n\n|\Z)")
_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


class Openings:
    """The hashes of the openings of recently answered prompts."""

    def __init__(self) -> None:
        self._seen: dict[bytes, None] = {}

    def note(self, request: Request) -> None:
        for opening, _, _ in _openings(request):
            self._seen[opening] = self._seen.pop(opening, None)
        while len(self._seen) > REMEMBERED:
            del self._seen[next(iter(self._seen))]

    def marked(self, request: Request, body: Row) -> Row:
        if request.tools:  # an agent sends each turn again with the next, which the provider's default is made for
            return body
        messages: list[Message] = list(body["messages"])
        repeated = [(at, end) for opening, at, end in _openings(request) if request.recurs or opening in self._seen]
        if repeated and len(messages) == len(request.messages):
            number, end = repeated[-1]
            text = messages[number]["content"]
            parts = [{"type": "text", "text": text[:end]} | _MARK, {"type": "text", "text": text[end:]}]
            messages[number] = messages[number] | {"content": [part for part in parts if part["text"]]}
        return {"prompt_cache_options": {"mode": "explicit"}} | body | {"messages": messages}


def _openings(request: Request) -> Iterator[tuple[bytes, int, int]]:
    """Each hash, with the message and the place where it ends: after the instructions, or a piece of material."""
    opening, weight = hashlib.sha256(request.form.encode()), request.form_weight
    for number, message in enumerate(request.messages):
        text = message.get("content")
        if not isinstance(text, str):
            return
        is_system, start = message["role"] == "system", 0
        # What ends a prompt is its own, and is seldom sent more than once again.
        ends = [each.end() for each in _END_OF_MATERIAL.finditer(text) if each.end() < len(text) or request.recurs]
        for end in [len(text)] if is_system else ends[:4]:
            opening.update(text[start:end].encode(errors="replace"))
            weight, start = weight + weigh(text[start:end]), end
            if weight >= SHORTEST:
                yield opening.digest(), number, end
        if not is_system:
            return
