"""The texts of files. They last as long as the file's content does."""

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, maybe


async def get(conn: Connection, reading: str) -> Row | None:
    row = await maybe(conn, "SELECT draft FROM readings WHERE id = %s", reading)
    return row and row["draft"]


async def put(conn: Connection, reading: str, blob: str, draft: Row) -> None:
    sql = "INSERT INTO readings SELECT %s, hash, %s FROM blobs WHERE hash = %s FOR KEY SHARE ON CONFLICT DO NOTHING"
    await change(conn, sql, reading, Json(draft), blob)


async def reader_version(conn: Connection, lineage: str, today: int) -> int:
    """That of the readers which the thread began with."""
    row = await maybe(conn, "SELECT version FROM lineage_readers WHERE lineage = %s", lineage)
    return row["version"] if row else today
