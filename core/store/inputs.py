"""The frozen inputs of a run. A list that an expression gave is kept the same way, under `@` and its step's id."""

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one


async def add(conn: Connection, run_id: int, name: str, entries: list[Row]) -> None:
    await change(
        conn,
        """INSERT INTO inputs SELECT %s, %s, position, key, identity, coalesce(value, 'null'), blob, size
        FROM json_to_recordset(%s) AS e (position int, key text, identity text, value json, blob text, size int)""",
        run_id, name, Json(entries),
    )  # fmt: skip


async def copy(conn: Connection, source_run: int, run_id: int, names: list[str]) -> None:
    await change(
        conn,
        """INSERT INTO inputs SELECT %s, name, position, key, identity, value, blob, size
        FROM inputs WHERE run_id = %s AND name = ANY(%s::text[])""",
        run_id, source_run, names,
    )  # fmt: skip


async def remove(conn: Connection, run_id: int, names: list[str]) -> None:
    await change(conn, "DELETE FROM inputs WHERE run_id = %s AND name = ANY(%s::text[])", run_id, names)


async def page(conn: Connection, run_id: int, name: str, after: int, limit: int, key: str | None = None) -> list[Row]:
    return await many(
        conn,
        """SELECT position, key, value, blob FROM inputs
        WHERE run_id = %s AND name = %s AND position > %s AND key = coalesce(%s, key) ORDER BY position LIMIT %s""",
        run_id, name, after, key, limit,
    )  # fmt: skip


async def sizes(conn: Connection, run_id: int, name: str, split_at: int) -> Row:
    """The bytes of the items up to a position, and of those after it."""
    return await one(
        conn,
        """SELECT coalesce(sum(size) FILTER (WHERE position <= %(at)s), 0) AS first,
                  coalesce(sum(size) FILTER (WHERE position > %(at)s), 0) AS rest
        FROM inputs WHERE run_id = %(run)s AND name = %(name)s""",
        run=run_id, name=name, at=split_at,
    )  # fmt: skip


async def blob_of(conn: Connection, run_id: int, key: str, name: str | None) -> str | None:
    """Of the file with that key, in the named input or else in the first that has one."""
    sql = """SELECT blob FROM inputs WHERE run_id = %s AND key = %s AND name = coalesce(%s, name) AND blob IS NOT NULL
        ORDER BY name LIMIT 1"""
    row = await maybe(conn, sql, run_id, key, name)
    return row and row["blob"]
