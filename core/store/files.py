"""Uploads and artifacts. Content is kept once, by its hash."""

import asyncio
import hashlib
import os
from datetime import datetime
from typing import IO, TypedDict

from psycopg.types.json import Jsonb

from ..spec.jsons import Row, digest
from .database import Connection, change, many, maybe, maybe_record, one, records
from .records import OpenItem

_PIECE = 1 << 20


class StoredArtifact(TypedDict):
    run_id: int
    name: str
    version: int
    blob: str | None
    size: int
    step: str
    position: int
    revision: int | None
    outdated: bool
    created_at: datetime


class ListedArtifact(StoredArtifact):
    current: bool  # the item that wrote it has succeeded


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


async def file_hash(file: IO[bytes]) -> str:
    file.seek(0)
    return (await asyncio.to_thread(hashlib.file_digest, file, "sha256")).hexdigest()  # pyright: ignore[reportArgumentType]


async def put_blob(conn: Connection, blob: str, content: bytes) -> None:
    # The lock keeps `sweep_blobs` from removing content that is about to be referred to again.
    if not await maybe(conn, "SELECT 1 FROM blobs WHERE hash = %s FOR KEY SHARE", blob):
        await change(conn, "INSERT INTO blobs VALUES (%s, %b) ON CONFLICT DO NOTHING", blob, content)


async def put_blobs(conn: Connection, contents: dict[str, bytes]) -> None:
    """By hash."""
    known = await many(conn, "SELECT hash FROM blobs WHERE hash = ANY(%s::text[]) FOR KEY SHARE", list(contents))
    if new := sorted(contents.keys() - {row["hash"] for row in known}):
        sql = "INSERT INTO blobs SELECT * FROM unnest(%s::text[], %b::bytea[]) ON CONFLICT DO NOTHING"
        await change(conn, sql, new, [contents[blob] for blob in new])


async def content(conn: Connection, blob: str | None) -> bytes | None:
    row = await (await conn.execute("SELECT content FROM blobs WHERE hash = %s", [blob], binary=True)).fetchone()
    return None if row is None else row["content"]


async def put_file(conn: Connection, blob: str, file: IO[bytes], size: int) -> None:
    """A piece at a time: as a parameter, a large file would be in memory four times."""
    file.seek(0)
    if size <= _PIECE:
        await put_blob(conn, blob, file.read())
    elif not await maybe(conn, "SELECT 1 FROM blobs WHERE hash = %s FOR KEY SHARE", blob):
        async with conn.transaction():
            await change(conn, "CREATE TEMP TABLE pieces (at bigint, piece bytea)")
            await change(conn, "ALTER TABLE pieces ALTER piece SET STORAGE EXTERNAL")  # only the whole is compressed
            while piece := await asyncio.to_thread(file.read, _PIECE):
                await change(conn, "INSERT INTO pieces VALUES (%s, %b)", file.tell(), piece)
            sql = "INSERT INTO blobs SELECT %s, string_agg(piece, '' ORDER BY at) FROM pieces ON CONFLICT DO NOTHING"
            await change(conn, sql, blob)
            await change(conn, "DROP TABLE pieces")


async def copy_content(conn: Connection, blob: str | None, file: IO[bytes]) -> None:
    """Into the file, a piece at a time. `|| ''` has PostgreSQL unpack it once, and not for each piece."""
    sql = """SELECT substr(whole, at, %(piece)s) AS piece
        FROM (SELECT content || '' AS whole FROM blobs WHERE hash = %(blob)s OFFSET 0) b,
            generate_series(1, length(whole), %(piece)s::int) at"""
    async with conn.cursor() as cursor:
        async for row in cursor.stream(sql, {"blob": blob, "piece": _PIECE}, binary=True):
            file.write(row["piece"])


def upload_id(workspace: str, name: str, content_hash: str) -> str:
    """The same name and content give the same id, so a repeated upload stores nothing."""
    return "file_" + digest(workspace, name, content_hash)


