"""What people tell agents while they work."""

from dataclasses import dataclass
from datetime import datetime

from .database import Connection, change, one, records


@dataclass(frozen=True)
class Told:
    id: int
    text: str
    sent_by: str
    created_at: datetime


async def add(conn: Connection, run_id: int, step: str, key: str | None, text: str, who: str) -> None:
    sql = "INSERT INTO messages (run_id, step, key, text, sent_by) VALUES (%s, %s, %s, %s, %s)"
    await change(conn, sql, run_id, step, key, text, who)


async def to_item(conn: Connection, run_id: int, step: str, key: str) -> list[Told]:
    sql = """SELECT id, text, sent_by, created_at FROM messages
        WHERE run_id = %s AND step = %s AND (key IS NULL OR key = %s) ORDER BY id"""
    return await records(conn, Told, sql, run_id, step, key)


async def count(conn: Connection, run_id: int, step: str) -> int:
    return (await one(conn, "SELECT count(*) AS n FROM messages WHERE run_id = %s AND step = %s", run_id, step))["n"]


async def copy(conn: Connection, source_run: int, run_id: int) -> None:
    sql = "INSERT INTO messages SELECT %s, step, id, key, text, sent_by, created_at FROM messages WHERE run_id = %s"
    await change(conn, sql, run_id, source_run)
