"""Reading the cells that link rows, and the rows that they may link to."""

from dataclasses import dataclass

from ..spec.cells import CellState
from ..spec.jsons import Row
from .database import Connection, many, records, text_set


@dataclass(frozen=True, slots=True)
class StoredLink:
    position: int
    key: str
    value: str | None
    state: CellState
    grounds: Row | None  # its evidence, without the candidates


async def of_step(
    conn: Connection, run_id: int, step: str, field: str, targets: list[str] | None = None
) -> list[StoredLink]:
    """With `targets`, only those that hold one of these keys or whose model chose one."""
    sql = """SELECT position, key, output->>%(field)s AS value, states->>%(field)s AS state,
            CASE json_typeof(evidence->%(field)s) WHEN 'object' THEN (evidence->%(field)s)::jsonb - 'candidates' END
            AS grounds
        FROM items WHERE run_id = %(run)s AND step = %(step)s AND status = 'succeeded' AND states ? %(field)s
            AND (%(targets)s::text[] IS NULL OR output->>%(field)s = ANY(%(targets)s)
                 OR evidence->%(field)s->>'chosen' = ANY(%(targets)s))
        ORDER BY position"""
    return await records(conn, StoredLink, sql, run=run_id, step=step, field=field, targets=targets)


async def identities(conn: Connection, run_id: int, origin: str, keys: list[str]) -> dict[str, str]:
    """By key, for those that the input has."""
    sql = "SELECT key, coalesce(identity, key) AS identity FROM input_rows(%s, %s) WHERE %s ? key"
    return {row["key"]: row["identity"] for row in await many(conn, sql, run_id, origin, text_set(keys))}


async def keys(conn: Connection, run_id: int, origin: str, identities: list[str]) -> dict[str, str]:
    """By identity, likewise."""
    sql = """SELECT key, coalesce(identity, key) AS identity FROM input_rows(%s, %s)
        WHERE %s ? coalesce(identity, key)"""
    rows = await many(conn, sql, run_id, origin, text_set(identities))
    return {row["identity"]: row["key"] for row in rows}


async def positions(conn: Connection, run_id: int, origin: str, keys: list[str]) -> list[int]:
    """In the order of the keys."""
    sql = "SELECT key, position FROM input_rows(%s, %s) WHERE %s ? key"
    found = {row["key"]: row["position"] for row in await many(conn, sql, run_id, origin, text_set(keys))}
    return [found[key] for key in keys if key in found]


async def rows_at(conn: Connection, run_id: int, origin: str, positions: list[int]) -> list[Row]:
    sql = """SELECT key, value FROM input_rows(%(run)s, %(origin)s) WHERE position = ANY(%(positions)s::int[])
        ORDER BY array_position(%(positions)s::int[], position)"""
    return await many(conn, sql, run=run_id, origin=origin, positions=positions)
