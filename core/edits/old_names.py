"""Refusing an edit that renames a step or a column, and leaves a later step reading it under its old name.

A plan's own check finds such names in templates and sources. It does not look into SQL, or into a tool's columns.
"""

import re
from collections.abc import Collection, Iterator

from ..cells.renames import renamed_columns
from ..runs.snapshot import Snapshot
from ..spec.errors import Invalid
from ..spec.job import Plan, Step
from ..spec.references import READS_LISTS, tables_named

_FUNCTION_OR_ALIAS = re.compile(r"\b\w+\(|\bas\s+\w+", re.IGNORECASE)  # either may be spelled like a column


def refuse_old_names(before: Snapshot, plan: Plan, inputs: Collection[str]) -> None:
    """A step whose `args` the edit changes is trusted, since its old words may now mean something else."""
    steps = {step.id: step for step in plan.steps}
    for old in before.top:
        reader = steps.get(old.id)
        if reader is None or reader.args != old.spec.args:
            continue
        for need in [need for need in before.needs(old) if need.id not in inputs]:
            for what in _lost_names(reader, need.spec, steps.get(need.id)):
                raise Invalid(f"The step '{reader.id}' still reads {what}. Change its `args` too.", "invalid_job")


def _lost_names(reader: Step, was: Step, now: Step | None) -> Iterator[str]:
    sql = str(reader.args.get("sql")) if reader.tool == "query" else ""
    if now is None:
        if re.search(rf'\b(?:from|join)\s+"?{re.escape(was.id)}\b', sql, re.IGNORECASE):
            yield f"the table '{was.id}', which is no longer a step"
        return
    words = _FUNCTION_OR_ALIAS.sub(" ", sql) if tables_named(sql, [was.id]) else ""
    for old_name, name in renamed_columns(was, now).items():
        if tables_named(words, [old_name]) or old_name in _columns_written(reader, was.id):
            yield f"the column '{old_name}' of '{was.id}', which is now '{name}'"


def _columns_written(writer: Step, table: str) -> list[object]:
    """Those of the table that a step which saves it names: a list as its `source`, or the axes of a chart."""
    source = str(writer.args.get("source"))
    if writer.tool not in READS_LISTS or source.partition(".")[0] != table:
        return []
    if source != table:
        return [source.partition(".")[2]]
    y = writer.args.get("y")
    return [writer.args.get("x"), *(y if isinstance(y, list) else [y])]
