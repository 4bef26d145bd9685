"""The rows that people have judged, for a step to learn from."""

from dataclasses import dataclass
from datetime import datetime

from ..spec.jsons import Row
from . import corrections
from .database import Connection, change, many, one, text_set
from .records import Correction, OpenItem, RunRecord


@dataclass(frozen=True)
class JudgedRow:
    identity: str
    at: datetime
    corrections: tuple[Correction, ...]


async def newest(conn: Connection, run_id: int, step: str, limit: int) -> list[JudgedRow]:
    sql = """SELECT identity, max(made_at) AS at, json_agg(c ORDER BY field) AS made FROM corrections c
        WHERE run_id = %s AND step = %s AND NOT stranded GROUP BY identity ORDER BY at DESC, identity LIMIT %s"""
    rows = await many(conn, sql, run_id, step, limit)
    return [JudgedRow(row["identity"], row["at"], tuple(map(corrections.record, row["made"]))) for row in rows]


async def as_items(
    conn: Connection, run_id: int, step: str, origin: str, source: str | None, identities: list[str]
) -> list[OpenItem]:
    """Also those that are gone from the input, unless the step follows another, whose results went with them."""
    rows: list[Row] = await many(
        conn,
        """SELECT DISTINCT ON (identity) %(step)s::text AS step, o.position, o.key, 0 AS round, identity,
            value AS input, blob, s.output AS source_output, i.reading
        FROM (SELECT position, key, coalesce(identity, key) AS identity, value, blob, 2147483647 AS until
              FROM input_rows(%(run)s, %(origin)s)
              UNION ALL SELECT position, key, coalesce(identity, key), value, blob, until FROM row_history
              WHERE run_id = %(run)s AND name = %(origin)s AND gone_at IS NOT NULL AND value IS NOT NULL) o
        LEFT JOIN LATERAL (SELECT reading FROM items
            WHERE (run_id, step, position) = (%(run)s, %(step)s, o.position) LIMIT 1) i ON true
        LEFT JOIN LATERAL (SELECT output FROM items
            WHERE (run_id, step, position) = (%(run)s, %(source)s, o.position) LIMIT 1) s ON true
        WHERE %(identities)s ? identity AND (%(source)s::text IS NULL OR s.output IS NOT NULL)
        ORDER BY identity, until DESC""",
        run=run_id, step=step, origin=origin, source=source, identities=text_set(identities),
    )  # fmt: skip
    return [OpenItem(**row) for row in rows]


async def has_unfiled_work(conn: Connection, run: RunRecord, item: OpenItem) -> bool:
    """Whether something was bought for the item, in an earlier round or by a parent, that gave no cells yet."""
    of_item = "WHERE run_id = ANY(%(line)s::bigint[]) AND step = %(step)s AND position = %(position)s"
    sql = f"""SELECT EXISTS (SELECT FROM batch_lines {of_item}) OR (
        SELECT max(id) FILTER (WHERE kind = 'model') > coalesce(max(id) FILTER (WHERE purpose = 'cells'), 0)
        FROM calls {of_item} AND NOT reused AND round >= %(redone_in)s) IS TRUE AS found"""
    line = [*run.ancestors, run.id]
    return (await one(conn, sql, line=line, step=item.step, position=item.position, redone_in=item.redone_in))["found"]


async def noted_under(conn: Connection, run: RunRecord, step: str, hashes: list[str]) -> list[int]:
    """The positions of the items whose journals have one of these entries."""
    sql = """SELECT DISTINCT position FROM (SELECT run_id, step, position FROM calls
        WHERE lineage = %s AND hash = ANY(%s::uuid[]) GROUP BY 1, 2, 3, hash) noted WHERE (run_id, step) = (%s, %s)"""
    return sorted(row["position"] for row in await many(conn, sql, run.lineage, hashes, run.id, step))


async def forget_as_examples(conn: Connection, run_id: int, steps: list[str], identities: list[str]) -> None:
    sql = """DELETE FROM calls WHERE run_id = %s AND step = ANY(%s::text[]) AND purpose IN ('examples', 'taken')
        AND jsonb_path_query_array(reply::jsonb, '$.value[*].row') ?| %s::text[]"""
    await change(conn, sql, run_id, steps, identities)
