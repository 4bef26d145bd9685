"""A run's events. Ids are taken under the run's row lock, so they are committed in order."""

from datetime import datetime
from typing import TypedDict

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, records


class StoredEvent(TypedDict):
    id: int
    type: str
    data: Row
    created_at: datetime


async def add(conn: Connection, run_id: int, kind: str, *data: Row) -> None:
    """One event for each of `data`."""
    await change(
        conn,
        """WITH run AS (UPDATE runs SET last_event = last_event + %(count)s WHERE id = %(run)s RETURNING id, last_event)
        INSERT INTO events (run_id, id, type, data) SELECT id, last_event - %(count)s + number, %(kind)s, data
        FROM run, json_array_elements(%(data)s) WITH ORDINALITY AS e (data, number)""",
        run=run_id,
        kind=kind,
        data=Json(data),
        count=len(data),
    )


async def after(conn: Connection, run_id: int, event_id: int, limit: int) -> list[StoredEvent]:
    return await records(
        conn, StoredEvent,
        "SELECT id, type, data, created_at FROM events WHERE run_id = %s AND id > %s ORDER BY id LIMIT %s",
        run_id, event_id, limit,
    )  # fmt: skip
