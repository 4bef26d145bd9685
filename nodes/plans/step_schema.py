"""A step as a model may write it: for each strategy only its own options, with the real sources and tools as choices.

The options and their types come from `Step`, `OutputField` and each `Strategy`. One is offered if the strategy needs
it, if the planner's manual names it, or if it has a description of its own.
"""

import re
from collections.abc import Sequence
from functools import cache

from ...core.models.tokens import weigh
from ...core.spec.job import PAYMENT_OPTIONS, OutputField, Step
from ...core.spec.jsons import show
from ...core.spec.shapes import Schema, choice, listing, nullable, record, text
from ...core.spec.strategies import Strategy
from ...core.spec.validation import Rules

_FIRST = ("id", "strategy")
_LAST = ("action", "expected_output", "success_criteria")
_SOURCES = ("for_each", "over", "against")
_SOURCE = {"$ref": "#/$defs/source"}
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
    return "description" in schema or re.search(rf"`{option}[`:]", manual) is not None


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
    known = dict.fromkeys(_SOURCES, _SOURCE) | {
        "tool": {"$ref": "#/$defs/tool"},
        "tools": listing({"$ref": "#/$defs/tool"}),
        "code": choice(*rules.toolbox.code),
    }
    if not _objects_to(strategy, None):
        known["for_each"] = nullable(_SOURCE)
    return {name: known.get(name, declared[name]) for name in dict.fromkeys([*required, *taught])}, required


def _forms(strategies: Sequence[Strategy], rules: Rules, manual: str) -> list[Schema]:
    """Strategies with the same options share one."""
    alike: dict[str, list[str]] = {}
    forms: dict[str, Schema] = {}
    for strategy in strategies:
        form = _closed(*_form(strategy, rules, manual))
        forms[show(form)] = form
        alike.setdefault(show(form), []).append(strategy.name)
    for written, form in forms.items():
        form["properties"]["strategy"] = choice(*alike[written])
    return list(forms.values())


def _merged(forms: list[Schema]) -> Schema:
    properties = {name: schema for form in forms for name, schema in form["properties"].items()}
    strategies = [name for form in forms for name in form["properties"]["strategy"]["enum"]]
    properties |= {"strategy": choice(*strategies), "for_each": nullable(_SOURCE)}
    return _closed(properties, [*_FIRST, "for_each", *_LAST])


def _outline(merged: Schema) -> Schema:
    """What every step must have. The manual tells the rest."""
    properties = {name: merged["properties"][name] for name in merged["required"]}
    return record(properties) | {"additionalProperties": True}


def with_steps(answer: Schema, rules: Rules, manual: str, room: int, existing: Sequence[str] = ()) -> Schema:
    """Gives the answer's `steps` the strictest form that the window has room for. `existing` has the steps' ids."""
    sources = [*rules.inputs, *rules.outer, *existing]
    definitions = {
        "source": {"anyOf": [*([choice(*sources)] if sources else []), record({"from": text()})]},
        "tool": choice(*rules.usable_tools),
        "field": _field(manual),
    }

    def whole(step: Schema) -> Schema:
        used = {name: each for name, each in definitions.items() if f"#/$defs/{name}" in show(step)}
        return answer | {"properties": answer["properties"] | {"steps": listing(step)}, "$defs": used}

    forms = _forms(rules.usable_strategies, rules, manual)
    stricter = map(whole, ({"anyOf": forms}, _merged(forms)))
    return next((each for each in stricter if weigh(show(each)) <= room // 4), whole(_outline(_merged(forms))))


def with_plain_sources(step: object) -> object:
    """`{"from": ID}` names a step of the same answer, which no list of choices can hold."""
    if not isinstance(step, dict):
        return step
    return step | {name: step[name].get("from") for name in _SOURCES if isinstance(step.get(name), dict)}
