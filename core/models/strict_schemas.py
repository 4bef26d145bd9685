"""The part of JSON Schema that OpenAI's strict mode takes, in which an answer cannot be misshapen."""

from dataclasses import dataclass

from ..spec.shapes import Schema

MOST_CHOICES, MOST_PROPERTIES, MOST_CHARACTERS, DEEPEST = 1000, 5000, 120_000, 10
MANY_CHOICES, THEIR_CHARACTERS = 250, 15_000  # in one place
_KINDS = {"type", "anyOf", "$ref"}
_KEYWORDS = _KINDS | {
    "title", "description", "$defs", "enum", "const", "properties", "required", "additionalProperties",
    "items", "minItems", "maxItems", "pattern", "format",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
}  # fmt: skip
_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class _NotStrict(Exception):
    pass


def strict_form(schema: Schema) -> Schema | None:
    """The schema with its objects closed, as strict mode wants them, or None if that mode cannot say the same."""
    if schema.get("type") != "object" or "anyOf" in schema:
        return None
    closing = _Closing()
    try:
        closed = closing.closed(schema, depth=0)
    except _NotStrict:
        return None
    fits = (
        closing.choices <= MOST_CHOICES
        and closing.properties <= MOST_PROPERTIES
        and closing.characters <= MOST_CHARACTERS
    )
    return closed if fits else None


def _defaults_to_null(schema: object) -> bool:
    """As Pydantic writes an optional field. To leave it out and to answer null are then the same."""
    return isinstance(schema, dict) and "default" in schema and schema["default"] is None


@dataclass
class _Closing:
    """Counts what is limited for a whole schema."""

    choices: int = 0
    properties: int = 0
    characters: int = 0

    def closed(self, given: object, depth: int) -> Schema:
        if not isinstance(given, dict):
            raise _NotStrict
        schema = dict(given)
        if _defaults_to_null(schema):
            del schema["default"]
        if schema.keys() - _KEYWORDS or not schema.keys() & _KINDS or schema.get("format") not in _FORMATS:
            raise _NotStrict
        if "$ref" in schema and len(schema) > 1:
            raise _NotStrict
        kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
        self._count_choices(schema.get("enum", []))
        if "object" in kinds:
            schema |= self._closed_object(schema, depth + 1)
        if "array" in kinds:
            schema["items"] = self.closed(schema.get("items"), depth)
        if "anyOf" in schema:
            schema["anyOf"] = [self.closed(option, depth) for option in schema["anyOf"]]
        if "$defs" in schema:
            schema["$defs"] = {name: self.closed(part, depth + 1) for name, part in schema["$defs"].items()}
        return schema

    def _count_choices(self, choices: list[object]) -> None:
        characters = sum(len(str(choice)) for choice in choices)
        if len(choices) > MANY_CHOICES and characters > THEIR_CHARACTERS:
            raise _NotStrict
        self.choices += len(choices)
        self.characters += characters

    def _closed_object(self, schema: Schema, depth: int) -> Schema:
        properties, required = schema.get("properties", {}), list(schema.get("required", ()))
        required += [name for name, part in properties.items() if name not in required and _defaults_to_null(part)]
        takes_others = schema.get("additionalProperties", not properties)  # one that names no property takes any
        if takes_others is not False or set(required) != set(properties) or depth > DEEPEST:
            raise _NotStrict
        self.properties += len(properties)
        self.characters += sum(map(len, properties))
        parts = {name: self.closed(part, depth) for name, part in properties.items()}
        return {"properties": parts, "required": required, "additionalProperties": False}
