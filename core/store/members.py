"""The members of uploaded archives."""

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many


async def add(conn: Connection, file_id: str, after: int, members: list[Row]) -> None:
    await change(
        conn,
        """INSERT INTO archive_members SELECT %s, %s + ordinality, path, size, blob, fault, written
        FROM ROWS FROM (json_to_recordset(%s) AS (path text, size bigint, blob text, fault json, written text))
        WITH ORDINALITY""",
        file_id, after, Json(members),
    )  # fmt: skip


async def of(conn: Connection, file_id: str) -> list[Row]:
    sql = "SELECT path, size, blob, fault, written FROM archive_members WHERE file = %s ORDER BY position"
    return await many(conn, sql, file_id)
