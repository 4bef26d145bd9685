"""The files that datasets have fetched from connections, each under a stamp that changes when the file does."""

from . import files
from .database import Connection, change, many


async def hold_known(conn: Connection, dataset: int, stamps: list[str]) -> dict[str, str]:
    """Let the dataset hold those that any has fetched before. Returns their blobs, by stamp."""
    await change(conn, "SELECT FROM datasets WHERE id = %s FOR KEY SHARE", dataset)
    known = await many(
        conn,
        """WITH known AS (
            SELECT f.stamp, f.blob, f.size FROM unnest(%(stamps)s::uuid[]) s (stamp),
                LATERAL (SELECT * FROM fetched_files WHERE stamp = s.stamp LIMIT 1) f,
                LATERAL (SELECT FROM blobs WHERE hash = f.blob FOR KEY SHARE) b
        ), held AS (
            INSERT INTO fetched_files SELECT id, known.* FROM known, datasets WHERE id = %(dataset)s
            ON CONFLICT DO NOTHING
        ) SELECT stamp, blob FROM known""",
        dataset=dataset,
        stamps=stamps,
    )
    return {row["stamp"].hex: row["blob"] for row in known}


async def add(conn: Connection, dataset: int, contents: dict[str, bytes]) -> None:
    """By stamp. Adds nothing to a dataset that is gone."""
    if await change(conn, "SELECT FROM datasets WHERE id = %s FOR KEY SHARE", dataset):
        for stamp, content in contents.items():
            blob = files.content_hash(content)
            await files.put_blob(conn, blob, content)
            sql = "INSERT INTO fetched_files VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
            await change(conn, sql, dataset, stamp, blob, len(content))
