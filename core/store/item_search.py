"""Finding a step's items by their cells, and counting them."""

import json
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import LiteralString

from psycopg.rows import scalar_row
from psycopg.types.json import Jsonb

from ..spec.jsons import Row
from .database import Connection
from .word_search import in_claims, in_text, in_values, params_for

VALUES_COUNTED = 30
HAS_GAPS = """strpos(evidence::text, '"@gap":') > 0"""  # as in the index
# The first part is as in the index.
IS_UNREADABLE = """error->>'kind' = 'input' AND status = 'failed' AND error->>'code' IN ('ambiguous', 'corrupt',
    'empty', 'encrypted', 'no_such_sheet', 'no_text_layer', 'ocr_failed', 'too_large', 'unsupported')"""
_IS_UNREAD = f"(unread IS NOT NULL OR {IS_UNREADABLE})"
_PLANNING = "SET LOCAL enable_nestloop = off; SET LOCAL work_mem = '32MB'"
_ITEMS = "FROM items i WHERE run_id = %(run)s AND step = %(step)s"
_INPUTS = "FROM input_rows(%(run)s, %(origin)s)"
_PAST_ITEMS = "FROM items_at(%(run)s, %(step)s, %(revision)s) i WHERE true"
_PAST_INPUTS = "FROM input_rows_at(%(run)s, %(origin)s, %(revision)s)"


@dataclass(frozen=True)
class Column:
    name: str
    of_input: bool = False


@dataclass(frozen=True)
class Sought:
    status: str | None = None
    key: str | None = None
    states: tuple[str, ...] = ()  # of any cell, or of `column`
    column: Column | None = None
    value: str | None = None
    words: str | None = None
    unread: bool | None = None
    gaps: bool | None = None
    audit: int | None = None  # whose sample they are in
    sort: Column | None = None  # the name `key` without `of_input` is the item's key, unless the output has one
    descending: bool = False
    revision: int | None = None  # an earlier one


def _meanings(value: str) -> list[Jsonb]:
    """The text of a query string may stand for itself, or for a number or a truth value."""
    try:
        typed = json.loads(value.lower(), parse_constant=str)
    except (ValueError, RecursionError):
        typed = None
    return [Jsonb(each) for each in ([value, typed] if isinstance(typed, int | float) else [value])]


def _conditions(sought: Sought) -> tuple[LiteralString, Row]:
    column, words = sought.column, sought.words or ""
    found: list[LiteralString] = []
    if sought.status:
        found.append("status = %(status)s")
    if sought.key is not None:
        found.append("key = %(key)s")
    if sought.unread is not None:
        found.append(_IS_UNREAD if sought.unread else f"{_IS_UNREAD} IS NOT TRUE")
    if sought.gaps is not None:
        found.append(HAS_GAPS if sought.gaps else f"({HAS_GAPS}) IS NOT TRUE")
    if sought.audit is not None:
        found.append("""position IN (SELECT position FROM audit_rows JOIN audits a ON a.id = audit_id
            WHERE (a.id, a.run_id, a.step) = (%(audit)s, %(run)s, %(step)s))""")
    if sought.states and column:
        found.append("states->>%(column)s = ANY(%(states)s::text[])")
    elif sought.states:
        found.append("jsonb_path_query_array(states, '$.*') ?| %(states)s::text[]")
    if column and sought.value is not None:
        equals = "->%(column)s)::jsonb @> ANY(%(values)s::jsonb[])"  # a list contains each of its entries
        in_input = f"position IN (SELECT position {_INPUTS} WHERE (value{equals})"
        found.append(in_input if column.of_input else f"(output{equals}")
    if words:
        in_input = f"position IN (SELECT position {_INPUTS} WHERE {in_values('value::text')})"
        in_error = "status = 'failed' AND " + in_text("(error->>'message')")
        found.append(
            f"({in_text('key')} OR {in_values('output::text')} OR {in_input} OR {in_claims('evidence')} OR {in_error})"
        )
    params = {
        "status": sought.status,
        "key": sought.key,
        "audit": sought.audit,
        "states": list(sought.states),
        "column": column and column.name,
        "values": _meanings(sought.value or ""),
    } | params_for(words)
    return "".join(f" AND {condition}" for condition in found), params


async def positions(
    conn: Connection, run_id: int, step: str, origin: str | None, sought: Sought, after: int, limit: int
) -> list[int]:
    """`after` is a position, or with a sort the number of items to pass over."""
    rows = await _planned_anew(conn, *_statement(run_id, step, origin, sought, after, limit))
    return [row["position"] for row in rows]


async def all_positions(conn: Connection, run_id: int, step: str, origin: str | None, sought: Sought) -> Sequence[int]:
    """In four bytes each. They are pages of one search, so that no item moves from one page to another meanwhile."""
    found = array("i")
    async with conn.transaction(), conn.cursor("positions", row_factory=scalar_row) as cursor:
        await conn.execute(f"{_PLANNING}; SET LOCAL cursor_tuple_fraction = 1")
        await cursor.execute(*_statement(run_id, step, origin, sought, 0, None))
        while page := await cursor.fetchmany(20_000):
            found.extend(page)
    return found


