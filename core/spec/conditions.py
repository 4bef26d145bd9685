"""A step's `where`, arranged so that an item's test takes no longer when an earlier step's list is longer.

What is the same for all items is worked out once. A list that `in` or `selectattr` searches is swapped for just those
of its entries that can match. The engine still makes each comparison, so the meaning stays its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .errors import Failure
from .expressions import Scope, as_template, bare, evaluate, names_in
from .tags import STRING

# A name after a dot, a pipe or `is` is no keyword.
_TOKEN = re.compile(rf"{STRING}|[.|]\s*\w+|\bis\s+(?:not\s+)?\w+|\bnot\s+in\b|\w+|[=!<>]=|\s+|.", re.DOTALL)
_LOOSE = re.compile(r"and|or|not|if|else|,|:|=")  # these bind less tightly than a comparison
_SEARCH = re.compile(r"(?:not\s+)?in")
_COMPARISON = re.compile(r"[=!<>]=|<|>")
_TEST_THEN_WORD = re.compile(r"\bis\s+(?:not\s+)?\w+\s+(?:not|if)\b")  # the engine takes that for the test's argument
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_SELECT = re.compile(
    r"""\s*(?P<rows>steps(?:\.\w+)+)\s*\|\s*selectattr\(\s*["'](?P<field>\w+)["']\s*,"""
    r"""\s*["'](?:eq|==|equalto)["']\s*,(?P<wanted>[^()]*)\)"""
)
_PLAIN = (str, int, float, type(None))


class _Index:
    def __init__(self, entries: list[Any], field: str | None) -> None:
        self._entries = entries
        self._by_value: dict[Any, list[Any]] = defaultdict(list)
        for entry in entries:
            if isinstance(value := entry if field is None else entry[field], _PLAIN):
                self._by_value[value].append(entry)

    def __call__(self, wanted: Any) -> list[Any]:
        return self._by_value.get(wanted, []) if isinstance(wanted, _PLAIN) else self._entries


def _with_depth(text: str) -> Iterator[tuple[str, int]]:
    """Each token, and how many brackets it is inside. A bracket itself is outside."""
    depth = 0
    for token in _TOKEN.findall(text):
        change = _DEPTH.get(token, 0)
        yield token, min(depth, depth + change)
        depth += change


def _operands(text: str) -> list[tuple[str, str]]:
    """Split at comparisons and at all that binds less tightly. Each part comes with the operator before it."""
    found = [("", "")]
    for token, depth in _with_depth(text):
        if not depth and any(kind.fullmatch(token) for kind in (_LOOSE, _SEARCH, _COMPARISON)):
            found.append((token, ""))
        else:
            found[-1] = (found[-1][0], found[-1][1] + token)
    return found


class Condition:
    def __init__(self, expression: str, shared: Scope) -> None:
        """`shared` is the part of the scope that is the same for every item."""
        self._written, self._shared = bare(expression), shared
        self._known: dict[str, Any] = {}
        self._arranged = self._written if _TEST_THEN_WORD.search(self._written) else self._arrange(self._written)

    def holds(self, scope: Scope) -> bool:
        try:
            return bool(evaluate(self._arranged, {**scope, **self._known}))
        except Failure:  # the error is to quote what the user wrote
            return bool(evaluate(self._written, scope))

    def _arrange(self, text: str) -> str:
        parts, arranged = _operands(text), ""
        compares = [bool(operator) and not _LOOSE.fullmatch(operator) for operator, _ in parts] + [False]
        for at, (operator, operand) in enumerate(parts):
            value = self._shared_value(operand)
            is_chained = compares[at - 1] or compares[at + 1]
            is_ordered = any(beside.startswith(("<", ">")) for beside, _ in parts[at : at + 2])
            if isinstance(value, list) and _SEARCH.fullmatch(operator) and not is_chained:
                arranged += f"{operator} {self._keep(_Index(value, None))}({parts[at - 1][1]}) "
            # Out of the engine, an undefined entry becomes None, and a lazy sequence a list, which orders differently.
            elif value is None or (isinstance(value, list) and (is_ordered or None in value)):
                arranged += operator + self._arrange_inside(self._with_selection_narrowed(operand))
            else:
                arranged += f"{operator} {self._keep(value)} "
        return arranged

    def _arrange_inside(self, operand: str) -> str:
        arranged = inside = ""
        for token, depth in _with_depth(operand):
            if depth:
                inside += token
            else:
                arranged, inside = arranged + (inside and self._arrange(inside)) + token, ""
        return arranged + inside

    def _with_selection_narrowed(self, operand: str) -> str:
        match = _SELECT.match(operand)
        rows = match and self._shared_value(match["rows"])
        if not (match and isinstance(rows, list) and all(isinstance(r, dict) and match["field"] in r for r in rows)):
            return operand
        return f" {self._keep(_Index(rows, match['field']))}({match['wanted']}){operand[match.end('rows') :]}"

    def _shared_value(self, operand: str) -> Any:
        """None unless it reads an earlier step and nothing of the item, and has a value."""
        try:
            roots = {path[0] for path in names_in(as_template(operand))} if "steps" in operand else set()
            return evaluate(operand, self._shared) if "steps" in roots and roots <= self._shared.keys() else None
        except Failure:
            return None

    def _keep(self, value: Any) -> str:
        name = f"_known{len(self._known)}"
        self._known[name] = value
        return name
