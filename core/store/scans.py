"""What OCR has made of each page, and its jobs in procrastinate's queue: one for a page, which any scanner may take.

A file's lock orders the parking of an item against the last page's result. It is taken after a run's row, never before.
"""

from dataclasses import dataclass

from psycopg.types.json import Json, Jsonb

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one, records

QUEUE = "ocr"


@dataclass(frozen=True)
class ScanJob:
    id: int
    blob: str
    engine: str
    name: str
    scan: Row
    is_wanted: bool  # the run that asked for it is still at work


async def _lock(conn: Connection, blob: str) -> None:
    await change(conn, "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", f"scans {blob}")


async def results(conn: Connection, blob: str, engine: str) -> dict[str, Row]:
    sql = "SELECT id, result FROM scans WHERE blob = %s AND engine = %s AND result IS NOT NULL"
    return {row["id"]: row["result"] for row in await many(conn, sql, blob, engine)}


async def put(conn: Connection, blob: str, engine: str, scan: str, result: Row) -> None:
    sql = "INSERT INTO scans (blob, engine, id, result) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    await change(conn, sql, blob, engine, scan, Json(result))


async def forget(conn: Connection, blob: str, engine: str, ids: list[str]) -> None:
    sql = "DELETE FROM scans WHERE blob = %s AND engine = %s AND id = ANY(%s::text[]) AND job_id IS NULL"
    await change(conn, sql, blob, engine, ids)


async def ask_for(conn: Connection, run_id: int, blob: str, engine: str, name: str, scans: dict[str, Row]) -> None:
    """A run's pages line up behind its own, starting from the head of the queue. So runs take turns."""
    sql = """WITH new AS (
        SELECT key AS id, value AS scan, row_number() OVER (ORDER BY ordinality) AS n, coalesce(
            (SELECT min(turn) FROM scans WHERE run_id = %(run)s AND job_id IS NOT NULL),
            (SELECT max(turn) FROM scans WHERE job_id IS NOT NULL), 0) AS last
        FROM json_each(%(scans)s) WITH ORDINALITY
        WHERE NOT EXISTS (SELECT FROM scans WHERE (blob, engine, id) = (%(blob)s, %(engine)s, key))
    ) INSERT INTO scans SELECT %(blob)s, %(engine)s, id, NULL, (procrastinate_defer_jobs_v1(ARRAY[ROW(
        %(queue)s, 'scan', (last - n)::int, NULL, NULL, %(args)s || jsonb_build_object('scan', scan), NULL
    )::procrastinate_job_to_defer_v1]))[1], %(run)s, last - n FROM new"""
    args = Jsonb({"blob": blob, "engine": engine, "name": name, "asked_by": run_id})
    async with conn.transaction():
        await _lock(conn, blob)
        await change(conn, sql, run=run_id, blob=blob, engine=engine, queue=QUEUE, scans=Json(scans), args=args)


async def any_waiting(conn: Connection, blob: str) -> bool:
    """The answer holds until the transaction ends."""
    await _lock(conn, blob)
    return await maybe(conn, "SELECT 1 FROM scans WHERE blob = %s AND job_id IS NOT NULL LIMIT 1", blob) is not None


async def held_by(conn: Connection, worker_id: int) -> list[ScanJob]:
    return await records(
        conn, ScanJob,
        """SELECT id, args->>'blob' AS blob, args->>'engine' AS engine, args->>'name' AS name, args->'scan' AS scan,
            EXISTS (SELECT FROM runs r WHERE r.id = (args->>'asked_by')::bigint AND status IN ('queued', 'running'))
            AS is_wanted
        FROM procrastinate_jobs WHERE worker_id = %s AND status = 'doing' AND queue_name = %s""",
        worker_id, QUEUE,
    )  # fmt: skip


async def record(conn: Connection, job: ScanJob, result: Row) -> bool:
    """Returns whether the file has no page left to do."""
    await _lock(conn, job.blob)
    sql = "UPDATE scans SET result = %s, job_id = NULL WHERE blob = %s AND job_id = %s"
    await change(conn, sql, Json(result), job.blob, job.id)
    return not await any_waiting(conn, job.blob)


async def withdraw(conn: Connection, job: ScanJob) -> None:
    """All that is left of the job's file. The job itself stays, until those who wait have been told."""
    await _lock(conn, job.blob)
    await change(
        conn,
        """WITH gone AS (DELETE FROM scans WHERE blob = %s AND job_id IS NOT NULL RETURNING job_id)
        DELETE FROM procrastinate_jobs WHERE id IN (TABLE gone) AND id <> %s""",
        job.blob, job.id,
    )  # fmt: skip


async def end(conn: Connection, job: ScanJob) -> None:
    await change(conn, "DELETE FROM procrastinate_jobs WHERE id = %s", job.id)


async def runs_waiting(conn: Connection, blob: str) -> list[int]:
    sql = """SELECT id FROM runs r WHERE status IN ('queued', 'running', 'paused', 'waiting') AND EXISTS (
        SELECT FROM items WHERE run_id = r.id AND waits_for = 'ocr' AND wait_subject = %s)"""
    return [row["id"] for row in await many(conn, sql, blob)]


async def requeue_orphans(conn: Connection) -> None:
    """The pages that a worker was at when it died or left."""
    sql = """SELECT procrastinate_retry_job_v2(id, now(), NULL, NULL, NULL) FROM (
        SELECT id FROM procrastinate_jobs WHERE queue_name = %s AND status = 'doing' AND worker_id IS NULL
        FOR UPDATE SKIP LOCKED) orphans"""
    await change(conn, sql, QUEUE)


async def enlist(conn: Connection, worker_id: int) -> None:
    await change(conn, "INSERT INTO scanners VALUES (%s) ON CONFLICT DO NOTHING", worker_id)


async def any_scanner(conn: Connection) -> bool:
    return (await one(conn, "SELECT EXISTS (SELECT FROM scanners) AS found"))["found"]
