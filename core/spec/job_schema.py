"""The job format as JSON Schema, for editors and assistants."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from .job import Job, listed
from .jsons import Row

_MEANINGS = {
    "Job": {
        "thread_id": "The name that the job is known by, for life.",
        "goal": "What is wanted, in words.",
        "deliverable": "What the result is to be. Without a plan, a model derives it from the goal.",
        "success_criteria": "What the final check holds the result to.",
        "constraints": "Rules that go into every prompt.",
        "inputs": "Lists of items, by name.",
        "plan": "The steps. Without it, a model writes them.",
        "tools": "What the job may do to the outside world, by tool.",
        "budget": "Limits that the run stops short of.",
        "concurrency": "How many items and model calls may be in flight.",
        "model": "By default the one in the settings.",
        "tier": "`batch` and `flex` are slower, at about half the price.",
        "approve_plan": "Ask a person about the plan and about each replan.",
        "pilot": "Do so many items first, forecast the rest, and ask a person.",
        "approval_timeout_seconds": "When an unanswered approval expires.",
        "requires": "Reading calls whose checks must hold.",
        "webhook_url": "Where signed events of the run are sent.",
        "memory": "Whether the run reads and writes long-term memory.",
        "metadata": "Anything of your own.",
    },
    "Input": {
        "items": "JSON values. The key of each is its `id`, else its position.",
        "files": "Documents, each an item with `name` and `text`: paths, folders or globs, or upload ids over HTTP.",
        "rows": "One table file, whose rows are the items.",
        "sql": "A query on the `connection`.",
        "thread": "Take the rows that the input of this name has in that thread.",
        "connection": "A database, bucket or folder from the settings.",
        "key": "The column that keys the items or rows.",
    },
    "Plan": {"result": "The step whose output is the run's result."},
    "Step": {
        "id": "Its name, also as a table in SQL.",
        "action": "The complete instruction. It may hold {{ templates }}.",
        "strategy": "How one item is done.",
        "depends_on": "Steps that must come first, besides those that it names elsewhere.",
        "for_each": "An input, a step or a list, for each item of which it runs.",
        "over": "What a `reduce` step folds.",
        "by": "An expression that sorts the items of `over` into groups.",
        "where": "An expression. Items for which it is false are skipped.",
        "show": "Expressions that say what the model sees of an item.",
        "tool": "What a `tool` step calls.",
        "code": "The graph or function that a `code` step runs.",
        "args": "The arguments of the tool, or the input of the code. They may hold templates.",
        "runtime_context": "What the graph gets as `runtime.context`.",
        "configurable": 'What the graph gets as `config["configurable"]`.',
        "tools": "The tools that an agent or code may use.",
        "fields": "The columns of its output.",
        "schema": "The shape of its output as JSON Schema, in place of `fields`.",
        "checks": "Expressions that `output` must satisfy.",
        "judge": "Have a second model call assess each result.",
        "evidence": "Each value needs a quote from the document.",
        "context": "What the model sees of the steps that it depends on.",
        "confirm": "Ask a person before it starts.",
        "batch": "So many short items share one model call.",
        "escalate": "A stronger model, for failed items, unproven cells and the most doubtful rows.",
        "learn": "Show a row that is asked for anew a few like rows that people have judged.",
        "max_turns": "The most model calls that an agent may make for one item.",
        "on_failure": "What happens when an item's attempts are spent.",
    },
    "OutputField": {
        "description": "What the model is to put here.",
        "choices": "The allowed values, or one {{ expression }} that gives them.",
        "required": "Null is not accepted.",
        "fields": "For a list: the columns of its entries.",
        "evidence": "Outranks the step's `evidence`.",
    },
    "Grant": {
        "approval": "`always` asks a person, `never` asks only if a model chose the action, `unattended` does not ask.",
        "reads": "For a LangChain tool of your own graph: it changes nothing.",
        "idempotent": "Sending the action again is safe.",
        "verify": "A reading call whose checks hold if the action happened.",
        "credential": "The name of a secret in the settings.",
        "allow": "The only hosts, mail addresses or tables that it may reach.",
        "rpm": "Calls a minute.",
    },
}


class _AsWritten(GenerateJsonSchema):
    """With the short forms that a job's readers accept, or an editor would mark them as mistakes."""

    def function_before_schema(self, schema: Any) -> Row:
        whole = super().function_before_schema(schema)
        return {"anyOf": [{"type": "string" if schema["function"]["function"] is listed else "null"}, whole]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def job_schema(strategies: Iterable[str]) -> Row:
    schema = Job.model_json_schema(schema_generator=_AsWritten)
    parts = schema["$defs"] | {"Job": schema}
    for part, meanings in _MEANINGS.items():
        for name, meaning in meanings.items():
            parts[part]["properties"][name].setdefault("description", meaning)
    parts["Step"]["properties"]["strategy"]["enum"] = list(strategies)
    schema["properties"]["was_revision"] = {"type": "integer", "description": "What `perdure job` printed it from."}
    return {"$schema": _AsWritten.schema_dialect} | schema
