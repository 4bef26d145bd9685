"""An expression taken apart at its comparisons, as the engine would."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .tags import STRING

# A name after a dot, a pipe or `is` is no keyword.
_TOKEN = re.compile(rf"{STRING}|[.|]\s*\w+|\bis\s+(?:not\s+)?\w+|\bnot\s+in\b|\w+|[=!<>]=|\s+|.", re.DOTALL)
_LOOSE = re.compile(r"and|or|not|if|else|,|:|=")  # these bind less tightly than a comparison
_SEARCH = re.compile(r"(?:not\s+)?in")
_COMPARISON = re.compile(r"[=!<>]=|<|>")
TEST_THEN_WORD = re.compile(r"\bis\s+(?:not\s+)?\w+\s+(?:not|if)\b")  # the engine takes that for the test's argument
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


def with_depth(text: str) -> Iterator[tuple[str, int]]:
    """Each token, and how many brackets it is inside. A bracket itself is outside."""
    depth = 0
    for token in _TOKEN.findall(text):
        change = _DEPTH.get(token, 0)
        yield token, min(depth, depth + change)
        depth += change


def _compares(operator: str) -> bool:
    return bool(_SEARCH.fullmatch(operator) or _COMPARISON.fullmatch(operator))


@dataclass
class Operand:
    """With the operator on each side of it, which is empty at an end of the expression."""

    before: str
    text: str = ""
    after: str = ""

    @property
    def is_right_side(self) -> bool:
        """Of a comparison, which may be an `in`."""
        return _compares(self.before)

    @property
    def is_left_side(self) -> bool:
        return _compares(self.after)

    @property
    def is_searched(self) -> bool:
        return bool(_SEARCH.fullmatch(self.before))

    @property
    def is_ordered(self) -> bool:
        return self.before.startswith(("<", ">")) or self.after.startswith(("<", ">"))


def operands(text: str) -> list[Operand]:
    """Split at comparisons and at all that binds less tightly."""
    found = [Operand("")]
    for token, depth in with_depth(text):
        if not depth and (_LOOSE.fullmatch(token) or _compares(token)):
            found[-1].after = token
            found.append(Operand(token))
        else:
            found[-1].text += token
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
