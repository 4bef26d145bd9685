"""A step as a model may write it: for each strategy only its own options, with the real sources and tools as choices.

The options and their types come from `Step`, `OutputField` and each `Strategy`. One is offered if the strategy needs
it, if the planner's manual names it, or if it has a description of its own.
"""

import re
from collections.abc import Sequence
from functools import cache

from ...core.spec.job import PAYMENT_OPTIONS, OutputField, Step
from ...core.spec.shapes import Schema, choice, listing, nullable, record, text
from ...core.spec.strategies import Strategy
from ...core.spec.validation import Rules

_FIRST = ("id", "strategy")
_LAST = ("action", "expected_output", "success_criteria")
_SOURCES = ("for_each", "over", "against")
_ONLY_FOR_MODELS = ("show", "context")
_KEPT = ("type", "enum", "description")


def _plain(schema: Schema) -> Schema:
    """Without limits, titles, defaults and null, which would only take up the window."""
    options = [_plain(option) for option in schema.get("anyOf", ()) if option.get("type") != "null"]
    plain = {name: schema[name] for name in _KEPT if name in schema}
    plain |= options[0] if len(options) == 1 else {"anyOf": options} if options else {}
    if "items" in schema:
        plain["items"] = {"$ref": "#/$defs/field"} if "$ref" in schema["items"] else _plain(schema["items"])
    return plain


@cache
def _declared(name: str) -> dict[str, Schema]:
    whole = Step.model_json_schema()
    properties = (whole if name == Step.__name__ else whole["$defs"][name])["properties"]
    return {option: _plain(schema) for option, schema in properties.items() if option not in PAYMENT_OPTIONS}


def _closed(properties: dict[str, Schema], required: Sequence[str]) -> Schema:
    return record(properties) | {"required": list(required)}


def _is_taught(option: str, schema: Schema, manual: str) -> bool:
    return "description" in schema or re.search(rf"`{option}[`:]|\b{option}\?", manual) is not None


def _field(manual: str) -> Schema:
    declared, required = _declared(OutputField.__name__), ("name", "type", "description")
    offered = {name: each for name, each in declared.items() if name in required or _is_taught(name, each, manual)}
    inner = _closed({name: declared[name] for name in required}, required[:2])
    return _closed(offered | {"fields": listing(inner)}, required[:2])


def _objects_to(strategy: Strategy, for_each: str | None) -> bool:
    return any("for_each" in each for each in strategy.problems(Step(id="step", action="Do it.", for_each=for_each)))


def _form(strategy: Strategy, rules: Rules, manual: str) -> tuple[dict[str, Schema], list[str]]:
    """The options of a step of this strategy, and those of them that it must have."""
    owned = {option for other in rules.strategies.values() for option in (*other.takes, *other.needs)}
    left_out = owned - {*strategy.takes, *strategy.needs}
    left_out |= set() if strategy.calls_model else set(_ONLY_FOR_MODELS)
    left_out |= {"for_each"} if _objects_to(strategy, "items") else set()
    # `for_each` must be written, if only as null: a weak model that may leave it out always does.
    required = [*_FIRST, *({"for_each"} - left_out), *strategy.needs, *_LAST]
    declared = _declared(Step.__name__)
    taught = [name for name, schema in declared.items() if name not in left_out and _is_taught(name, schema, manual)]
    source = {"$ref": "#/$defs/source"}
    known = dict.fromkeys(_SOURCES, source) | {
        "tool": {"$ref": "#/$defs/tool"},
        "tools": listing({"$ref": "#/$defs/tool"}),
        "code": choice(*rules.toolbox.code),
    }
    if not _objects_to(strategy, None):
        known["for_each"] = nullable(source)
    return {name: known.get(name, declared[name]) for name in dict.fromkeys([*required, *taught])}, required


def with_steps(
    properties: dict[str, Schema], required: list[str], rules: Rules, manual: str, steps: Sequence[str]
) -> Schema:
    """An answer whose `steps` are a plan's. `steps` names those that exist already."""
    forms: list[Schema] = []
    names: list[list[str]] = []
    for strategy in rules.usable_strategies:
        form = _closed(*_form(strategy, rules, manual))
        if form not in forms:
            forms.append(form)
            names.append([])
        names[forms.index(form)].append(strategy.name)
    for form, alike in zip(forms, names, strict=True):
        form["properties"]["strategy"] = choice(*alike)
    sources = [*rules.inputs, *rules.outer, *steps]
    definitions = {
        "source": {"anyOf": [*([choice(*sources)] if sources else []), record({"from": text()})]},
        "tool": choice(*rules.usable_tools),
        "field": _field(manual),
    }
    properties = properties | {"steps": listing({"anyOf": forms})}
    return {"type": "object", "properties": properties, "required": required, "$defs": definitions}


def with_plain_sources(step: object) -> object:
    """`{"from": ID}` names a step of the same answer, which no list of choices can hold."""
    if not isinstance(step, dict):
        return step
    return step | {name: step[name].get("from") for name in _SOURCES if isinstance(step.get(name), dict)}