async def upload(conn: Connection, workspace: str, name: str, file: IO[bytes]) -> Row:
    blob = await file_hash(file)
    file_id, size = upload_id(workspace, name, blob), file.seek(0, os.SEEK_END)
    await put_file(conn, blob, file, size)
    await change(
        conn,
        "INSERT INTO files VALUES (%s, %s, %s, %s, %s) ON CONFLICT (id) DO UPDATE SET created_at = now()",
        file_id, workspace, name, size, blob,
    )  # fmt: skip
    return {"id": file_id, "name": name, "size": size}


async def upload_archive(conn: Connection, workspace: str, name: str, size: int, hashed: str) -> tuple[Row, bool]:
    """As `upload`, without content. Also returns whether it is new, and so still lacks its members."""
    file_id = upload_id(workspace, name, hashed)
    sql = """INSERT INTO files VALUES (%s, %s, %s, %s, NULL) ON CONFLICT (id) DO UPDATE SET created_at = now()
        RETURNING xmax = 0 AS is_new"""
    return {"id": file_id, "name": name, "size": size}, (await one(conn, sql, file_id, workspace, name, size))["is_new"]


async def uploads(conn: Connection, workspace: str, ids: list[str]) -> dict[str, Row]:
    sql = "SELECT * FROM files WHERE workspace = %s AND id = ANY(%s::text[]) FOR KEY SHARE"
    return {row["id"]: row for row in await many(conn, sql, workspace, ids)}


async def remove_unused(conn: Connection, ids: list[str]) -> list[str]:
    """Remove those of the uploads that no run and no schedule refers to. Returns their blobs."""
    # Locked first, so that the next statement sees every run and schedule that has just taken one.
    locked = await many(conn, "SELECT id FROM files WHERE id = ANY(%s::text[]) FOR UPDATE SKIP LOCKED", ids)
    if not locked:
        return []
    rows = await many(
        conn,
        """WITH gone AS (
            DELETE FROM files WHERE id = ANY(ARRAY(SELECT unnest(%s::text[]) EXCEPT TABLE used_files))
            RETURNING id, blob
        ) SELECT blob FROM gone WHERE blob IS NOT NULL
        UNION SELECT m.blob FROM gone JOIN archive_members m ON file = id""",
        [row["id"] for row in locked],
    )
    return [row["blob"] for row in rows]


async def sweep_blobs(conn: Connection, candidates: list[str]) -> None:
    locked = await many(conn, "SELECT hash FROM blobs WHERE hash = ANY(%s::text[]) FOR UPDATE SKIP LOCKED", candidates)
    await change(
        conn,
        """DELETE FROM blobs b WHERE hash = ANY(%s::text[]) AND NOT EXISTS (SELECT FROM files WHERE blob = b.hash)
        AND NOT EXISTS (SELECT FROM dataset_rows WHERE blob = b.hash)
        AND NOT EXISTS (SELECT FROM row_history WHERE blob = b.hash)
        AND NOT EXISTS (SELECT FROM archive_members WHERE blob = b.hash)
        AND NOT EXISTS (SELECT FROM fetched_files WHERE blob = b.hash)
        AND NOT EXISTS (SELECT FROM artifacts WHERE blob = b.hash)""",
        [row["hash"] for row in locked],
    )


async def artifact(conn: Connection, run_id: int, name: str, version: int | None = None) -> StoredArtifact | None:
    """That version, else the newest. Its `blob` is null if the version is a deletion."""
    return await maybe_record(
        conn, StoredArtifact,
        """SELECT * FROM artifacts WHERE run_id = %s AND name = %s AND version = coalesce(%s, version)
        ORDER BY version DESC LIMIT 1""",
        run_id, name, version,
    )  # fmt: skip


async def add_artifact(
    conn: Connection, run_id: int, name: str, version: int, blob: str | None, size: int, by: OpenItem
) -> None:
    await change(
        conn,
        """INSERT INTO artifacts VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (run_id, name, version)
        DO UPDATE SET step = excluded.step, position = excluded.position, outdated = false WHERE artifacts.outdated""",
        run_id, name, version, blob, size, by.step, by.position,
    )  # fmt: skip


