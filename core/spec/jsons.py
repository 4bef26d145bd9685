"""JSON as Perdure stores, shows and hashes it."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Collection
from typing import Any

import orjson

Row = dict[str, Any]  # a JSON object

MAX_NESTING = 100
_LISTS = (list, tuple, type({}.keys()), type({}.values()), type({}.items()))
_BACKSLASH = ord("\\")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(value: object) -> Any:
    """The value without NUL and lone surrogates, which Postgres and UTF-8 cannot hold."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if dataclasses.is_dataclass(value):
        return {field.name: clean(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {clean(name): clean(part) for name, part in value.items()}
    return [clean(part) for part in value] if isinstance(value, _LISTS) else value


def encode(value: object, *, sort_keys: bool = False) -> bytes:
    try:
        data = orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else None)
        if _BACKSLASH not in data or b"\\u0000" not in data:  # one byte is found far sooner than six
            return data
    except TypeError:
        pass  # a lone surrogate, or an integer beyond 64 bits
    return json.dumps(clean(value), ensure_ascii=False, separators=(",", ":"), sort_keys=sort_keys).encode()


def show(value: object) -> str:
    """Text as it is; anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def digest(*parts: object) -> str:
    """Stored in journals and action keys, so its value for a given input must never change."""
    return hashlib.sha256(encode(parts, sort_keys=True)).hexdigest()[:32]


def too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        nested = [each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)]
        if not nested:
            return False
        level = [part for parts in nested for part in parts]
    return True


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"


def without_names(value: object, names: Collection[str]) -> Any:
    """At any depth."""
    if names and isinstance(value, dict):
        return {name: without_names(part, names) for name, part in value.items() if name not in names}
    return [without_names(part, names) for part in value] if names and isinstance(value, list) else value


def quotable(value: object) -> str:
    """A row as plain lines, without the escapes of JSON, so that a quote from it can be found again."""
    if not isinstance(value, dict):
        return show(value)
    return show(value["text"]) if list(value) == ["text"] else "\n".join(f"{k}: {show(v)}" for k, v in value.items())
