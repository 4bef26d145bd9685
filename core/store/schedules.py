"""Schedules. Times come from the database's clock, which is the one that all workers share."""

from datetime import datetime
from typing import TypedDict

from psycopg.types.json import Json

from ..spec.errors import NotFound
from ..spec.jsons import Row
from .database import Connection, change, maybe, maybe_record, one, records
from .records import SCHEDULED

# About a schedule `s` and a run `r`: it has started the run, and it refreshes the run each time that it fires.
STARTED_R = f"(r.workspace, r.job_name) = (s.workspace, '{SCHEDULED}' || s.name)"
REFRESHES_R = f"""(s.run_id = r.id OR s.incremental AND s.run_id IS NULL AND {STARTED_R}
    AND NOT EXISTS (SELECT FROM runs WHERE (workspace, job_name) = (r.workspace, r.job_name) AND id > r.id))"""
_LISTED = f"""SELECT id, name, cron, time_zone, request_hash, next_at, last_at, last_thread_id, last_error,
    incremental, keep, created_by, created_at, run_id,
    coalesce((SELECT job FROM runs WHERE id = s.run_id), job) AS job,
    (SELECT json_build_object('thread_id', thread_id, 'status', status, 'reason', reason) FROM runs
     WHERE id = coalesce(s.run_id, (SELECT max(id) FROM runs r WHERE {STARTED_R}))) AS newest
    FROM schedules s"""


class _ScheduleTerms(TypedDict):
    id: int
    name: str
    cron: str
    time_zone: str
    job: Row
    request_hash: str
    next_at: datetime
    last_at: datetime | None
    last_thread_id: str | None
    last_error: str | None
    incremental: bool
    keep: int | None
    created_by: str
    created_at: datetime
    run_id: int | None


class ListedSchedule(_ScheduleTerms):
    newest: Row | None


class StoredSchedule(_ScheduleTerms):
    workspace: str
    inputs: Row
    file_ids: list[str]


async def now(conn: Connection) -> datetime:
    return (await one(conn, "SELECT now()"))["now"]


async def insert(conn: Connection, **values: object) -> bool:
    """False if the name is taken."""
    added = await change(
        conn,
        """INSERT INTO schedules (workspace, name, cron, time_zone, job, inputs, file_ids, request_hash, next_at,
                                  incremental, keep, created_by, run_id)
        VALUES (%(workspace)s, %(name)s, %(cron)s, %(time_zone)s, %(job)s, %(inputs)s, %(file_ids)s::text[],
                %(request_hash)s, %(next_at)s, %(incremental)s, %(keep)s, %(created_by)s, %(run_id)s)
        ON CONFLICT (workspace, name) DO NOTHING""",
        **values | {"job": Json(values["job"]), "inputs": Json(values["inputs"])},
    )
    return added == 1


async def find(conn: Connection, workspace: str, name: str) -> ListedSchedule:
    row = await maybe_record(conn, ListedSchedule, _LISTED + " WHERE workspace = %s AND name = %s", workspace, name)
    if row is None:
        raise NotFound(f"There is no schedule '{name}'.")
    return row


async def refreshing(conn: Connection, run_id: int) -> str | None:
    """The name of the schedule whose thread this run is."""
    row = await maybe(conn, f"SELECT s.name FROM schedules s, runs r WHERE r.id = %s AND {REFRESHES_R}", run_id)
    return None if row is None else row["name"]


async def page(conn: Connection, workspace: str, after: int, limit: int) -> list[ListedSchedule]:
    sql = _LISTED + " WHERE workspace = %s AND id > %s ORDER BY id LIMIT %s"
    return await records(conn, ListedSchedule, sql, workspace, after, limit)


async def delete(conn: Connection, workspace: str, name: str) -> None:
    await change(conn, "DELETE FROM schedules WHERE id = %s", (await find(conn, workspace, name))["id"])


async def any_due(conn: Connection) -> bool:
    return await maybe(conn, "SELECT 1 FROM schedules WHERE next_at <= now() LIMIT 1") is not None


async def lock_due(conn: Connection) -> StoredSchedule | None:
    return await maybe_record(
        conn,
        StoredSchedule,
        "SELECT * FROM schedules WHERE next_at <= now() ORDER BY next_at LIMIT 1 FOR UPDATE SKIP LOCKED",
    )


async def lock(conn: Connection, workspace: str, name: str) -> StoredSchedule:
    sql = "SELECT * FROM schedules WHERE workspace = %s AND name = %s FOR UPDATE"
    row = await maybe_record(conn, StoredSchedule, sql, workspace, name)
    if row is None:
        raise NotFound(f"There is no schedule '{name}'.")
    return row


async def advance(
    conn: Connection, schedule_id: int, next_at: datetime, thread_id: str | None, error: str | None
) -> None:
    await change(
        conn,
        "UPDATE schedules SET next_at = %s, last_at = now(), last_thread_id = %s, last_error = %s WHERE id = %s",
        next_at, thread_id, error, schedule_id,
    )  # fmt: skip
