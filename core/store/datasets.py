"""Datasets: rows that forks share until one changes them, and that go when no run holds them."""

from collections.abc import Iterable
from uuid import UUID

from psycopg.types.json import Json

from ..spec.dataset_rows import DatasetRow
from . import files
from .database import Connection, change, many, one

_SHARING = "hashtextextended(%s, 1)"  # the advisory lock on a lineage's shared rows


async def create(conn: Connection, run_id: int, fingerprint: str | None = None) -> int:
    sql = "INSERT INTO datasets (lineage, fingerprint) SELECT lineage, %s FROM runs WHERE id = %s RETURNING id"
    return (await one(conn, sql, fingerprint, run_id))["id"]


async def add_rows(conn: Connection, dataset: int, rows: Iterable[DatasetRow]) -> None:
    """The value of a row that has a shared hash is kept once, under that."""
    shared_values: dict[str, str] = {}
    sql = "COPY dataset_rows (dataset, position, key, identity, value, size, shared, blob) FROM STDIN BINARY"
    async with conn.cursor().copy(sql) as copy:
        copy.set_types(["int8", "int4", "text", "text", "text", "int4", "uuid", "text"])  # JSON is sent as text
        for position, key, identity, value, size, shared, blob in rows:
            if shared:
                shared_values[shared] = value
                await copy.write_row((dataset, position, key, identity, None, size, UUID(shared), blob))
            else:
                await copy.write_row((dataset, position, key, identity, value, size, None, blob))
    if shared_values:
        sql = "INSERT INTO shared_rows SELECT key::uuid, value::json FROM json_each_text(%s) ON CONFLICT DO NOTHING"
        await change(conn, sql, Json(shared_values))


async def hold_shared_rows(conn: Connection, lineage: str) -> None:
    """For a transaction that adds rows which refer to them: none is dropped until it ends."""
    await change(conn, f"SELECT pg_advisory_xact_lock_shared({_SHARING})", lineage)


async def drop_unheld(conn: Connection, ids: list[int]) -> None:
    # Locked first, so that the next statement sees every run that has just taken one.
    await change(conn, "SELECT FROM datasets WHERE id = ANY(%s::bigint[]) ORDER BY id FOR UPDATE", ids)
    sql = """DELETE FROM datasets d WHERE id = ANY(%s::bigint[])
        AND NOT EXISTS (SELECT FROM run_inputs WHERE dataset = d.id) RETURNING id, lineage"""
    for dataset in await many(conn, sql, ids):
        await _drop_rows(conn, dataset["id"], dataset["lineage"])


async def _drop_rows(conn: Connection, dataset: int, lineage: str) -> None:
    # Unlike IS NOT NULL, `::text > ''` cannot tempt the planner to the index of all datasets' shared rows.
    if await change(conn, "SELECT FROM dataset_rows WHERE dataset = %s AND shared::text > '' LIMIT 1", dataset):
        await change(conn, f"SELECT pg_advisory_xact_lock({_SHARING})", lineage)
        sql = """DELETE FROM shared_rows WHERE hash = ANY(ARRAY(
            SELECT shared FROM dataset_rows r WHERE dataset = %(id)s AND shared::text > '' AND NOT EXISTS (
                SELECT FROM dataset_rows WHERE shared = r.shared AND dataset <> %(id)s OFFSET 0)))"""
        await change(conn, sql, id=dataset)
    blobs = await many(
        conn,
        """WITH rows AS (DELETE FROM dataset_rows WHERE dataset = %(id)s RETURNING blob),
            fetched AS (DELETE FROM fetched_files WHERE dataset = %(id)s RETURNING blob)
        SELECT blob FROM rows WHERE blob IS NOT NULL UNION TABLE fetched""",
        id=dataset,
    )
    if blobs:
        await files.sweep_blobs(conn, [row["blob"] for row in blobs])
