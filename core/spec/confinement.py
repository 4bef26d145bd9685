"""Keeps a template from harming the process that fills it in.

The engine's fuel does not count what a macro does, nor what one step allocates, and a failed allocation aborts the
process. No list of such ways is complete. So only a *plain* template runs here, and any other in a child, under limits.
"""

import atexit
import re
import threading
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ..child_process import Child, Stopped, request_for
from .errors import Failure
from .jinja import failure_of
from .jsons import MAX_NESTING, encode, too_deep
from .operands import with_depth
from .tags import Tag, tags_in

MAX_CPU_SECONDS = 2
MAX_MEMORY_BYTES = 2**30
# A result is at most so many times what the template read, and so many bytes more.
MAX_GROWTH, MAX_ADDED_BYTES = 10, 10_000_000

_LEAST_CPU_SECONDS = 0.1
_PLAIN_TOKENS, _PLAIN_DEPTH = 100, 3
_PLAIN_BLOCK = re.compile(r"\s*(if|elif|else|endif)\b")
# None of these makes a list, or a text much longer than the one that it is given.
_PLAIN_FILTER = re.compile(
    r"\|\s*(abs|bool|capitalize|count|d|default|first|float|int|last|length|lower|max|min|round|string|sum|title|trim|upper)"
)
_PLAIN_BEFORE_BRACKET = re.compile(
    r"\.\s*(endswith|get|lower|startswith|strip|upper)|\|.*|is\s.*|not\s+in|and|or|not|in|if|elif|else|[^\w)\]}'\"]+",
    re.DOTALL,
)


@lru_cache(maxsize=4096)
def is_plain(template: str) -> bool:
    """Whether its time and memory are within a small multiple of the values that it reads, whatever those are."""
    tags, size = [tag for tag in tags_in(template) if not tag.is_comment], 0
    for tag in tags:
        tokens = [(token, depth) for token, depth in with_depth(tag.inside) if not token.isspace()]
        size += 1 + len(tokens)
        if size > _PLAIN_TOKENS or not _is_plain_tag(tag, tokens):
            return False
    return True


def _is_plain_tag(tag: Tag, tokens: list[tuple[str, int]]) -> bool:
    if not tag.is_placeholder and not _PLAIN_BLOCK.match(tag.inside):
        return False
    before = "("
    for token, depth in tokens:
        is_other_filter = token.startswith("|") and not _PLAIN_FILTER.fullmatch(token)
        is_other_call = token == "(" and not _PLAIN_BEFORE_BRACKET.fullmatch(before)
        if token == "*" or depth > _PLAIN_DEPTH or is_other_filter or is_other_call:
            return False
        before = token
    return True


class _Confinement:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # a user's graph has a thread of its own
        self._child: Child | None = None
        self._timeouts: Counter[int] = Counter()  # in a row, by a template's hash

    def call(self, function: Callable[..., Any], source: str, *args: object) -> Any:
        """`function(source, *args)`. The caller's event loop waits, so one that keeps running out of time gets less."""
        with self._lock:
            timeouts = self._timeouts.pop(hash(source), 0)
            seconds = max(MAX_CPU_SECONDS / 4 ** min(timeouts, 4), _LEAST_CPU_SECONDS)
            try:
                reply = self._ask(request_for(_within_size, (function, source, *args), MAX_MEMORY_BYTES, seconds))
            except Stopped as stopped:
                if stopped.reason == "time":
                    self._timeouts[hash(source)] = timeouts + 1
                    raise failure_of(source, f"it takes more than {seconds:g} s") from None
                raise failure_of(source, "it needs too much memory, or nests too deeply") from None
        if "crash" in reply:
            raise failure_of(source, reply["crash"])
        if "failure" in reply["result"]:
            raise Failure("logic", "expression", reply["result"]["failure"], final=True)
        return reply["result"]["value"]

    def _ask(self, request: bytes) -> dict[str, Any]:
        if self._child is None or self._child.process.poll() is not None:
            self.close()
            self._child = Child()
        try:
            return self._child.ask_and_block(request)
        except BaseException as error:  # after an interrupt too, or the next caller would get this one's reply
            stopped = self._child.why_ended() if isinstance(error, ConnectionError) else None
            self.close()
            raise stopped or error from None

    def close(self) -> None:
        if self._child:
            self._child.end()
        self._child = None


def _within_size(function: Callable[..., Any], source: str, *args: object) -> dict[str, Any]:
    try:
        value = function(source, *args)
        if too_deep(value):
            raise failure_of(source, f"a value nests more than {MAX_NESTING} levels deep")
        added = len(encode(value)) - MAX_ADDED_BYTES
        if added > 0 and added > MAX_GROWTH * len(encode([source, *args[:1]])):
            raise failure_of(source, f"its result is over {MAX_ADDED_BYTES:,} bytes, and far larger than what it read")
    except Failure as failure:
        return {"failure": str(failure)}
    return {"value": value}


_confinement = _Confinement()
atexit.register(_confinement.close)
confined = _confinement.call
