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


async def add(
    conn: Connection, run_id: int, step: str, key: str | None, origin: str | None, text: str, who: str
) -> None:
    """A keyless row of the input `origin` may be renumbered, so its message goes by its identity."""
    sql = """INSERT INTO messages (run_id, step, key, text, sent_by, identity) VALUES (%(run)s, %(step)s, %(key)s,
        %(text)s, %(who)s, (SELECT identity FROM input_rows(%(run)s, %(origin)s) WHERE key = %(key)s LIMIT 1))"""
    await change(conn, sql, run=run_id, step=step, key=key, origin=origin, text=text, who=who)


async def to_item(conn: Connection, run_id: int, step: str, key: str, identity: str) -> list[Told]:
    sql = """SELECT id, text, sent_by, created_at FROM messages
        WHERE run_id = %s AND step = %s AND coalesce(identity = %s, key = %s, true) ORDER BY id"""
    return await records(conn, Told, sql, run_id, step, identity, key)


async def count(conn: Connection, run_id: int, step: str) -> int:
    return (await one(conn, "SELECT count(*) AS n FROM messages WHERE run_id = %s AND step = %s", run_id, step))["n"]


async def copy(conn: Connection, source_run: int, run_id: int) -> None:
    sql = """INSERT INTO messages SELECT %s, step, id, key, text, sent_by, created_at, identity
        FROM messages WHERE run_id = %s"""
    await change(conn, sql, run_id, source_run)
