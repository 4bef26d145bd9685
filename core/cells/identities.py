"""What makes a cell the same cell in a fork or after a replan. These hashes are stored, so they must never change."""

from typing import Any

from ..spec import references
from ..spec.expressions import as_template, bare, evaluate, names_in, value_at
from ..spec.job import OutputField, Step
from ..spec.jsons import Row, digest
from ..store.records import OpenItem


def field_identity(step: Step, field: OutputField) -> str:
    return digest(field.as_first_named | {"evidence": step.wants_quote(field)})[:16]


def row_identity(
    step: Step, item: OpenItem, around: list[Any], shared: Row, variant: str | None, *, follows: bool
) -> str:
    """The step's wording and what the item is shown. `around` is the model and what else is in the prompt.

    A file counts by its bytes, so that no better reader makes a reviewed table be paid for again. Its `variant`
    tells what of it was read, so that a cell is asked for again once OCR has filled a gap.
    """
    origin = item.input if item.blob is None else item.input | {"text": item.blob + (variant or "")}
    scope = shared | {"key": item.key, "input": origin, "item": item.source_output if follows else origin}
    templates = references.wording_templates(step)
    if not step.show:
        shown = [scope["item"], origin if follows and step.quotes else None, item.label or False]
    elif item.blob is None:
        shown = [evaluate(bare(expression), scope) for expression in step.show]
    else:
        shown, templates = [], [*templates, *map(as_template, step.show)]
    read = {".".join(path): value_at(scope, path) for template in templates for path in names_in(template)}
    return digest("cells", step.action, step.expected_output, step.success_criteria, step.show, around, shown, read)


def inherited_identity(step: Step, item: OpenItem, around: list[Any], shared: Row, inherited: list[Any]) -> str:
    """In place of `row_identity`, for a step that is shown more than its source's result."""
    origin = item.input if item.blob is None else item.input | {"text": item.blob}
    scope = shared | {"key": item.key, "input": origin, "item": item.source_output}
    paths = [path for template in references.wording_templates(step) for path in names_in(template)]
    read = {".".join(path): value_at(scope, path) for path in paths}
    return digest("inherited cells", step.action, step.expected_output, step.success_criteria, around, inherited, read)
