"""Forks that try a change of one step on the rows that people have judged."""

from dataclasses import dataclass

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, records


@dataclass(frozen=True)
class TryoutRecord:
    run_id: int
    was: Row
    tried: Row
    positions: list[int]
    audit_id: int | None


async def add(conn: Connection, parent_id: int, tryout: TryoutRecord) -> None:
    await change(
        conn,
        "INSERT INTO tryouts VALUES (%s, %s, %s, %s, %s::int[], %s)",
        tryout.run_id, parent_id, Json(tryout.was), Json(tryout.tried), tryout.positions, tryout.audit_id,
    )  # fmt: skip


async def newest(
    conn: Connection, parent_id: int, step: str | None, limit: int, thread_id: str | None = None
) -> list[TryoutRecord]:
    sql = """SELECT run_id, was, tried, positions, audit_id FROM tryouts JOIN runs ON id = run_id
        WHERE parent_id = %(parent)s AND (%(step)s::text IS NULL OR was->>'id' = %(step)s)
          AND (%(thread)s::text IS NULL OR thread_id = %(thread)s) ORDER BY run_id DESC LIMIT %(most)s"""
    return await records(conn, TryoutRecord, sql, parent=parent_id, step=step, thread=thread_id, most=limit)
