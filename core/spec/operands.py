"""An expression taken apart at its comparisons, as the engine would."""

import re
from collections.abc import Callable, Iterator

from .tags import STRING

# A name after a dot, a pipe or `is` is no keyword.
TOKEN = re.compile(rf"{STRING}|[.|]\s*\w+|\bis\s+(?:not\s+)?\w+|\bnot\s+in\b|\w+|[=!<>]=|\s+|.", re.DOTALL)
LOOSE = re.compile(r"and|or|not|if|else|,|:|=")  # these bind less tightly than a comparison
SEARCH = re.compile(r"(?:not\s+)?in")
COMPARISON = re.compile(r"[=!<>]=|<|>")
TEST_THEN_WORD = re.compile(r"\bis\s+(?:not\s+)?\w+\s+(?:not|if)\b")  # the engine takes that for the test's argument
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def with_depth(text: str) -> Iterator[tuple[str, int]]:
    """Each token, and how many brackets it is inside. A bracket itself is outside."""
    depth = 0
    for token in TOKEN.findall(text):
        change = _DEPTH.get(token, 0)
        yield token, min(depth, depth + change)
        depth += change


def operands(text: str) -> list[tuple[str, str]]:
    """Split at comparisons and at all that binds less tightly. Each part comes with the operator before it."""
    found = [("", "")]
    for token, depth in with_depth(text):
        if not depth and any(kind.fullmatch(token) for kind in (LOOSE, SEARCH, COMPARISON)):
            found.append((token, ""))
        else:
            found[-1] = (found[-1][0], found[-1][1] + token)
    return found


def with_insides_replaced(operand: str, replace: Callable[[str], str]) -> str:
    """Of each of its outermost brackets."""
    replaced = inside = ""
    for token, depth in with_depth(operand):
        if depth:
            inside += token
        else:
            replaced, inside = replaced + (inside and replace(inside)) + token, ""
    return replaced + inside
