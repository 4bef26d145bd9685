"""Datasets: rows that forks share until one changes them, and that go when no run holds them."""

from psycopg.types.json import Json

from ..spec.jsons import Row
from . import files
from .database import Connection, change, many, one

_SHARING = "hashtextextended(%s, 1)"  # the advisory lock on a lineage's shared rows


async def create(conn: Connection, run_id: int, fingerprint: str | None = None) -> int:
    sql = "INSERT INTO datasets (lineage, fingerprint) SELECT lineage, %s FROM runs WHERE id = %s RETURNING id"
    return (await one(conn, sql, fingerprint, run_id))["id"]


async def add_rows(conn: Connection, dataset: int, entries: list[Row]) -> None:
    await change(
        conn,
        """INSERT INTO dataset_rows (dataset, position, key, identity, value, blob, size)
        SELECT %s, position, key, identity, coalesce(value, 'null'), blob, size
        FROM json_to_recordset(%s) AS e (position int, key text, identity text, value json, blob text, size int)""",
        dataset, Json(entries),
    )  # fmt: skip


async def add_lines(conn: Connection, dataset: int, lines: list[bytes]) -> None:
    """Each line is an entry as JSON. The value of one that has a `shared` hash is kept once, under that."""
    await change(
        conn,
        """WITH entries AS (
            SELECT * FROM json_to_recordset(convert_from(%(entries)b, 'UTF8')::json)
                AS e (position int, key text, identity text, value json, shared uuid)),
        kept AS (
            INSERT INTO shared_rows SELECT shared, value FROM entries WHERE shared IS NOT NULL ON CONFLICT DO NOTHING)
        INSERT INTO dataset_rows (dataset, position, key, identity, value, shared, size)
        SELECT %(dataset)s, position, key, identity, CASE WHEN shared IS NULL THEN value END, shared,
            octet_length(value::text)
        FROM entries""",
        dataset=dataset, entries=b"[%b]" % b",".join(lines),
    )  # fmt: skip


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
