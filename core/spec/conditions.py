"""A step's `where`, arranged so that an item's test takes no longer when an earlier step's list is longer.

What is the same for all items is worked out once. A list that `in` searches is swapped for just those of its entries
that can match. The engine still makes each comparison, so the meaning stays its own. For example,

    key in steps.pick.wanted and item.n >= steps.top.rows | map(attribute='n') | max

becomes `key in _found0 and item.n >= _known0`. As written, a step's time would grow with the square of its size.
"""

from collections import defaultdict
from typing import Any

from .comparisons import as_number
from .errors import Failure
from .expressions import Scope, as_template, bare, evaluate, names_in
from .long_decimals import with_numbers
from .operands import TEST_THEN_WORD, Operand, operands, with_insides_replaced

_PLAIN = (str, int, float, type(None))


def _likeness(value: object) -> Any:
    """A text that spells a number goes with that number, so that the engine sees the two and objects."""
    number = as_number(value) if isinstance(value, str) else None
    return value if number is None else number


class _IndexedList:
    """`wanted in entries`, where `wanted` is an expression about the item."""

    def __init__(self, wanted: str, entries: list[Any]) -> None:
        self._wanted, self._entries = wanted, entries
        self._by_value: dict[Any, list[Any]] = defaultdict(list)
        for entry in entries:
            if isinstance(entry, _PLAIN):
                self._by_value[_likeness(entry)].append(entry)

    def candidates(self, scope: Scope) -> list[Any]:
        try:
            wanted = evaluate(self._wanted, scope)
        except Failure:  # if the engine comes to this search at all, it decides
            return self._entries
        return self._by_value.get(_likeness(wanted), []) if isinstance(wanted, _PLAIN) else self._entries


class Condition:
    def __init__(self, expression: str, shared: Scope) -> None:
        """`shared` is the part of the scope that is the same for every item."""
        self._written, self._shared = bare(expression), shared
        self._known: dict[str, Any] = {}
        self._searches: dict[str, _IndexedList] = {}
        self._arranged = self._written if TEST_THEN_WORD.search(self._written) else self._arrange(self._written)

    def holds(self, scope: Scope) -> bool:
        scope = {**scope, **{name: with_numbers(scope[name]) for name in ("item", "input") if name in scope}}
        try:
            found = {name: search.candidates(scope) for name, search in self._searches.items()}
            return bool(evaluate(self._arranged, {**scope, **self._known, **found}))
        except Failure:  # the error is to quote what the user wrote
            return bool(evaluate(self._written, scope))

    def _arrange(self, text: str) -> str:
        parts = operands(text)
        with_previous = zip(parts, [Operand(""), *parts], strict=False)
        return "".join(operand.before + self._in_place_of(operand, previous) for operand, previous in with_previous)

    def _in_place_of(self, operand: Operand, previous: Operand) -> str:
        value = self._shared_value(operand.text)
        is_chained = previous.is_right_side or operand.is_left_side  # as in `a == b in c`
        if isinstance(value, list) and operand.is_searched and not is_chained:
            name = f"_found{len(self._searches)}"
            self._searches[name] = _IndexedList(previous.text, value)
            return f" {name} "
        # Out of the engine, an undefined entry becomes None, and a lazy sequence a list, which orders differently.
        if value is None or (isinstance(value, list) and (operand.is_ordered or None in value)):
            return with_insides_replaced(operand.text, self._arrange)
        name = f"_known{len(self._known)}"
        self._known[name] = value
        return f" {name} "

    def _shared_value(self, operand: str) -> Any:
        """None unless it reads an earlier step and nothing of the item, and has a value."""
        try:
            roots = {path[0] for path in names_in(as_template(operand))} if "steps" in operand else set()
            return evaluate(operand, self._shared) if "steps" in roots and roots <= self._shared.keys() else None
        except Failure:
            return None
