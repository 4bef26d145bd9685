"""The commonest goal, a table with a row for each item: the model names the columns, and code writes the plan."""

import re
from collections.abc import Mapping

from ...core.spec.job import Plan
from ...core.spec.jsons import Row
from ...core.spec.shapes import Schema, choice, listing, record, text
from ...core.spec.validation import Rules
from . import plan_format

SHORT_ROW = 300  # characters, of rows that share a call
ROWS_A_CALL = 10

COLUMNS = """`columns`: one for each thing that the goal asks about an item, and no others; the item's name is added \
for you. `name` is short, in the words that the documents would use. `type` is `list` where an item can have several. \
`description` tells someone who sees one item, and not the goal, what to put there. `kind` is `stated` if a passage \
can be quoted for the value, and `judged` for a summary, a label or an opinion."""
EXAMPLE = """For the goal "List each report's due date, authors and funder, and how clear it is", the answer is:
{"columns": [{"name": "due date", "description": "The date on which the report is due", "type": "date", "kind": \
"stated"}, {"name": "authors", "description": "The names of the report's authors", "type": "list", "kind": "stated"}, \
{"name": "funder", "description": "Who paid for the report", "type": "string", "kind": "stated"}, {"name": "clarity", \
"description": "How clear the report is", "type": "string", "kind": "judged"}]}"""
CHOICES = " `choices`: all the allowed values, if the goal gives them; else empty."

_TYPES = ("string", "list", "date", "number", "integer", "boolean")


def table_properties(inputs: Mapping[str, Row], *, in_full: bool) -> dict[str, Schema]:
    column = {"name": text(), "description": text(), "type": choice(*_TYPES), "kind": choice("stated", "judged")}
    columns = listing(record(column | ({"choices": listing(text())} if in_full else {})))
    source = {"input": choice(*inputs)} if len(inputs) > 1 else {}
    return source | {"columns": columns} | ({"format": choice("xlsx", "csv")} if in_full else {})


def table_plan(answer: Row, rules: Rules, *, shares_calls: bool) -> Plan:
    source = answer.get("input") or next(iter(rules.inputs))
    profile = rules.inputs[source]
    is_files = profile["kind"] == "files"
    fields = {field["name"]: field for field in (_field(column, is_files) for column in answer["columns"])}
    if not fields:
        raise plan_format.invalid("Give at least one column.")
    read = {
        "id": _free_id("extract", rules),
        "action": f"Fill in the fields for this {'document' if is_files else 'item'}.",
        "for_each": source,
        "fields": list(fields.values()),
        "on_failure": "continue",
    }
    if shares_calls and not is_files and all(len(sample) < SHORT_ROW for sample in profile["samples"]):
        read["batch"] = ROWS_A_CALL
    args = {"source": read["id"], "name": f"{source}.{answer.get('format', 'csv')}", "review": True}
    if not is_files and profile["columns"]:
        args["include"] = profile["columns"]
    save = {"id": _free_id("save", rules), "action": "Save the table.", "strategy": "tool", "tool": "write_table"}
    return plan_format.checked(plan_format.read_steps({"steps": [read, save | {"args": args}]}), None, rules)


def _field(column: Row, is_files: bool) -> Row:
    name = re.sub(r"\W+", "_", column["name"].casefold()).strip("_")
    field = {"name": name, "type": column["type"], "description": column["description"]}
    if column["type"] in ("string", "list"):
        field["choices"] = column.get("choices")
    return field | ({"evidence": True} if is_files and column["kind"] == "stated" else {})


def _free_id(wanted: str, rules: Rules) -> str:
    taken = {name.lower() for name in rules.inputs}
    while wanted in taken:
        wanted += "_step"
    return wanted
