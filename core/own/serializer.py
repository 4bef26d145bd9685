"""LangGraph's strict serializer, which also gives the user's own records back as the types that they were."""

import dataclasses
import enum
import sys
from functools import lru_cache

import pydantic
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

WRITER = JsonPlusSerializer(allowed_msgpack_modules=None)


def reader() -> JsonPlusSerializer:
    return _reader(len(sys.modules))


@lru_cache(maxsize=1)
def _reader(_modules_loaded: int) -> JsonPlusSerializer:
    """Only classes that hold data, from modules that are loaded already: a checkpoint can import and call nothing."""
    modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    classes = {id(each): each for names in modules for each in list(names.values()) if issubclass(type(each), type)}
    allowed = [(each.__module__, each.__name__) for each in classes.values() if _holds_data(each)]
    return JsonPlusSerializer(allowed_msgpack_modules=allowed)


def _holds_data(kind: type) -> bool:
    bases = kind.__mro__
    is_named_tuple = tuple in bases and hasattr(kind, "_fields")
    return pydantic.BaseModel in bases or enum.Enum in bases or is_named_tuple or dataclasses.is_dataclass(kind)
