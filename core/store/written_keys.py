"""The keys that a lineage has written to a user's table. One is noted before it is written, so none is missed."""

from dataclasses import dataclass

from ..spec.jsons import Row
from .database import Connection, change, many


@dataclass(frozen=True)
class Target:
    lineage: str
    hash: str  # of the connection and the table


async def add(conn: Connection, target: Target, step: str, added_by: str, keys: list[str]) -> None:
    sql = """INSERT INTO written_keys SELECT %s, %s, md5(key)::uuid, %s, %s, key FROM unnest(%s::text[]) key
        ON CONFLICT DO NOTHING"""
    await change(conn, sql, target.lineage, target.hash, added_by, step, keys)


async def take_back(conn: Connection, target: Target, added_by: str) -> None:
    sql = "DELETE FROM written_keys WHERE (lineage, target, added_by) = (%s, %s, %s)"
    await change(conn, sql, target.lineage, target.hash, added_by)


async def remove(conn: Connection, target: Target, keys: list[str]) -> None:
    sql = """DELETE FROM written_keys WHERE (lineage, target) = (%s, %s)
        AND hash = ANY(ARRAY(SELECT md5(unnest(%s::text[]))::uuid))"""
    await change(conn, sql, target.lineage, target.hash, keys)


async def page(conn: Connection, target: Target, after: object, limit: int) -> list[Row]:
    sql = """SELECT hash, step, key FROM written_keys WHERE (lineage, target) = (%s, %s) AND hash > %s
        ORDER BY hash LIMIT %s"""
    return await many(conn, sql, target.lineage, target.hash, after or "0" * 32, limit)
