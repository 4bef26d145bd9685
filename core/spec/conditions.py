"""A step's `where`, arranged so that an item's test takes no longer when an earlier step's list is longer.

What is the same for all items is worked out once. A list that `in` searches is swapped for just those of its entries
that can match. The engine still makes each comparison, so the meaning stays its own.
"""

from collections import defaultdict
from typing import Any

from .comparisons import as_number
from .errors import Failure
from .expressions import Scope, as_template, bare, evaluate, names_in
from .long_decimals import with_numbers
from .operands import LOOSE, SEARCH, TEST_THEN_WORD, operands, with_insides_replaced

_PLAIN = (str, int, float, type(None))


def _likeness(value: object) -> Any:
    """A text that spells a number goes with that number, so that the engine sees the two and objects."""
    number = as_number(value) if isinstance(value, str) else None
    return value if number is None else number


class _Index:
    def __init__(self, entries: list[Any]) -> None:
        self.entries = entries
        self._by_value: dict[Any, list[Any]] = defaultdict(list)
        for entry in entries:
            if isinstance(entry, _PLAIN):
                self._by_value[_likeness(entry)].append(entry)

    def find(self, wanted: object) -> list[Any]:
        return self._by_value.get(_likeness(wanted), []) if isinstance(wanted, _PLAIN) else self.entries


def _found(index: _Index, wanted: str, scope: Scope) -> list[Any]:
    try:
        return index.find(evaluate(wanted, scope))
    except Failure:  # if the engine comes to this search at all, it decides
        return index.entries


class Condition:
    def __init__(self, expression: str, shared: Scope) -> None:
        """`shared` is the part of the scope that is the same for every item."""
        self._written, self._shared = bare(expression), shared
        self._known: dict[str, Any] = {}
        self._searches: dict[str, tuple[_Index, str]] = {}  # each with the expression for what is looked for
        self._arranged = self._written if TEST_THEN_WORD.search(self._written) else self._arrange(self._written)

    def holds(self, scope: Scope) -> bool:
        scope = {**scope, **{name: with_numbers(scope[name]) for name in ("item", "input") if name in scope}}
        try:
            found = {name: _found(index, wanted, scope) for name, (index, wanted) in self._searches.items()}
            return bool(evaluate(self._arranged, {**scope, **self._known, **found}))
        except Failure:  # the error is to quote what the user wrote
            return bool(evaluate(self._written, scope))

    def _arrange(self, text: str) -> str:
        parts, arranged = operands(text), ""
        compares = [bool(operator) and not LOOSE.fullmatch(operator) for operator, _ in parts] + [False]
        for at, (operator, operand) in enumerate(parts):
            value = self._shared_value(operand)
            is_chained = compares[at - 1] or compares[at + 1]
            is_ordered = any(beside.startswith(("<", ">")) for beside, _ in parts[at : at + 2])
            if isinstance(value, list) and SEARCH.fullmatch(operator) and not is_chained:
                arranged += f"{operator} {self._search(_Index(value), parts[at - 1][1])} "
            # Out of the engine, an undefined entry becomes None, and a lazy sequence a list, which orders differently.
            elif value is None or (isinstance(value, list) and (is_ordered or None in value)):
                arranged += operator + with_insides_replaced(operand, self._arrange)
            else:
                arranged += f"{operator} {self._keep(value)} "
        return arranged

    def _shared_value(self, operand: str) -> Any:
        """None unless it reads an earlier step and nothing of the item, and has a value."""
        try:
            roots = {path[0] for path in names_in(as_template(operand))} if "steps" in operand else set()
            return evaluate(operand, self._shared) if "steps" in roots and roots <= self._shared.keys() else None
        except Failure:
            return None

    def _keep(self, value: object) -> str:
        name = f"_known{len(self._known)}"
        self._known[name] = value
        return name

    def _search(self, index: _Index, wanted: str) -> str:
        name = f"_found{len(self._searches)}"
        self._searches[name] = index, wanted
        return name
