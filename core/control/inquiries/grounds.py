"""What an answer rests on: the cells that it cites, and the rows that it could not rely on."""

import re
from collections import Counter
from collections.abc import Mapping

from ...compute.sql_tables import first_proof, table_row
from ...spec.cells import cell_names
from ...spec.inquiries import Caveat, CaveatKind, Cite
from ...spec.jsons import show
from ...spec.references import CELLS, tables_named
from ...store.records import StepRecord
from .thread_tables import ThreadTables

MOST_CITES = 100

_ALL_COLUMNS = re.compile(r"(?i)(?:select|distinct|,|\.)\s*\*|\bcolumns\s*\(|^\s*from\b(?!.*\bselect\b)")
_IN_WORDS: dict[CaveatKind, str] = {
    "unproven": "'{field}' is unproven in {share}, and counts as empty there.",
    "inferred": "'{field}' is inferred in {share}: only a model's reading ties it to its quote.",
    "empty": "'{field}' is empty in {share}.",
    "unread": "Part of the file was not read for {share}.",
    "failed": "The answer leaves out {share}, which failed.",
    "unfinished": "The answer leaves out {share}, which are not finished.",
}


def columns_used(tables: ThreadTables, sql: str) -> dict[str, list[str]]:
    """For each step that the query reads, the fields that it names."""
    read = tables_named(sql, tables.steps)
    if not read and tables_named(sql, [CELLS]):
        read = [name for name, step in tables.steps.items() if cell_names(step.spec)]
    used = {}
    for name in read:
        fields = cell_names(tables.steps[name].spec)
        used[name] = fields if _ALL_COLUMNS.search(sql) else tables_named(sql, fields)
    return used


async def cites_for(
    tables: ThreadTables, used: Mapping[str, list[str]], keys: Mapping[str, set[str]]
) -> tuple[list[Cite], int]:
    """The used cells of the rows with those keys, and how many more there are."""
    cites: list[Cite] = []
    more = 0
    for name, fields in used.items():
        async for entry in tables.each_entry(name):
            if show(table_row(name, entry)["key"]) not in keys.get(name, ()):
                continue
            for field in fields:
                cell = (entry.cells or {}).get(field)
                if cell is None:
                    continue
                if len(cites) == MOST_CITES:
                    more += 1
                    continue
                proof = first_proof(entry, field)
                place = {part: proof.get(part) for part in ("quote", "page", "file")}
                value = entry.value[field]
                cites.append(Cite(step=name, key=entry.key, field=field, value=value, state=cell["state"], **place))
    return cites, more


async def caveats_for(tables: ThreadTables, used: Mapping[str, list[str]]) -> list[Caveat]:
    """Counted over all of a step's rows: one without a value might have changed the answer."""
    caveats = []
    for name, fields in used.items():
        counts = Counter[tuple[str | None, str]]()
        failed, unfinished = _rows_not_done(tables, tables.steps[name])
        counts[None, "failed"], counts[None, "unfinished"] = failed, unfinished
        async for entry in tables.each_entry(name):
            cells = entry.cells or {}
            counts.update((field, cells[field]["state"]) for field in fields if field in cells)
            counts[None, "unread"] += bool(entry.unread)
            status = tables.started_over[name].get(entry.key)
            if status and all(field in cells for field in fields):  # the cells that it has are all that is needed
                counts[None, "unfinished" if status in ("pending", "running", "waiting") else "failed"] -= 1
        total = len(await tables.entries(name)) - len(tables.started_over[name]) + failed + unfinished
        for field in [*fields, None]:
            for kind, words in _IN_WORDS.items():
                if (rows := counts[field, kind]) > 0:
                    message = words.format(field=field, share=f"{rows:,} of the {total:,} rows of '{name}'")
                    caveats.append(Caveat(step=name, field=field, kind=kind, rows=rows, message=message))
    return caveats


def _rows_not_done(tables: ThreadTables, step: StepRecord) -> tuple[int, int]:
    """Those that failed and those that are yet to come, in the step or on their way to it."""
    snapshot = tables.snapshot
    chain = [step, *snapshot.upstream(step)]
    failed = sum(each.count("failed") for each in chain)
    if step.settled:
        return failed, 0
    listed = snapshot.run.profile.get(snapshot.origin(step) or "", {}).get("count", max(chain[-1].total, 1))
    dropped = sum(each.count("skipped", "rejected") for each in chain)
    return failed, max(listed - dropped - failed - step.count("succeeded"), 0)
