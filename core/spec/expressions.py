"""Jinja expressions and templates. Only a plan's own text is evaluated, never a value put into it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .confinement import confined, is_plain
from .jinja import Escape, Scope, failure_of, text_of, value_of, variables_of
from .tags import STRING, tags_in

MAX_OPERATORS = 5000  # in one template. The engine recurses on a chain of them

_STRING = re.compile(STRING, re.DOTALL)
_OPERATOR = re.compile(r"[-+*/%~|<>=(\[{]|\.(?!\d+\s*[,\]])|\b(?:and|or|not|if|is|in)\b")
_SUBSCRIPT = re.compile(r"""\b(steps|item|input|output|cells)\[\s*["']([^"'.]+)["']\s*\]""")
_GLOBALS = {"range", "dict", "namespace"}


def _part_read(template: str, scope: Scope) -> Scope:
    """So that an item does not send every step's output to the child."""
    paths = names_in(template)
    part = {name: scope[name] for name, *_ in paths if name in scope}
    steps = {path[1:2] for path in paths if path[0] == "steps"}
    if "steps" in part and all(step and step[0] in part["steps"] for step in steps):
        part["steps"] = {step: part["steps"][step] for (step,) in steps}
    return part


def evaluate(expression: str, scope: Scope) -> Any:
    template = f"{{{{ {expression} }}}}"
    if is_plain(template):
        return value_of(expression, scope)
    return confined(value_of, expression, _part_read(template, scope))


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def whole_expression(text: str) -> str | None:
    text = text.strip()
    tags = tags_in(text)
    return tags[0].inside if tags and tags[0].is_placeholder and tags[0].closing and tags[0].text == text else None


def render(value: object, scope: Scope, escape: Escape | None = None) -> Any:
    """Fill in every string of a JSON value. A string that is exactly one `{{ }}` keeps the type of its value."""
    if isinstance(value, dict):
        return {name: render(part, scope) for name, part in value.items()}
    if isinstance(value, list):
        return [render(part, scope) for part in value]
    if not isinstance(value, str) or not is_template(value):
        return value
    if (expression := whole_expression(value)) is not None:
        return evaluate(expression, scope)
    if is_plain(value):
        return text_of(value, scope, escape)
    return confined(text_of, value, _part_read(value, scope), escape)


def templates_in(value: object) -> Iterator[str]:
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
    code = " ".join(_STRING.sub("''", tag.text)[1:] for tag in tags_in(template) if not tag.is_comment)
    if len(_OPERATOR.findall(code)) > MAX_OPERATORS:
        raise failure_of(template, f"it has more than {MAX_OPERATORS:,} operators and tags")
    names = variables_of(template) if is_plain(template) else confined(variables_of, template)
    paths = {tuple(name.split(".")) for name in names}
    return frozenset(path for path in paths | set(_SUBSCRIPT.findall(template)) if path[0] not in _GLOBALS)


def value_at(value: object, path: tuple[str, ...]) -> Any:
    """As far along one of the paths that `names_in` gives as there are objects."""
    for name in path:
        if not isinstance(value, dict) or name not in value:
            break
        value = value[name]
    return value
