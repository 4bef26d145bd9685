"""Jinja expressions and templates. Only a plan's own text is evaluated, never a value put into it."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from minijinja import Environment, TemplateError

from .errors import Failure
from .jsons import show
from .tabular import markdown_table

Scope = Mapping[str, Any]
Escape = Callable[[Any, str], str]  # a value and the template's text before it, to what is inserted

PLACEHOLDER = re.compile(r"\{\{(-?)((?:(?!\{\{|\}\}).)*?)(-?)\}\}", re.DOTALL)
_RAW_OR_WHOLE = re.compile(r"\{%[-+]?\s*raw\b.*?\bendraw\s*[-+]?%\}|" + PLACEHOLDER.pattern, re.DOTALL)
_SUBSCRIPT = re.compile(r"""\b(steps|item|input|output|cells)\[\s*["']([^"'.]+)["']\s*\]""")
_SLICE = re.compile(r"""(?<=[\w\])])\[[^\[\]{}"']*:[^\[\]{}"']*\]""")
_GLOBALS = {"range", "dict", "namespace"}


def _table(rows: Any) -> str:
    rows = [rows] if isinstance(rows, Mapping) else rows
    return markdown_table([row if isinstance(row, Mapping) else {"value": row} for row in rows])


_JINJA = Environment(
    undefined_behavior="strict", fuel=1_000_000, debug=False, keep_trailing_newline=True, filters={"table": _table}
)


def _failure(source: str, cause: object) -> Failure:
    if isinstance(cause, TemplateError) and cause.line:
        source = "".join(source.split("\n")[cause.line - 1 : cause.line]) or source
    return Failure("logic", "expression", f"`{source.strip()[:200]}` cannot be evaluated: {cause}", final=True)


def evaluate(expression: str, scope: Scope) -> Any:
    try:
        value = _JINJA.eval_expr(expression, **scope)
        # The engine hands back None for an undefined value as well.
        if value is None and not _JINJA.eval_expr(f"({expression}) is defined", **scope):
            raise _failure(expression, "it names something that does not exist")
    except (TemplateError, TypeError, ValueError) as error:
        raise _failure(expression, error) from None
    return value


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def whole_expression(text: str) -> str | None:
    match = PLACEHOLDER.fullmatch(text.strip())
    return match[2] if match else None


def render(value: Any, scope: Scope, escape: Escape | None = None) -> Any:
    """Fill in every string of a JSON value. A string that is exactly one `{{ }}` keeps the type of its value."""
    if isinstance(value, dict):
        return {name: render(part, scope) for name, part in value.items()}
    if isinstance(value, list):
        return [render(part, scope) for part in value]
    if not isinstance(value, str) or not is_template(value):
        return value
    if (expression := whole_expression(value)) is not None:
        return evaluate(expression, scope)

    def insert(inserted: Any, before: str) -> str:
        if escape:
            return escape(inserted, before)
        return "" if inserted is None else show(inserted)

    try:
        return _JINJA.render_str(_routed(value), **scope, _insert=insert, _before=_texts_before(value))
    except (TemplateError, TypeError, ValueError) as error:
        raise _failure(value, error) from None


@lru_cache(maxsize=1024)
def _routed(template: str) -> str:
    """The template with each defined value passed through `_insert`. An undefined one is left to raise."""
    numbers = itertools.count()

    def route(match: re.Match[str]) -> str:
        (left, expression, right), number = match.groups(), next(numbers)
        if expression is None:
            return match[0]
        inserted = f"_insert(({expression}), _before[{number}])"
        return f"{{{{{left} {inserted} if ({expression}) is defined else ({expression}) {right}}}}}"

    return _RAW_OR_WHOLE.sub(route, template)


@lru_cache(maxsize=1024)
def _texts_before(template: str) -> list[str]:
    return [PLACEHOLDER.sub("_", template[: match.start()]) for match in _RAW_OR_WHOLE.finditer(template)]


def templates_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from templates_in(part)
    elif isinstance(value, str) and is_template(value):
        yield value


def as_template(expression: str) -> str:
    return expression if whole_expression(expression) is not None else f"{{{{ {expression} }}}}"


def bare(expression: str) -> str:
    """The expression itself, also where it was written inside `{{ }}`."""
    return (whole_expression(expression) or expression).strip()


@lru_cache(maxsize=4096)
def names_in(template: str) -> frozenset[tuple[str, ...]]:
    """The paths that a template reads, such as `("steps", "top", "rows")`."""
    try:
        _JINJA.add_template("syntax", template)
    except TemplateError as error:
        raise _failure(template, error) from None
    forms = (template, _SLICE.sub("", template))  # the engine overlooks a name that is sliced
    paths = {tuple(name.split(".")) for form in forms for name in _JINJA.undeclared_variables_in_str(form, nested=True)}
    return frozenset(path for path in paths | set(_SUBSCRIPT.findall(template)) if path[0] not in _GLOBALS)
