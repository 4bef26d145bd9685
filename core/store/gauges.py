"""The present state in figures, for monitoring."""

from datetime import timedelta
from typing import TypedDict

from .database import Connection, many, one_record


class WorkspaceCounts(TypedDict):
    pending_approvals: int
    pending_webhooks: int
    failing_schedules: int
    workers: int


async def runs_by_status(conn: Connection, workspace: str) -> dict[str, int]:
    rows = await many(conn, "SELECT status, count(*) AS n FROM runs WHERE workspace = %s GROUP BY 1", workspace)
    return {row["status"]: row["n"] for row in rows}


async def counts(conn: Connection, workspace: str, lease_seconds: float) -> WorkspaceCounts:
    return await one_record(
        conn,
        WorkspaceCounts,
        """SELECT
        (SELECT count(*) FROM approvals a JOIN runs r ON r.id = a.run_id
         WHERE a.status = 'pending' AND r.workspace = %(workspace)s) AS pending_approvals,
        (SELECT count(*) FROM outbox WHERE workspace = %(workspace)s) AS pending_webhooks,
        (SELECT count(last_error) FROM schedules WHERE workspace = %(workspace)s) AS failing_schedules,
        (SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - %(lease)s) AS workers""",
        workspace=workspace,
        lease=timedelta(seconds=lease_seconds),
    )
