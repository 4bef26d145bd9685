"""The engine itself. A template can make these functions use any time and memory: see `confinement`."""

import re
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from functools import lru_cache
from typing import Any

from minijinja import Environment, TemplateError

from .comparisons import TESTS, tag_with_checks, with_checks
from .errors import Failure
from .jsons import clip, show
from .tabular import markdown_table
from .tags import STRING, Tag, with_tags_replaced

Scope = Mapping[str, Any]
Escape = Callable[[Any, str], str]  # a value and the template's text before it, to what is inserted

_FAILED = "` cannot be evaluated"
_BRACKETING = re.compile(rf"{STRING}|[][(){{}}:]|[^][(){{}}:'\"]+", re.DOTALL)


def _table(rows: Any) -> str:
    rows = [rows] if isinstance(rows, Mapping) else rows
    return markdown_table([row if isinstance(row, Mapping) else {"value": row} for row in rows])


_JINJA = Environment(
    undefined_behavior="strict",
    fuel=1_000_000,
    debug=False,
    keep_trailing_newline=True,
    filters={"table": _table},
    tests=TESTS,
)


def failure_of(source: str, cause: object) -> Failure:
    if isinstance(cause, TemplateError) and cause.line:
        source = "".join(source.split("\n")[cause.line - 1 : cause.line]) or source
    said = cause if isinstance(cause, str | TemplateError | TypeError | ValueError) else repr(cause)
    message = f"`{source.strip()[:200]}{_FAILED}: {clip(str(said), 600)}"
    return Failure("logic", "expression", message, final=True)


def without_cause(message: str) -> str:
    """Of any error. The reason why an expression has failed may quote a value."""
    return "".join(message.partition(_FAILED)[:2])


def value_of(expression: str, scope: Scope) -> Any:
    try:
        checked = with_checks(expression)
        value = _JINJA.eval_expr(checked, **scope)
        # The engine hands back None for an undefined value as well.
        is_defined = value is not None or _JINJA.eval_expr(f"({checked}) is defined", **scope)
    except Exception as error:  # a value's own methods raise what they like
        raise failure_of(expression, error) from None
    if not is_defined or callable(value):  # `item.values`, where the item has no such field
        raise failure_of(expression, "it names something that does not exist")
    return list(value) if isinstance(value, KeysView | ValuesView | ItemsView) else value


def text_of(template: str, scope: Scope, escape: Escape | None) -> str:
    def insert(inserted: object, at: int) -> str:
        if escape:
            return escape(inserted, masked[:at])
        return "" if inserted is None else show(inserted)

    try:
        routed, masked = _routed(template)
        return _JINJA.render_str(routed, **scope, _insert=insert)
    except Exception as error:
        raise failure_of(template, error) from None


@lru_cache(maxsize=1024)
def _routed(template: str) -> tuple[str, str]:
    """The template with each defined value passed through `_insert`, and its text with each tag as one `_`."""
    shortened_by = 0

    def route(tag: Tag) -> str:
        nonlocal shortened_by
        at, inside = tag.start - shortened_by, tag_with_checks(tag)
        shortened_by += len(tag.text) - 1
        if tag.is_placeholder:  # evaluated once, and an undefined value is left to raise
            shown = f"{{{{ _insert(_value, {at}) if _value is defined else _value {tag.closing}"
            return f"{{%{tag.opening[2:]} set _value = ({inside}) %}}{shown}"
        return tag.opening + inside + tag.closing

    return with_tags_replaced(template, route), with_tags_replaced(template, lambda _: "_")


def _without_slices(tag: Tag) -> str:
    """With `a[b:c]` as `a[[b, c]]`, since the engine overlooks a name that is sliced."""
    if tag.is_comment or ":" not in tag.inside:
        return tag.text
    brackets, parts = [""], [[""]]  # for each bracket that is open, what stands between its colons
    for token in _BRACKETING.findall(tag.inside):
        if token in "([{":
            brackets.append(token)
            parts.append([""])
        elif token == ":" and brackets[-1] == "[":
            parts[-1].append("")
        elif token in ")]}" and brackets[-1]:
            inner = parts.pop()
            written = inner[0] if len(inner) == 1 else f"[{', '.join(filter(str.strip, inner))}]"
            parts[-1][-1] += brackets.pop() + written + token
        else:
            parts[-1][-1] += token
    return tag.opening + parts[0][0] + tag.closing


def variables_of(template: str) -> list[str]:
    """Such as `steps.top.rows`. This too can be costly, since the engine works out constants as it compiles."""
    try:
        _JINJA.add_template("syntax", template)
    except TemplateError as error:
        raise failure_of(template, error) from None
    return list(_JINJA.undeclared_variables_in_str(with_tags_replaced(template, _without_slices), nested=True))
