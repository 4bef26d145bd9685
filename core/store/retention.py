"""What has outlived the retention period. Rows are locked, and those that others hold are left for the next time."""

from datetime import timedelta

from .database import Connection, many, maybe


async def lock_expired_run(conn: Connection, age: timedelta) -> int | None:
    """A run that still asks whether an action happened is spared."""
    sql = """SELECT id FROM runs r WHERE ended_at < now() - %s
        AND NOT EXISTS (SELECT FROM approvals WHERE run_id = r.id AND kind = 'in_doubt' AND status = 'pending')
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
