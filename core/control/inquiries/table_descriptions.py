"""A thread's tables as the model that writes SQL is told of them."""

from collections import defaultdict

from ...compute.sql_tables import example_row
from ...runs.snapshot import Snapshot
from ...spec import references
from ...spec.jsons import clip
from ...spec.shapes import table_fields
from ...spec.strategies import Strategies
from ...tables.profiles import Profile
from ...tables.sql_types import SqlType, quoted
from .thread_tables import ThreadTables

ROWS_SEEN = 2000  # of each table, for its types and values


def columns_for_models(snapshot: Snapshot, strategies: Strategies) -> dict[str, set[str]]:
    """For each input of which the job's models see only what `show` picks, those columns."""
    picked: dict[str, set[str]] = defaultdict(set)
    seen_whole: set[str] = set()
    for step in snapshot.top:
        spec, strategy = step.spec, strategies.get(step.spec.strategy)
        if not (spec.judge or strategy is None or strategy.calls_model):
            continue
        origin = snapshot.origin(step) or ""
        sources = references.source_expressions(spec)
        shown = [references.columns_shown(spec, root) for root in ("item", "input")]
        for name in sources:
            if shown[0] is None or shown[1] is None:
                seen_whole.add(name)
            else:
                picked[name] |= shown[0] | shown[1]
        if snapshot.source(step) and shown[1]:
            picked[origin] |= shown[1]
    return {name: columns for name, columns in picked.items() if name not in seen_whole}


async def describe_tables(tables: ThreadTables, chars: int) -> str:
    """Where they are too long, the columns' values and descriptions are shortened. No column is left out."""
    found = [await _table(tables, name) for name in tables.names]
    text = ""
    for detail in (400, 120, 0):
        lines = []
        for heading, columns in found:
            lines += ["", heading]
            lines += [f"- {column}: {about[:detail]}".removesuffix(": ") for column, about in columns]
        text = "\n".join(lines).strip()
        if len(text) <= chars:
            break
    return text


async def _table(tables: ThreadTables, name: str) -> tuple[str, list[tuple[str, str]]]:
    """Its heading, and each column with what there is to say about it."""
    rows, types = [], SqlType()
    async for row in tables.rows(name):
        rows.append(row)
        types.see(row)
        if len(rows) == ROWS_SEEN:
            break
    profile = Profile("rows")
    profile.see(rows)
    values = profile.summary()["values"]
    step = tables.steps.get(name)
    fields = {field.name: field for field in table_fields(step.spec)} if step else {}
    for column, example in ({"key": ""} | example_row(list(fields.values()))).items():
        if not types.parts.setdefault(column, SqlType()).kinds:
            types.parts[column].see(example)
    columns = []
    for column in dict.fromkeys(["key", *fields, *types.parts]):
        field, kind = fields.get(column), types.parts[column]
        typed = f"{quoted(column)} {clip(str(kind), 400)}"
        about = [field and field.description, f"such as {rows[0]['key']}" if column == "key" and rows else None]
        about.append(None if column == "key" else values.get(column))
        columns.append((typed, "; ".join(filter(None, about))))
    if step is None:
        return f"{quoted(name)}: an input of {tables.snapshot.run.profile[name]['count']:,} rows.", columns
    heading = f"{quoted(name)}: {len(await tables.entries(name)):,} rows from the step: {clip(step.spec.action, 300)}"
    origin = tables.snapshot.origin(step)
    if origin in tables.names:
        heading += f" Its `key` joins it to {quoted(origin or '')}."
    return heading, columns
