"""The keys that a lineage has written to a user's table. One is noted before it is written, so none is missed."""

from dataclasses import dataclass
from uuid import UUID

from psycopg.types.json import Jsonb

from ..spec.tools import Marks
from .database import Connection, change, many, records


@dataclass(frozen=True)
class WrittenTable:
    lineage: str
    hash: str  # of the connection and the table


@dataclass(frozen=True, slots=True)
class WrittenKey:
    hash: UUID
    step: str
    key: str


async def add(conn: Connection, target: WrittenTable, step: str, added_by: str, keys: list[str]) -> None:
    sql = """INSERT INTO written_keys SELECT %s, %s, md5(key)::uuid, %s, %s, key FROM unnest(%s::text[]) key
        ON CONFLICT DO NOTHING"""
    await change(conn, sql, target.lineage, target.hash, added_by, step, keys)


async def take_back(conn: Connection, target: WrittenTable, added_by: str) -> None:
    sql = "DELETE FROM written_keys WHERE (lineage, target, added_by) = (%s, %s, %s)"
    await change(conn, sql, target.lineage, target.hash, added_by)


async def remove(conn: Connection, target: WrittenTable, keys: list[str]) -> None:
    sql = """DELETE FROM written_keys WHERE (lineage, target) = (%s, %s)
        AND hash = ANY(ARRAY(SELECT md5(unnest(%s::text[]))::uuid))"""
    await change(conn, sql, target.lineage, target.hash, keys)


async def marks(conn: Connection, target: WrittenTable, keys: list[str]) -> dict[str, Marks]:
    sql = """SELECT key, marks FROM written_keys WHERE (lineage, target) = (%s, %s)
        AND hash = ANY(ARRAY(SELECT md5(unnest(%s::text[]))::uuid)) AND marks IS NOT NULL"""
    return {row["key"]: row["marks"] for row in await many(conn, sql, target.lineage, target.hash, keys)}


async def set_marks(conn: Connection, target: WrittenTable, changed: dict[str, Marks]) -> None:
    """The marks of a row's other columns stay, since another step may write those."""
    sql = """UPDATE written_keys SET marks = coalesce(marks, '{}') || (%s::jsonb -> key)
        WHERE (lineage, target) = (%s, %s) AND hash = ANY(ARRAY(SELECT md5(unnest(%s::text[]))::uuid))"""
    await change(conn, sql, Jsonb(changed), target.lineage, target.hash, list(changed))


async def page(conn: Connection, target: WrittenTable, after: UUID, limit: int) -> list[WrittenKey]:
    sql = """SELECT hash, step, key FROM written_keys WHERE (lineage, target) = (%s, %s) AND hash > %s
        ORDER BY hash LIMIT %s"""
    return await records(conn, WrittenKey, sql, target.lineage, target.hash, after, limit)
