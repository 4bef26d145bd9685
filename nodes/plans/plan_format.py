"""The plan format as a model learns it, for the planner, the replanner and supervisors."""

from collections.abc import Collection
from typing import Any

from ...core.spec.errors import Failure, Invalid
from ...core.spec.hidden_columns import HiddenColumns
from ...core.spec.job import PAYMENT_OPTIONS, Plan, Step, parse
from ...core.spec.jsons import Row, clip, show
from ...core.spec.secret_headers import restore_secrets
from ...core.spec.shapes import Lenient, columns_of, text
from ...core.spec.validation import Rules
from .step_schema import with_plain_sources, with_steps

_DATA = """A plan is a list of steps. Each has an `id`, an `action` in words, a `strategy`, an `expected_output` and \
`success_criteria`. Whoever does a step sees only its action and its data, so make each action complete.

Data
- With `for_each`, a step runs once for each item of a source, and sees only that item. A source is an input's name, \
{"from": ID} for an earlier for_each step, or {"from": "steps.ID.field"} for a list. Over a model's step it sees that \
step's document and result; over a tool's, only the result. `show: ["item.text"]` picks what it sees. With \
`for_each: null`, a step runs once and sees the outputs of its `depends_on`, cut to samples if long, but no input. \
`context: "full"` shows them whole.
- `fields` is the output's shape: [{name, type: string|integer|number|boolean|date|list, description, choices?, \
evidence?}]. A list holds strings, or objects if it has `fields`. What is not found is null. Without `fields` the \
output is {text}, or what its tool returns.
- `action`, `args` and `choices` may hold Jinja: {{ key }}, {{ item.field }}, {{ input.field }} (the input item behind \
it) and, of a step without for_each, {{ steps.ID.field }} or {{ steps.ID.rows | table }}. To put a for_each step's \
results into a text, `query` them first. Naming a step makes it a dependency."""
_CHOOSING = "Strategies, cheapest first; take the first that fits"

_OPTIONS = """Options: `where` and `checks` (bare Jinja tests, on `item` and on `output`), `judge: true` (a second \
model checks each result), `batch: 20` (short items share a call), `on_failure: "continue"`, `reflect_after: true` \
(then review the plan), `confirm: true` (ask a person first).

Give `evidence: true` to each field that the document states, never to a summary or opinion. A value without a true \
quote is then null, with `cells.FIELD.state` "unproven"; SQL has cells(step, key, field, state, quote, page). Where a \
report sums such a column, say how many were unproven. Save a table for people as .xlsx with `review: true`. \
`ID.FIELD` is a step's list as a table. If documents print a list's total, make that a field, and give the list \
`adds_up: {COLUMN: FIELD}`.

Every count, sum or ranking must come from `query`, and reach a report by Jinja, never through a model. Keys that are \
positions sort as text. To count themes: find them with reduce, label each item with \
`choices: "{{ steps.ID.themes + ['other'] }}"`, then query. write_file makes Word from Markdown if the name ends in \
.docx, with a chart as ![](NAME)."""

# Left out of the manual, which must leave room in a small window: rare arguments, and hints that the above gives.
_UNTAUGHT = {"replaces", "restore", "quotes", "offset", "length", "variables", "title"}
_UNHINTED = {"source", "review", "content"}

ANSWER_WITH_STEPS = '\n\nAnswer in JSON: {"steps": [...]}. Leave out options that you do not need.'


def plan_shape(rules: Rules, room: int) -> Lenient:
    properties = {"steps": {}, "result": text(), "impossible": text()}
    answer = {"type": "object", "properties": properties, "required": ["steps"]}
    return Lenient(with_steps(answer, rules, manual(rules), room))


def manual(rules: Rules) -> str:
    lines = ["Tools (? marks an optional argument)"]
    for name in [name for name in rules.usable_tools if name != "delete_file"]:
        tool = rules.toolbox.tools[name]
        required = tool.parameters.get("required", [])
        described = [
            f"{arg}{'' if arg in required else '?'}"
            + (f": {hint}" if (tool.needs_grant or arg not in _UNHINTED) and (hint := _hint(schema)) else "")
            for arg, schema in tool.parameters.get("properties", {}).items()
            if arg in required or arg not in _UNTAUGHT or tool.needs_grant
        ]
        lines.append(f"- {name}({clip('; '.join(described), 400)}): {clip(tool.description, 400)}")
    for code in rules.toolbox.code.values():
        lines.append(f"- code {code.name}({clip('; '.join(code.parameters), 400)}): {clip(code.description, 300)}")
    strategies = "\n".join([_CHOOSING, *(f"- {each.name}: {each.manual}" for each in rules.usable_strategies)])
    return "\n\n".join([_DATA, strategies, _OPTIONS, "\n".join(lines)])


