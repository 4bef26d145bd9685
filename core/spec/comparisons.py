"""Comparing text with a number is an error. The engine would rank any text above any number, and never equal to it."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from minijinja import Environment, pass_state

from .jsons import clip, show
from .operands import TEST_THEN_WORD, operands, with_insides_replaced
from .tags import Tag

_BEFORE_AN_EXPRESSION = re.compile(r"\s*(?:if|elif|set|with|for\b.*?\bin)\b", re.DOTALL)
_ORDER_TESTS = ("<", "<=", ">", ">=", "lt", "le", "gt", "ge", "lessthan", "greaterthan")
_STOCK = Environment(debug=False)


def as_number(text: str) -> int | float | None:
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        return number if kind is int or math.isfinite(number) else None
    return None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _refuse(text: str, number: float) -> None:
    raise ValueError(
        f"the text {clip(text, 60)!r} is compared with the number {show(number)}. "
        "Convert one of them, with `| float` or `| string`"
    )


def _check(left: Any, operator: str, right: Any) -> None:
    """`amount != ''` and `amount == 'n/a'` mean what they say. `'7' == 7` does not."""
    if operator.endswith("in"):
        if isinstance(right, list | tuple | dict) and (isinstance(left, str) or _is_number(left)):
            twin = as_number(left) if isinstance(left, str) else show(int(left) if left % 1 == 0 else left)
            if twin is not None and left not in right and twin in right:
                _check(left, "==", next(each for each in right if each == twin))
        return
    for text, number in ((left, right), (right, left)):
        if isinstance(text, str) and _is_number(number) and (operator not in ("==", "!=") or as_number(text) == number):
            _refuse(text, number)


@pass_state  # pyright: ignore[reportArgumentType]  (its stub knows only filters without arguments)
def _operand(state: Any, value: Any, chain: str, operator: str) -> bool:
    if operator:
        _check(state.get_temp(chain)[0], operator, value)
    state.set_temp(chain, [value])
    return True


def _order_test(name: str) -> Callable[[Any, Any], bool]:
    def test(left: object, right: object) -> bool:
        _check(left, "<", right)
        return _STOCK.eval_expr("[left] | select(name, right) | list | length > 0", left=left, name=name, right=right)

    return test


TESTS: dict[str, Any] = {"_operand": _operand} | {name: _order_test(name) for name in _ORDER_TESTS}


@lru_cache(maxsize=4096)
def with_checks(expression: str) -> str:
    """Each side of a comparison is shown to `_operand`. By way of `select`, so that the engine keeps its own value."""
    return expression if TEST_THEN_WORD.search(expression) else _checked(expression, 0)


def _checked(text: str, depth: int) -> str:
    checked = ""
    for operand in operands(text):
        written = with_insides_replaced(operand.text, lambda inside: _checked(inside, depth + 1))
        if (operand.is_left_side or operand.is_right_side) and written.strip():
            operator = operand.before.split()[-1] if operand.is_right_side else ""
            written = f" ([({written})] | select('_operand', 'depth {depth}', '{operator}') | first) "
        checked += operand.before + written
    return checked


def tag_with_checks(tag: Tag) -> str:
    """What is inside the tag."""
    if tag.is_placeholder:
        return with_checks(tag.inside)
    keyword = None if tag.is_comment else _BEFORE_AN_EXPRESSION.match(tag.inside)
    if keyword is None or tag.inside.rstrip().endswith("recursive"):
        return tag.inside
    return keyword[0] + with_checks(tag.inside[keyword.end() :])
