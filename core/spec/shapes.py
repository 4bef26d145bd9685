"""The shape of an output: its JSON Schema, the same in words for a prompt, and the check of an answer."""

import contextlib
import json
from functools import cached_property
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from .errors import Failure
from .expressions import Scope, render
from .job import OutputField, Step
from .jsons import clip, show

Schema = dict[str, Any]

_FORMATS = FormatChecker(["date"])


def record(properties: dict[str, Schema]) -> Schema:
    """An object of just these properties, which is the form that strict output modes demand."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def text(description: str | None = None) -> Schema:
    return {"type": "string"} | ({"description": description} if description else {})


def listing(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def choice(*options: str) -> Schema:
    return {"type": "string", "enum": list(options)}


def nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


class Shape:
    def __init__(self, schema: Schema, fields: list[OutputField] | None = None) -> None:
        self.schema, self.fields = schema, fields

    @classmethod
    def of_fields(cls, fields: list[OutputField]) -> "Shape":
        return cls(record({field.name: field_schema(field) for field in fields}), fields)

    @cached_property
    def _validator(self) -> Any:
        return Draft202012Validator(self.schema, format_checker=_FORMATS, registry=Registry())  # fetches no $ref

    @cached_property
    def as_object(self) -> Schema:
        """Servers take only an object at the top, so anything else is asked for as `{value}`."""
        return self.schema if self.schema.get("type") == "object" else self.within("value", {}).schema

    def from_object(self, value: Any) -> Any:
        wrapped = self.as_object is not self.schema and isinstance(value, dict)
        return self.accept(value.get("value", value) if wrapped else value)

    @cached_property
    def in_words(self) -> str:
        """Some servers enforce a schema without showing it to the model, and some ignore it."""
        if self.fields:
            return "Answer in JSON with these fields, using null for what is not found:\n" + describe(self.fields)
        if self.schema == TEXT.schema:
            return 'Answer in JSON: {"text": your whole answer}.'
        return f"Answer in JSON that fits this schema: {show(self.as_object)}"

    @property
    def _definitions(self) -> Schema:
        return {key: self.schema[key] for key in ("$defs", "definitions") if key in self.schema}

    def within(self, name: str, beside: dict[str, Schema]) -> "Shape":
        """This shape as the last property of a larger object."""
        return Shape(record(beside | {name: self.schema}) | self._definitions)

    def of_property(self, name: str) -> "Shape":
        return Shape({"allOf": [self.schema["properties"][name]]} | self._definitions)

    def problem(self, value: object) -> str | None:
        try:
            error = best_match(self._validator.iter_errors(value))
        except (Unresolvable, RecursionError) as cause:
            return f"the schema cannot be applied: {cause}"
        if error is None:
            return None
        place = ".".join(map(str, error.absolute_path))
        return clip(f"{place}: {error.message}" if place else error.message, 400)

    def accept(self, value: object) -> Any:
        """The answer in this shape, or a Failure that tells the model what is wrong."""
        if self.fields and isinstance(value, dict) and any(field.name in value for field in self.fields):
            value = {field.name: _as_chosen(field, value.get(field.name)) for field in self.fields}
        if problem := self.problem(value):
            raise Failure("parse", "wrong_shape", f"The answer does not have the required shape: {problem}")
        return value


class Lenient(Shape):
    """Guides the model by its schema, and leaves the checking of the object's parts to whoever asked."""

    def problem(self, value: object) -> str | None:
        return None if isinstance(value, dict) else "it must be a JSON object"


TEXT = Shape(record({"text": text()}))


def _as_chosen(field: OutputField, value: object) -> Any:
    if isinstance(value, str) and isinstance(field.choices, list) and value not in field.choices:
        return next((option for option in field.choices if str(option).casefold() == value.strip().casefold()), value)
    return value


def value_schema(field: OutputField) -> Schema:
    """One value of the field; for a list, one element."""
    if field.fields:
        return Shape.of_fields(field.fields).schema
    kinds = {"date": {"type": "string", "format": "date"}, "list": text()}
    schema = kinds.get(field.type, {"type": field.type})
    return schema | {"enum": field.choices} if isinstance(field.choices, list) else schema


def field_schema(field: OutputField) -> Schema:
    schema = listing(value_schema(field)) if field.type == "list" else value_schema(field)
    return schema if field.required else nullable(schema)


def describe(fields: list[OutputField], indent: str = "") -> str:
    lines = []
    for field in fields:
        kind = "date as YYYY-MM-DD" if field.type == "date" else field.type
        kind += " of objects" if field.fields else " of strings" if field.type == "list" else ""
        kind += f", from {show(field.choices)}" if field.choices else ""
        kind += ", never null" if field.required else ""
        lines.append(f"{indent}- {field.name} ({kind})" + (f": {field.description}" if field.description else ""))
        if field.fields:
            lines.append(describe(field.fields, indent + "  "))
    return "\n".join(lines)


def _typed(field: OutputField, option: object) -> Any:
    """A choice in the field's own type, or no answer could satisfy both."""
    if field.type in ("string", "date", "list"):
        return show(option)
    with contextlib.suppress(ValueError):
        return json.loads(option) if isinstance(option, str) else option
    return option


def _with_choices(field: OutputField, scope: Scope | None) -> OutputField:
    choices = field.choices
    if scope is None:
        choices = choices if isinstance(choices, list) and "{{" not in show(choices) else None
    elif choices is not None:
        choices = render(choices, scope)
        if not choices or not isinstance(choices, list) or any(isinstance(each, dict | list) for each in choices):
            message = f"The choices of '{field.name}' must give a list of plain values, not {clip(show(choices), 200)}"
            raise Failure("logic", "expression", message, final=True)
    choices = choices and [_typed(field, option) for option in choices]
    nested = field.fields and [_with_choices(inner, scope) for inner in field.fields]
    return field.model_copy(update={"choices": choices, "fields": nested})


def shape_of(step: Step, scope: Scope | None = None) -> Shape:
    """Without a scope, choices that are expressions are left open."""
    if step.fields:
        return Shape.of_fields([_with_choices(field, scope) for field in step.fields])
    return TEXT if step.output_schema is None else Shape(step.output_schema)


def columns_of(step: Step) -> list[str] | None:
    """The names in a step's output, where the plan tells them."""
    if step.fields:
        return [field.name for field in step.fields]
    if not step.is_shaped:
        return ["rows"] if step.tool_names == ["query"] else None
    return list(shape_of(step).schema.get("properties", {})) or None


def table_fields(step: Step) -> list[OutputField]:
    """The columns that the plan gives a step's table."""
    fields = step.fields or []
    return fields[0].fields if not step.has_items and len(fields) == 1 and fields[0].fields else fields
