"""Two tables side by side, in the database, so that neither is held in memory."""

from dataclasses import dataclass
from typing import LiteralString

from ..spec.jsons import Row
from .database import Connection, one_record, plan_freely


@dataclass(frozen=True)
class Side:
    run_id: int
    step: str
    origin: str | None
    revision: int | None  # an earlier one


@dataclass(frozen=True)
class Paired:
    paired: int  # rows with a result on both sides
    only_before: int
    only_after: int
    changed: int  # cells
    changes: list[Row]


def _results(name: LiteralString, side: Side) -> LiteralString:
    at = f"%({name}_run_id)s, %({name}_step)s, %({name}_revision)s"
    items, rows = f"items_at({at})", f"input_rows_at({at.replace('_step', '_origin')})"
    if side.revision is None:
        items = f"(SELECT * FROM items WHERE run_id = %({name}_run_id)s AND step = %({name}_step)s)"
        rows = f"input_rows(%({name}_run_id)s, %({name}_origin)s)"
    return f"""SELECT coalesce(r.identity, r.key, '') AS identity, position, i.key, output, states
        FROM {items} i LEFT JOIN {rows} r USING (position) WHERE status = 'succeeded'"""


async def compare(conn: Connection, before: Side, after: Side, fields: list[str], limit: int) -> Paired:
    named = {
        f"{name}_{key}": part for name, side in (("was", before), ("now", after)) for key, part in vars(side).items()
    }
    sql = f"""WITH pairs AS MATERIALIZED (
            SELECT now.position, now.key, was.position AS old_position, was.output AS before, now.output AS after,
                was.states AS states_before, now.states AS states_after
            FROM ({_results("was", before)}) was FULL JOIN ({_results("now", after)}) now USING (identity)
        ), changed AS MATERIALIZED (
            SELECT position, n, key, field, before->field AS before, after->field AS after,
                states_before->>field AS state_before, states_after->>field AS state_after
            FROM pairs, unnest(%(fields)s::text[]) WITH ORDINALITY f (field, n)
            WHERE position IS NOT NULL AND old_position IS NOT NULL AND before::text <> after::text
              AND coalesce((before->field)::jsonb, 'null') <> coalesce((after->field)::jsonb, 'null'))
        SELECT count(*) FILTER (WHERE position IS NOT NULL AND old_position IS NOT NULL) AS paired,
            count(*) FILTER (WHERE position IS NULL) AS only_before,
            count(*) FILTER (WHERE old_position IS NULL) AS only_after, (SELECT count(*) FROM changed) AS changed,
            (SELECT coalesce(json_agg(c), '[]') FROM (SELECT key, field, before, after, state_before, state_after
                FROM changed ORDER BY position, n LIMIT %(limit)s) c) AS changes
        FROM pairs"""
    async with conn.transaction():
        await plan_freely(conn)
        return await one_record(conn, Paired, sql, **named, fields=fields, limit=limit)