_NEWEST = """SELECT * FROM (SELECT DISTINCT ON (run_id, name) * FROM artifacts WHERE run_id = ANY(%s::bigint[])
    ORDER BY run_id, name, version DESC) a WHERE blob IS NOT NULL"""


async def artifacts(conn: Connection, run_ids: list[int]) -> list[ListedArtifact]:
    writer = "SELECT status FROM items i WHERE (i.run_id, i.step, i.position) = (n.run_id, n.step, n.position)"
    sql = f"SELECT n.*, (({writer}) = 'succeeded') IS TRUE AS current FROM ({_NEWEST}) n ORDER BY run_id, name"
    return await records(conn, ListedArtifact, sql, run_ids)


async def outdate_artifacts(conn: Connection, run_id: int, steps: list[str], positions: list[int] | None) -> None:
    sql = """UPDATE artifacts SET outdated = true WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])
        AND NOT outdated AND (%(positions)s::int[] IS NULL OR position IN (SELECT unnest(%(positions)s::int[])))"""
    await change(conn, sql, run=run_id, steps=steps, positions=positions)


async def retire_outdated_artifacts(conn: Connection, run_id: int) -> None:
    """Those that their writers no longer write get a version that deletes them."""
    sql = f"""INSERT INTO artifacts SELECT run_id, name, version + 1, NULL, 0, step, position FROM ({_NEWEST}) n
        WHERE outdated AND NOT EXISTS (SELECT FROM items i WHERE (i.run_id, i.step, i.position)
            = (n.run_id, n.step, n.position) AND status NOT IN ('succeeded', 'skipped'))"""
    await change(conn, sql, [run_id])


async def erase_artifacts(
    conn: Connection, run_id: int, writers: dict[str, list[int] | None], first_revision: int
) -> None:
    """Turn into deletions the versions, from that revision on, of these items and of steps that are gone.

    A file's newest version is spared unless its writer starts over.
    """
    erased = await many(
        conn,
        """WITH holding AS (
            SELECT name, version, blob FROM artifacts a
            WHERE run_id = %(run)s AND blob IS NOT NULL AND coalesce(revision, 0) >= %(first)s AND (
                %(writers)s -> step = 'null' OR %(writers)s -> step @> to_jsonb(position)
                OR NOT EXISTS (SELECT FROM steps s WHERE (s.run_id, s.id) = (a.run_id, a.step))
            ) AND (outdated OR EXISTS (
                SELECT FROM artifacts WHERE (run_id, name) = (a.run_id, a.name) AND version > a.version)))
        UPDATE artifacts a SET blob = NULL, size = 0 FROM holding h
        WHERE (run_id, a.name, a.version) = (%(run)s, h.name, h.version) RETURNING h.blob""",
        run=run_id, writers=Jsonb(writers), first=first_revision,
    )  # fmt: skip
    await sweep_blobs(conn, [row["blob"] for row in erased])


async def artifact_blobs(conn: Connection, run_id: int) -> list[str]:
    rows = await many(conn, "SELECT blob FROM artifacts WHERE run_id = %s AND blob IS NOT NULL", run_id)
    return [row["blob"] for row in rows]


async def damaged_artifacts(conn: Connection, run_id: int) -> list[StoredArtifact]:
    intact = "SELECT FROM blobs WHERE hash = a.blob AND encode(sha256(content), 'hex') = hash"
    return await records(conn, StoredArtifact, _NEWEST + f" AND NOT EXISTS ({intact} OFFSET 0)", [run_id])


async def drop_damaged(conn: Connection, blob: str | None) -> None:
    await change(
        conn, "DELETE FROM blobs WHERE hash = %(b)s AND NOT EXISTS (SELECT FROM files WHERE blob = %(b)s)", b=blob
    )
