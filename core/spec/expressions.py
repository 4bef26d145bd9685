"""Jinja expressions and templates. Only a plan's own text is evaluated, never a value put into it."""

import copy
import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import lru_cache
from typing import Any

from minijinja import Environment, TemplateError

from .errors import Failure
from .jsons import MAX_NESTING, clip, show, too_deep
from .tabular import markdown_table
from .tags import STRING, Tag, tags_in, with_tags_replaced

Scope = Mapping[str, Any]
Escape = Callable[[Any, str], str]  # a value and the template's text before it, to what is inserted

MAX_OPERATORS = 5000  # in one template. The engine recurses on a chain of them, and its stack has no guard
MAX_PADDING = 1000

_STRING = re.compile(STRING, re.DOTALL)
_OPERATOR = re.compile(r"[-+*/%~|<>=(\[{]|\.(?!\d+\s*[,\]])|\b(?:and|or|not|if|is|in)\b")
_ADDS_TO_ITS_VALUE = re.compile(r"\.\s*(append|extend|insert|setdefault|update)\s*\(")  # which could then hold itself
_TAKES_FROM_ITS_VALUE = re.compile(r"\.\s*(clear|pop|popitem|remove|reverse|sort)\s*\(")
_WIDE_FORMAT = re.compile(r"\{\w*:[^{}\s]{0,5}\d{7}")
_SETS_ATTRIBUTE = re.compile(r"(\s*set\s+\w+\s*\.[^=|]*=)(.+)", re.DOTALL)
_SUBSCRIPT = re.compile(r"""\b(steps|item|input|output|cells)\[\s*["']([^"'.]+)["']\s*\]""")
_BRACKETING = re.compile(rf"{STRING}|[][(){{}}:]|[^][(){{}}:'\"]+", re.DOTALL)
_GLOBALS = {"range", "dict", "namespace"}


def _table(rows: Any) -> str:
    rows = [rows] if isinstance(rows, Mapping) else rows
    return markdown_table([row if isinstance(row, Mapping) else {"value": row} for row in rows])


def _tojson(value: Any, indent: Any = None) -> str:
    """The engine's own, whose indent uses no fuel."""
    if isinstance(indent, int | float) and indent > MAX_PADDING:
        raise ValueError(f"an indent is at most {MAX_PADDING:,}")
    return _STOCK.eval_expr("value | tojson(indent=indent)", value=value, indent=indent)


def _kept(value: Any) -> Any:
    """A copy for a namespace, which could otherwise hold itself, or nest deeper with each turn of a loop."""
    if too_deep(value):
        raise ValueError(f"a value nests more than {MAX_NESTING} levels deep")
    return value


_STOCK = Environment(debug=False)
_JINJA = Environment(
    undefined_behavior="strict",
    fuel=1_000_000,
    debug=False,
    keep_trailing_newline=True,
    filters={"table": _table, "tojson": _tojson},
    globals={"_kept": _kept},
)


def _failure(source: str, cause: object) -> Failure:
    if isinstance(cause, TemplateError) and cause.line:
        source = "".join(source.split("\n")[cause.line - 1 : cause.line]) or source
    said = cause if isinstance(cause, str | TemplateError | TypeError | ValueError) else repr(cause)
    message = f"`{source.strip()[:200]}` cannot be evaluated: {clip(str(said), 600)}"
    return Failure("logic", "expression", message, final=True)


@lru_cache(maxsize=4096)
def _screen(template: str) -> None:
    """Refuse what would end the process, or change what other items see."""
    written = [tag.text for tag in tags_in(template) if not tag.is_comment]
    code = " ".join(_STRING.sub("''", each)[1:] for each in written)
    if len(_OPERATOR.findall(code)) > MAX_OPERATORS:
        raise _failure(template, f"it has more than {MAX_OPERATORS:,} operators and tags")
    if method := _ADDS_TO_ITS_VALUE.search(code):
        raise _failure(template, f"`{method[1]}` would change the value, which an expression may only read")
    if "format" in code and any(map(_WIDE_FORMAT.search, written)):
        raise _failure(template, "a format's width and precision have at most six digits")


def _for(source: str, scope: Scope) -> Scope:
    """Other items share these values."""
    return copy.deepcopy(dict(scope)) if _TAKES_FROM_ITS_VALUE.search(source) else scope


def evaluate(expression: str, scope: Scope) -> Any:
    _screen(f"{{{{ {expression} }}}}")
    try:
        value = _JINJA.eval_expr(expression, **_for(expression, scope))
        # The engine hands back None for an undefined value as well.
        is_defined = value is not None or _JINJA.eval_expr(f"({expression}) is defined", **_for(expression, scope))
    except Exception as error:  # a value's own methods raise what they like
        raise _failure(expression, error) from None
    if not is_defined or callable(value):  # `item.values`, where the item has no such field
        raise _failure(expression, "it names something that does not exist")
    return list(value) if isinstance(value, KeysView | ValuesView | ItemsView) else value


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def whole_expression(text: str) -> str | None:
    tags = tags_in(text := text.strip())
    return tags[0].inside if tags and tags[0].is_placeholder and tags[0].closing and tags[0].text == text else None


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

    _screen(value)
    routed, masked = _routed(value)

    def insert(inserted: Any, at: int) -> str:
        if escape:
            return escape(inserted, masked[:at])
        return "" if inserted is None else show(inserted)

    try:
        return _JINJA.render_str(routed, **_for(value, scope), _insert=insert)
    except Exception as error:
        raise _failure(value, error) from None


@lru_cache(maxsize=1024)
def _routed(template: str) -> tuple[str, str]:
    """The template with each defined value passed through `_insert`, and its text with each tag as one `_`."""
    shortened_by = 0

    def route(tag: Tag) -> str:
        nonlocal shortened_by
        at, inside = tag.start - shortened_by, tag.inside
        shortened_by += len(tag.text) - 1
        if tag.is_placeholder:  # evaluated once, and an undefined value is left to raise
            shown = f"{{{{ _insert(_value, {at}) if _value is defined else _value {tag.closing}"
            return f"{{%{tag.opening[2:]} set _value = ({inside}) %}}{shown}"
        if assignment := _SETS_ATTRIBUTE.fullmatch(inside):
            inside = f"{assignment[1]} _kept(({assignment[2]})) "
        return tag.opening + inside + tag.closing

    return with_tags_replaced(template, route), with_tags_replaced(template, lambda _: "_")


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


@lru_cache(maxsize=4096)
def names_in(template: str) -> frozenset[tuple[str, ...]]:
    """The paths that a template reads, such as `("steps", "top", "rows")`."""
    _screen(template)
    try:
        _JINJA.add_template("syntax", template)
    except TemplateError as error:
        raise _failure(template, error) from None
    names = _JINJA.undeclared_variables_in_str(with_tags_replaced(template, _without_slices), nested=True)
    paths = {tuple(name.split(".")) for name in names}
    return frozenset(path for path in paths | set(_SUBSCRIPT.findall(template)) if path[0] not in _GLOBALS)


def value_at(value: Any, path: tuple[str, ...]) -> Any:
    """As far along one of the paths that `names_in` gives as there are objects."""
    for name in path:
        if not isinstance(value, dict) or name not in value:
            break
        value = value[name]
    return value
