"""What a sweep has to see to. It is one statement, since every worker asks twice a second and mostly finds nothing."""

from dataclasses import dataclass
from datetime import timedelta

from .database import Connection, one
from .dispatch import IS_STALE
from .signals import RINGING

_ORPHANS = """SELECT id, lease_id FROM runs r WHERE status IN ('queued', 'running') AND NOT EXISTS (
    SELECT FROM procrastinate_jobs j WHERE j.id = r.lease_id AND CASE j.status
        WHEN 'doing' THEN j.worker_id IS NOT NULL
        WHEN 'todo' THEN j.queue_name NOT LIKE 'worker:%%'
            OR EXISTS (SELECT FROM procrastinate_workers w WHERE 'worker:' || w.id = j.queue_name)
        ELSE false END)"""
_OVERDUE = "SELECT DISTINCT run_id FROM approvals WHERE status = 'pending' AND expires_at < now()"


@dataclass(frozen=True)
class Untended:
    has_stale_workers: bool
    orphans: dict[int, int | None]  # runs that need nobody, each with a lease that no live worker holds or can take
    overdue: list[int]  # runs with an approval past its time
    ringing: list[int]  # waiting runs with an item to wake


async def untended(conn: Connection, lease_seconds: float) -> Untended:
    row = await one(
        conn,
        f"""SELECT EXISTS (SELECT FROM procrastinate_workers WHERE {IS_STALE}) AS has_stale_workers,
            ARRAY(SELECT ARRAY[id, lease_id] FROM ({_ORPHANS} LIMIT 200) orphans) AS orphans,
            ARRAY({_OVERDUE} LIMIT 100) AS overdue, ARRAY({RINGING} LIMIT 100) AS ringing""",
        timedelta(seconds=lease_seconds),
    )
    return Untended(row["has_stale_workers"], dict(row["orphans"]), row["overdue"], row["ringing"])
