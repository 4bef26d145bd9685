"""What has outlived the retention period. Rows are locked, and those that others hold are left for the next time."""

from datetime import timedelta

from .database import Connection, many, maybe
from .schedules import REFRESHES_R, STARTED_R

_IN_DOUBT = "EXISTS (SELECT FROM approvals WHERE run_id = r.id AND kind = 'in_doubt' AND status = 'pending')"
_CONTINUED = f"EXISTS (SELECT FROM schedules s WHERE {REFRESHES_R})"


async def lock_surplus_run(conn: Connection) -> int | None:
    """One that is older than the ended runs which its schedule keeps, unless it is spared as below."""
    sql = f"""SELECT r.id FROM schedules s, runs r WHERE keep IS NOT NULL AND NOT incremental AND {STARTED_R}
        AND ended_at IS NOT NULL
        AND r.id <= (SELECT id FROM runs r WHERE {STARTED_R} AND ended_at IS NOT NULL
                     ORDER BY id DESC OFFSET keep LIMIT 1)
        AND NOT {_IN_DOUBT} AND NOT {_CONTINUED} LIMIT 1 FOR UPDATE OF r SKIP LOCKED"""
    row = await maybe(conn, sql)
    return None if row is None else row["id"]


async def lock_expired_run(conn: Connection, age: timedelta) -> int | None:
    """A run that still asks whether an action happened is spared, and so is one that a schedule goes on from."""
    sql = f"""SELECT id FROM runs r WHERE ended_at < now() - %s AND NOT {_IN_DOUBT} AND NOT {_CONTINUED}
        ORDER BY ended_at LIMIT 1 FOR UPDATE SKIP LOCKED"""
    row = await maybe(conn, sql, age)
    return None if row is None else row["id"]


async def lock_expired_uploads(conn: Connection, age: timedelta, limit: int) -> list[str]:
    rows = await many(
        conn,
        """SELECT id FROM files WHERE created_at < now() - %(age)s AND id = ANY(ARRAY(
            SELECT id FROM files WHERE created_at < now() - %(age)s
            EXCEPT SELECT id FROM used_files LIMIT %(limit)s))
        FOR UPDATE SKIP LOCKED""",
        age=age,
        limit=limit,
    )
    return [row["id"] for row in rows]