def _hint(schema: object) -> str:
    if not isinstance(schema, dict):
        return ""
    return "|".join(map(str, schema.get("enum", []))) or schema.get("description", "")


def describe_sources(rules: Rules, chars: int, hidden: HiddenColumns | None = None) -> str:
    """The profile of the inputs: counts, columns and a few samples, never all of them."""
    share = chars // max(len(rules.inputs), 1)
    kept = hidden.by_input if hidden else {}
    lines = [clip(_describe_input(name, each, kept.get(name, set())), share) for name, each in rules.inputs.items()]
    for name, step in rules.outer.items():
        kind = "for each item" if step.has_items else "once"
        lines.append(
            f"Earlier step `{name}`, done {kind}, with the fields {', '.join(columns_of(step) or ['of its tool'])}."
        )
    return "\n".join(lines) or "There are no inputs."


def _describe_input(name: str, profile: Row, hidden: set[str]) -> str:
    if profile["kind"] == "files":
        head = f"Input `{name}`: {profile['count']} documents, each {{name, text}}. The samples leave out the text."
    else:
        shown = profile["values"] | dict.fromkeys(sorted(hidden), "kept from models; only tools may read it")
        columns = "".join(f"\n  {column}: {values}" for column, values in shown.items())
        head = f"Input `{name}`: {profile['count']} {profile['kind']}" + (
            f" with the columns{columns}" if columns else "."
        )
    return head + "".join(f"\n  Sample: {sample}" for sample in profile["samples"] if not hidden)


def _without_blanks(value: object) -> Any:
    if isinstance(value, dict):
        kept = {name: part for name, part in value.items() if part not in (None, "", [], {})}
        return {name: _without_blanks(part) if name == "fields" else part for name, part in kept.items()}
    return [_without_blanks(part) for part in value] if isinstance(value, list) else value


def invalid(reason: object) -> Failure:
    return Failure("parse", "invalid_plan", str(reason))


def read_steps(answer: Row, shown: Plan | None = None) -> list[Step]:
    """A model may not choose the model or the tier that a step is paid with. What `shown` hid is put back."""
    listed = answer.get("steps") or []
    if not isinstance(listed, list):
        raise invalid("`steps` must be a list.")
    found = []
    for written in _without_blanks([with_plain_sources(step) for step in listed]):
        try:
            step = parse(Step, written).model_copy(update=dict.fromkeys(PAYMENT_OPTIONS))
            if shown and step.args:
                restored = restore_secrets({"id": step.id, "args": step.args}, shown.written())
                step = step.model_copy(update={"args": restored["args"]})
            found.append(step)
        except Invalid as error:
            raise invalid(f"The step {clip(show(written), 40)} is invalid: {error}") from None
    return found


def refuse_exposure(steps: list[Step], hidden: HiddenColumns, allowed: Collection[str] = ()) -> None:
    for step, columns in hidden.exposed_in(steps):
        if exposed := sorted(columns - set(allowed)):
            raise invalid(
                f"The step '{step.id}' would show a model the column '{exposed[0]}', which this job keeps from "
                "models. Leave that column out of the step and of the results that it reads."
            )


def checked(steps: list[Step], result: object, rules: Rules) -> Plan:
    try:
        plan = parse(Plan, {"steps": steps, "result": result or None})
    except Invalid as error:
        raise invalid(error) from None
    if problem := rules.first_problem(plan):  # the others often follow from it, and a weak model drowns in a list
        raise invalid(f"The plan is invalid: {problem}.")
    return plan


def heed_impossible(answer: Row) -> None:
    if why := answer.get("impossible"):
        raise Failure("goal", "impossible", f"The goal cannot be reached: {clip(show(why), 1000)}", final=True)


def read_plan(answer: Row, rules: Rules) -> Plan:
    if not answer.get("steps"):
        heed_impossible(answer)
    return checked(read_steps(answer), answer.get("result"), rules)
