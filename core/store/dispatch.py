"""Procrastinate's queue. An active run has exactly one job, and that job's id is its lease.

A job is never retried: it is deleted and a new one deferred, in the transaction that changes the run.
"""

from datetime import timedelta
from typing import TypedDict

import psycopg
from psycopg.errors import ForeignKeyViolation
from psycopg.types.json import Jsonb

from ..spec.jsons import Row, digest
from ..spec.states import RunStatus
from .database import Connection, change, maybe_record, one, records

ANY_WORKER = "runs"
# A heartbeat's age is counted from Postgres's own start at the earliest.
IS_STALE = "greatest(last_heartbeat, pg_postmaster_start_time()) < now() - %s"


class HeldLease(TypedDict):
    lease_id: int
    run_id: int
    wake: int
    pause_requested: bool
    takeovers: int


class LockedRun(TypedDict):
    thread_id: str
    status: RunStatus
    pause_requested: bool


def own_queue(worker_id: int) -> str:
    return f"worker:{worker_id}"


async def withdraw(conn: Connection, run_id: int) -> None:
    await change(conn, "DELETE FROM procrastinate_jobs WHERE id = (SELECT lease_id FROM runs WHERE id = %s)", run_id)


async def defer(conn: Connection, run_id: int, delay: float = 0) -> None:
    """Give the run a new job, which fences out the old one."""
    await withdraw(conn, run_id)
    await change(
        conn,
        """UPDATE runs SET lease_id = (procrastinate_defer_jobs_v1(ARRAY[ROW(
            coalesce((SELECT 'worker:' || w.id FROM procrastinate_workers w WHERE w.id = attached_to), queue),
            'drive', 0, 'run:' || runs.id, NULL, %s, now() + %s
        )::procrastinate_job_to_defer_v1]))[1] WHERE id = %s""",
        Jsonb({"run_id": run_id}), timedelta(seconds=delay) if delay else None, run_id,
    )  # fmt: skip


async def hasten(conn: Connection, run_id: int) -> None:
    """End the run's sleep, if it sleeps. Otherwise it keeps its place in the queue."""
    sql = "SELECT FROM procrastinate_jobs WHERE id = (SELECT lease_id FROM runs WHERE id = %s) AND scheduled_at > now()"
    if await change(conn, sql, run_id):
        await defer(conn, run_id)


async def fetch(conn: Connection, queues: list[str], worker_id: int) -> bool:
    try:
        row = await one(conn, "SELECT id FROM procrastinate_fetch_job_v2(%s::varchar[], %s)", queues, worker_id)
    except ForeignKeyViolation:  # the worker was taken for dead, which its heartbeat is about to learn
        return False
    return row["id"] is not None


async def concerns(conn: Connection, queues: list[str], worker_id: int) -> bool:
    """Whether any job is due, held by this worker or held by none. It is all that an idle worker asks."""
    sql = """SELECT FROM procrastinate_jobs WHERE queue_name = ANY((SELECT %s)::varchar[]) AND CASE status
        WHEN 'todo' THEN coalesce(scheduled_at <= now(), true)
        WHEN 'doing' THEN coalesce(worker_id = %s, true) END LIMIT 1"""
    return await change(conn, sql, queues, worker_id) > 0


async def held_by(conn: Connection, worker_id: int) -> list[HeldLease]:
    return await records(
        conn,
        HeldLease,
        """SELECT j.id AS lease_id, r.id AS run_id, r.wake, r.pause_requested, r.takeovers
        FROM procrastinate_jobs j JOIN runs r ON r.id = (j.args->>'run_id')::bigint
        WHERE j.worker_id = %s AND j.status = 'doing' ORDER BY j.id""",
        worker_id,
    )


async def queued(conn: Connection, queues: list[str]) -> int:
    row = await one(
        conn,
        """SELECT count(*) AS n FROM procrastinate_jobs
        WHERE status = 'todo' AND queue_name = ANY(%s::varchar[]) AND coalesce(scheduled_at <= now(), true)""",
        queues,
    )
    return row["n"]


async def any_job(conn: Connection, queues: list[str]) -> bool:
    sql = """SELECT EXISTS (SELECT FROM procrastinate_jobs
        WHERE status IN ('todo', 'doing') AND queue_name = ANY(%s::varchar[])) AS found"""
    return (await one(conn, sql, queues))["found"]


async def register(conn: Connection) -> int:
    return (await one(conn, "SELECT worker_id FROM procrastinate_register_worker_v1()"))["worker_id"]


async def unregister(conn: Connection, worker_id: int) -> None:
    await change(conn, "SELECT procrastinate_unregister_worker_v1(%s)", worker_id)


def beat(conn: psycopg.Connection[Row], worker_id: int) -> bool:
    """False if the worker has been taken for dead."""
    return (
        conn.execute("UPDATE procrastinate_workers SET last_heartbeat = now() WHERE id = %s", [worker_id]).rowcount > 0
    )


async def any_worker(conn: Connection, lease_seconds: float) -> bool:
    sql = "SELECT EXISTS (SELECT FROM procrastinate_workers WHERE last_heartbeat > now() - %s) AS found"
    return (await one(conn, sql, timedelta(seconds=lease_seconds)))["found"]


async def prune(conn: Connection, lease_seconds: float) -> None:
    """Remove the workers whose heartbeat is stale. It is one statement, so a worker that freezes here holds no lock."""
    sql = "SELECT procrastinate_prune_stalled_workers_v1(%s) FROM set_config('lock_timeout', '500ms', true)"
    await change(conn, sql, lease_seconds)


async def lock_if_held_by(conn: Connection, run_id: int, lease_id: int | None) -> LockedRun | None:
    return await maybe_record(
        conn, LockedRun,
        """SELECT thread_id, status, pause_requested FROM runs
        WHERE id = %s AND lease_id IS NOT DISTINCT FROM %s AND status IN ('queued', 'running')
        FOR NO KEY UPDATE SKIP LOCKED""",
        run_id, lease_id,
    )  # fmt: skip


def code_queue(queue: str, name: str) -> str:
    """For those of the queue's workers that have this tool or step of the user's."""
    return f"code:{digest(queue, name)}"


async def reserve_for(conn: Connection, run_id: int, queue: str) -> None:
    """Move the run's new job, and only this one, to another queue."""
    sql = "UPDATE procrastinate_jobs SET queue_name = %s WHERE id = (SELECT lease_id FROM runs WHERE id = %s)"
    await change(conn, sql, queue, run_id)
