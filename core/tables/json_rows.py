"""Rows from JSON Lines, or from one JSON array."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..spec.errors import Unreadable
from ..spec.jsons import Row
from ..spec.limits import FileLimits
from ..system.parser_process import past_limit

_BLANKS = re.compile(r"\s*")
_LINES, _ARRAY = "Put one object on each line.", "Save the rows as one array of objects."


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)


def line_rows(name: str, lines: Iterable[tuple[int, str]], limits: FileLimits) -> Iterator[Row]:
    for number, line in lines:
        row, end = _value_at(name, line, 0, number, limits, _LINES)
        if end < len(line):
            raise Unreadable("corrupt", f"{name}, line {number}: not JSON (Extra data). {_LINES}")
        if not isinstance(row, dict):
            raise Unreadable("corrupt", f"{name}, line {number}: not a JSON object. {_LINES}")
        yield row


def array_rows(name: str, text: str, limits: FileLimits) -> Iterator[Row]:
    """Also from an object that wraps one array of objects, as APIs answer, and from JSON Lines under this extension."""
    at = _skip(text, 0)
    if not text.startswith("[", at):
        yield from _unwrapped(name, text, at, limits)
        return
    at, number = _skip(text, at + 1), 0
    while not text.startswith("]", at):  # one at a time, so that only the text is in memory whole
        if number and not text.startswith(",", at):
            raise Unreadable("corrupt", f"{name}: no comma or closing bracket follows row {number}. {_ARRAY}")
        row, at = _value_at(name, text, _skip(text, at + 1) if number else at, 1, limits, _ARRAY)
        number += 1
        yield _as_row(name, row, number)
    if _skip(text, at + 1) < len(text):
        raise Unreadable("corrupt", f"{name} goes on after its array has ended. {_ARRAY}")


def _unwrapped(name: str, text: str, at: int, limits: FileLimits) -> Iterator[Row]:
    first, at = _value_at(name, text, at, 1, limits, _ARRAY)
    if at == len(text):
        parts = first.items() if isinstance(first, dict) else ()
        lists = {key: part for key, part in parts if isinstance(part, list) and part and isinstance(part[0], dict)}
        if len(lists) != 1:
            holds = f"several arrays of objects: {', '.join(lists)}" if lists else "no array of objects"
            raise Unreadable("ambiguous" if lists else "corrupt", f"{name} has {holds}. {_ARRAY}")
        yield from (_as_row(name, row, number) for number, row in enumerate(next(iter(lists.values())), 1))
        return
    number = 1
    yield _as_row(name, first, number)
    while at < len(text):
        row, at = _value_at(name, text, at, 1, limits, _ARRAY)
        number += 1
        yield _as_row(name, row, number)


def _as_row(name: str, value: object, number: int) -> Row:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise Unreadable("corrupt", f"{name}, row {number}: not a JSON object. {_ARRAY}")
    return value


def _skip(text: str, at: int) -> int:
    blanks = _BLANKS.match(text, at)
    return blanks.end() if blanks else at


def _value_at(name: str, text: str, at: int, first_line: int, limits: FileLimits, advice: str) -> tuple[Any, int]:
    """The value, and where whatever follows it begins."""
    try:
        value, end = _JSON.raw_decode(text, at)
        brackets = text.count("[", at, end) + text.count("{", at, end)
        if brackets <= limits.max_nesting or _depth(value) <= limits.max_nesting:
            return value, _skip(text, end)
    except RecursionError:
        pass
    except ValueError as error:
        cause, at = (error.msg, error.pos) if isinstance(error, json.JSONDecodeError) else ("a number is too long", at)
        line = first_line + text.count("\n", 0, at)
        raise Unreadable("corrupt", f"{name}, line {line}: not JSON ({cause}). {advice}") from None
    line = first_line + text.count("\n", 0, at)
    raise past_limit(f"{name}, line {line},", limits, "max_nesting", "is nested more than {} deep")


def _depth(value: object) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0