async def input_positions(conn: Connection, run_id: int, origin: str, words: str, limit: int) -> list[int]:
    """Of the first rows of an input that have the words."""
    sql = f"""SELECT position {_INPUTS} WHERE {in_text("key")} OR {in_values("value::text")}
        ORDER BY position LIMIT %(limit)s"""
    params = params_for(words) | {"run": run_id, "origin": origin, "limit": limit}
    return [row["position"] for row in await _planned_anew(conn, sql, params)]


async def counted_positions(
    conn: Connection, run_id: int, step: str, origin: str | None, sought: Sought, after: int, limit: int
) -> tuple[list[int], int]:
    """Also the number of all that are found, from the same search."""
    rows = await _planned_anew(conn, *_statement(run_id, step, origin, sought, after, limit, counted=True))
    if after and not rows:
        return [], (await counted_positions(conn, run_id, step, origin, sought, 0, 1))[1]
    return [row["position"] for row in rows], rows[0]["total"] if rows else 0


def _statement(
    run_id: int, step: str, origin: str | None, sought: Sought, after: int, limit: int | None, counted: bool = False
) -> tuple[LiteralString, Row]:
    conditions, params = _conditions(sought)
    total = "count(*) OVER ()" if counted else "NULL"
    if sought.sort is None:
        sql = f"""SELECT * FROM (SELECT position, {total} AS total {_ITEMS}{conditions}) i
            WHERE position > %(after)s ORDER BY position LIMIT %(limit)s"""
    else:
        if sought.sort.of_input:
            rows = f"""(SELECT position {_ITEMS}{conditions}) i
                LEFT JOIN (SELECT position, value->%(sort)s AS cell {_INPUTS}) o USING (position)"""
        elif sought.sort.name == "key":
            own_key = "to_json(CASE WHEN key = position::text THEN lpad(key, 10, '0') ELSE key END)"
            rows = f"(SELECT position, coalesce(output->'key', {own_key}) AS cell {_ITEMS}{conditions}) i"
        else:
            rows = f"(SELECT position, output->%(sort)s AS cell {_ITEMS}{conditions}) i"
        order = "DESC NULLS LAST" if sought.descending else "NULLS LAST"
        sql = f"""SELECT position, {total} AS total FROM {rows} ORDER BY nullif(cell::jsonb, 'null') {order}, position
            LIMIT %(limit)s OFFSET %(after)s"""
    if sought.revision is not None:
        sql = sql.replace(_ITEMS, _PAST_ITEMS).replace(_INPUTS, _PAST_INPUTS)
    params |= {"run": run_id, "step": step, "origin": origin, "sort": sought.sort and sought.sort.name}
    return sql, params | {"after": after, "limit": limit, "revision": sought.revision}


async def _planned_anew(conn: Connection, sql: LiteralString, params: Row) -> list[Row]:
    """Statistics may not know the run yet, and a loop over its 100,000 rows for each of them would never end."""
    async with conn.transaction():
        await conn.execute(_PLANNING)
        return await (await conn.execute(sql, params, prepare=False)).fetchall()


async def facet(
    conn: Connection, run_id: int, step: str, origin: str | None, column: Column
) -> tuple[dict[str, int], list[Row]]:
    """A column's cells by state, and the most frequent of its values that are short enough to choose from."""
    cells = f"SELECT states->>%(column)s AS state, (output->%(column)s)::text AS whole {_ITEMS}"
    if column.of_input:
        cells = f"""SELECT NULL::text AS state, (value->%(column)s)::text AS whole {_INPUTS}
            JOIN (SELECT position {_ITEMS}) i USING (position)"""
    sql = f"""WITH alike AS (
            SELECT state, CASE WHEN length(whole) <= 500 THEN whole END AS whole, count(*) AS n
            FROM ({cells} OFFSET 0) cells GROUP BY 1, 2),
        by_state AS (SELECT state, sum(n) AS n FROM alike WHERE state IS NOT NULL GROUP BY 1),
        by_value AS (
            SELECT value, sum(n) AS count FROM (
                SELECT whole::jsonb AS value, n FROM (
                    SELECT whole, sum(n) AS n FROM alike WHERE whole <> 'null' AND left(whole, 1) NOT IN ('[', '{{')
                    GROUP BY 1 ORDER BY 2 DESC, whole COLLATE "C" LIMIT %(most)s) plain
                UNION ALL SELECT jsonb_array_elements(whole::jsonb), n FROM alike WHERE whole LIKE '[%%') entries
            WHERE jsonb_typeof(value) NOT IN ('null', 'object', 'array') GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT %(most)s)
        SELECT (SELECT json_object_agg(state, n) FROM by_state) AS states,
            (SELECT json_agg(by_value ORDER BY count DESC, value) FROM by_value) AS counted"""
    params = {"run": run_id, "step": step, "origin": origin, "column": column.name, "most": VALUES_COUNTED}
    (row,) = await _planned_anew(conn, sql, params)
    return row["states"] or {}, row["counted"] or []
