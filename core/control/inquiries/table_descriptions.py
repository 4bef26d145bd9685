"""A thread's tables as the model that writes SQL is told of them."""

from ...compute.sql_tables import example_row
from ...spec.jsons import clip
from ...spec.links import linked_source
from ...spec.shapes import table_fields
from ...tables.profiles import Profile
from ...tables.sql_types import SqlType, quoted
from .thread_tables import ThreadTables

ROWS_SEEN = 2000  # of each table, for its types and values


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
        typed = f"{quoted(column)} {clip(kind.spelled({'NUMERIC': 'DOUBLE'}), 400)}"
        about = [field and field.description, f"such as {rows[0]['key']}" if column == "key" and rows else None]
        about.append(None if column == "key" else values.get(column))
        columns.append((typed, "; ".join(filter(None, about))))
    if step is None:
        return f"{quoted(name)}: an input of {tables.snapshot.run.profile[name]['count']:,} rows.", columns
    heading = f"{quoted(name)}: {len(await tables.entries(name)):,} rows from the step: {clip(step.spec.action, 300)}"
    origin = tables.snapshot.origin(step)
    if origin in tables.names:
        heading += f" Its `key` joins it to {quoted(origin or '')}."
    if step.spec.link:
        heading += f" Its `{step.spec.link}` is the `key` of the same thing in {quoted(linked_source(step.spec))}"
        heading += ", or NULL." if step.spec.against else ", or NULL for the first row of each group of duplicates."
    return heading, columns
