"""LangGraph's strict serializer, which also gives the user's own records back as the types that they were.

LangGraph knows a class by its bare name and rebuilds a model from its dump. That loses a nested or generic class, a
model with aliases, and a record inside a field that takes anything. So such records are saved field by field.
"""

import dataclasses
import enum
import sys
from functools import lru_cache
from typing import Any

import pydantic
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from ..spec.errors import Failure

WRITER = JsonPlusSerializer(allowed_msgpack_modules=None)

_LIBRARIES = ("langchain", "langchain_core", "langgraph")  # whose classes LangGraph restores well
_SCALARS = {str, int, float, bool, bytes, type(None)}


@dataclasses.dataclass(init=False, eq=False)
class SavedRecord:
    """Loads as the record that it stands for. Stored checkpoints name this class and its module."""

    module: str
    path: str
    variant: str | None  # the name of a generic model with its arguments
    content: Any

    def __new__(cls, module: str, path: str, variant: str | None, content: Any) -> Any:
        kind = _find(module, path)
        if kind is None:  # its source has been edited since
            return content
        if issubclass(kind, enum.Enum):
            return kind(content)
        if issubclass(kind, pydantic.BaseModel):
            kind = next((each for each in kind.__subclasses__() if each.__name__ == variant), kind)
            return kind.model_construct(set(content["given"]), **content["fields"])
        if issubclass(kind, tuple):
            return kind(**content)
        record = object.__new__(kind)
        for name, value in content.items():
            object.__setattr__(record, name, value)
        return record


def dumped(value: object) -> tuple[str, bytes]:
    try:
        try:
            return WRITER.dumps_typed(_prepared(value, _by_fields))
        except TypeError:  # a model may hold what only its own dump can turn into data
            return WRITER.dumps_typed(_prepared(value, _by_its_dump))
    except (TypeError, RecursionError) as error:
        raise _unsavable(str(error)) from None


def _unsavable(why: str) -> Failure:
    return Failure("logic", "code_failed", f"The graph's state cannot be saved. {why}", final=True)


def _prepared(value: Any, save: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if _holds_data(kind) and kind.__module__.partition(".")[0] not in _LIBRARIES:
        return save(value)
    if isinstance(value, dict):
        return {name: _prepared(part, save) for name, part in value.items()}
    if kind in (list, tuple):
        return [_prepared(part, save) for part in value]
    if kind in (set, frozenset):
        return kind(_prepared(part, save) for part in value)
    if isinstance(value, Send):
        return Send(value.node, _prepared(value.arg, save), timeout=value.timeout)
    if isinstance(value, tuple) and _holds_data(kind):
        return kind(*(_prepared(part, save) for part in value))
    return value


def _by_fields(record: Any, save: Any = None) -> SavedRecord:
    kind, variant = type(record), None
    if isinstance(record, enum.Enum):
        content = record.value
    elif isinstance(record, pydantic.BaseModel):
        content = {"fields": dict(record), "given": sorted(record.model_fields_set)}
        if origin := kind.__pydantic_generic_metadata__["origin"]:
            kind, variant = origin, kind.__name__
    elif isinstance(record, tuple):
        content = record._asdict()  # pyright: ignore[reportAttributeAccessIssue]
    else:
        content = {each.name: getattr(record, each.name) for each in dataclasses.fields(record)}
    if _find(kind.__module__, kind.__qualname__) is not kind:
        raise _unsavable(f"The class {kind.__qualname__} could not be found again. Define it outside any function.")
    saved = object.__new__(SavedRecord)
    saved.module, saved.path, saved.variant = kind.__module__, kind.__qualname__, variant
    saved.content = _prepared(content, save or _by_fields)
    return saved


def _by_its_dump(record: object) -> Any:
    if not isinstance(record, pydantic.BaseModel):
        return _by_fields(record, _by_its_dump)
    if reader().loads_typed(WRITER.dumps_typed(record)) != record:
        raise _unsavable(f"An object of the class {type(record).__qualname__} would not come back as it is.")
    return record


def _find(module: str, path: str) -> type | None:
    """Only a class that holds data, in a module that is loaded already: a checkpoint can import and call nothing."""
    found: Any = sys.modules.get(module)
    for name in path.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found if isinstance(found, type) and _holds_data(found) else None


def reader() -> JsonPlusSerializer:
    return _reader(len(sys.modules))


@lru_cache(maxsize=1)
def _reader(_modules_loaded: int) -> JsonPlusSerializer:
    modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    classes = {id(each): each for names in modules for each in list(names.values()) if issubclass(type(each), type)}
    allowed = [(each.__module__, each.__name__) for each in classes.values() if _holds_data(each)]
    return JsonPlusSerializer(allowed_msgpack_modules=allowed)


def _holds_data(kind: type) -> bool:
    bases = kind.__mro__
    is_named_tuple = tuple in bases and hasattr(kind, "_fields")
    return pydantic.BaseModel in bases or enum.Enum in bases or is_named_tuple or dataclasses.is_dataclass(kind)
