"""A Pydantic class as a step's `fields` or `schema`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from ..core.spec.errors import Invalid
from ..core.spec.jsons import Row, show

_BOUNDS = {
    "minimum": (">=", "at least {}"), "exclusiveMinimum": (">", "more than {}"),
    "maximum": ("<=", "at most {}"), "exclusiveMaximum": ("<", "less than {}"),
    "minLength": ("| length >=", "at least {} characters"), "maxLength": ("| length <=", "at most {} characters"),
    "minItems": ("| length >=", "at least {} entries"), "maxItems": ("| length <=", "at most {} entries"),
}  # fmt: skip
_UNDERSTOOD = {"type", "title", "description", "default", "examples", "enum", "const", "items", "format"}
_PLAIN = ("string", "integer", "number", "boolean")


def _is_class(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseModel)


def with_fields(job: Row) -> Row:
    plan = job.get("plan")
    if not (isinstance(plan, Mapping) and isinstance(plan.get("steps"), list | tuple)):
        return job
    return job | {"plan": {**plan, "steps": [_step(dict(s)) if isinstance(s, Mapping) else s for s in plan["steps"]]}}


def _step(step: Row) -> Row:
    if _is_class(step.get("schema")):
        step["schema"] = step["schema"].model_json_schema()
    if _is_class(step.get("fields")):
        schema, given = step["fields"].model_json_schema(), step.get("checks", [])
        reader = _Reader(schema.get("$defs", {}))
        step["fields"] = reader.fields(reader.resolved(schema), [])
        step["checks"] = [*([given] if isinstance(given, str) else given), *reader.checks]
    return step


class _Reader:
    """It reads the class's JSON Schema, and refuses what a field cannot promise."""

    def __init__(self, definitions: Row) -> None:
        self._definitions = definitions
        self.checks: list[str] = []

    def resolved(self, schema: Row) -> Row:
        """Without its reference, and without the choice of null."""
        rest = {word: part for word, part in schema.items() if word not in ("$ref", "anyOf")}
        if "$ref" in schema:
            return self._definitions[schema["$ref"].rpartition("/")[2]] | rest
        options = [option for option in schema.get("anyOf", []) if option.get("type") != "null"]
        if [option.get("type") for option in options] == ["number", "string"]:  # Decimal
            del options[1]
        return self.resolved(options[0]) | rest if len(options) == 1 else schema

    def fields(self, schema: Row, above: list[str]) -> list[Row]:
        return [
            self._field(part, [*above, name], is_given=name in schema.get("required", ()))
            for name, part in schema["properties"].items()
        ]

    def _field(self, written: Row, path: list[str], *, is_given: bool) -> Row:
        def refuse(cause: str) -> Invalid:
            instead = "Simplify it, or give the class as the step's `schema`."
            return Invalid(f"`{'.'.join(path)}` cannot be a field: {cause}. {instead}", "invalid_job")

        schema = self.resolved(written)
        bounds = {word: schema[word] for word in _BOUNDS if word in schema and len(path) == 1}
        kind = "date" if schema.get("format") == "date" else schema.get("type")
        kind = "list" if kind == "array" else kind
        element = self.resolved(schema.get("items", {})) if kind == "list" else schema
        is_nested = kind == "list" and "properties" in element and len(path) < 5
        is_texts = kind == "list" and element.get("type") == "string" and "format" not in element
        if not (kind == "date" or is_nested or is_texts or (kind in _PLAIN and "format" not in schema)):
            raise refuse("a field is text, a number, a bool, a date, a choice, or a list of texts or of models")
        keywords = (schema.keys() - bounds.keys()) | (element.keys() if is_texts else set())
        if unknown := keywords - _UNDERSTOOD:
            raise refuse(f"its `{min(unknown)}` would not be checked")
        value = f"output[{show([path[0]])[1:-1]}]"
        self.checks += [f"{value} is none or {value} {_BOUNDS[word][0]} {bound}" for word, bound in bounds.items()]
        limits = ", ".join(_BOUNDS[word][1].format(bound) for word, bound in bounds.items())
        return {
            "name": path[-1],
            "type": kind,
            "description": " ".join(filter(None, [schema.get("description"), limits and f"({limits})"])) or None,
            "choices": [element["const"]] if "const" in element else element.get("enum"),
            "required": is_given and {"type": "null"} not in written.get("anyOf", ()),
            "fields": self.fields(element, path) if is_nested else None,
        }
