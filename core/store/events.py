"""A run's events. Ids are taken under the run's row lock, so they are committed in order."""

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many


async def add(conn: Connection, run_id: int, kind: str, data: Row) -> None:
    await change(
        conn,
        """WITH run AS (UPDATE runs SET last_event = last_event + 1 WHERE id = %s RETURNING id, last_event)
        INSERT INTO events (run_id, id, type, data) SELECT id, last_event, %s, %s FROM run""",
        run_id, kind, Json(data),
    )  # fmt: skip


async def after(conn: Connection, run_id: int, event_id: int, limit: int) -> list[Row]:
    return await many(
        conn,
        "SELECT id, type, data, created_at FROM events WHERE run_id = %s AND id > %s ORDER BY id LIMIT %s",
        run_id, event_id, limit,
    )  # fmt: skip
