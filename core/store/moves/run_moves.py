"""A run's changes of status."""

from psycopg.types.json import Json

from ...spec.jsons import Row
from ...spec.states import ENDED, RunStatus
from ...spec.transitions import RUN
from .. import events
from ..database import Connection, change


async def move(conn: Connection, run_id: int, status: RunStatus, reason: Row | None = None) -> None:
    moved = await change(
        conn,
        """UPDATE runs SET status = %(reaches)s, reason = %(reason)s, ended_at = CASE WHEN %(ended)s THEN now() END,
            lease_id = CASE WHEN %(active)s THEN lease_id END, pause_requested = pause_requested AND %(active)s
        WHERE id = %(id)s AND status = ANY(%(leaves)s::text[])""",
        **RUN[status].params,
        id=run_id,
        reason=reason and Json(reason),
        ended=status in ENDED,
        active=status in ("queued", "running"),
    )
    if not moved:  # the caller has seen the status under the lock, so this is a bug
        raise RuntimeError(f"A run can become {status} only if it is {' or '.join(RUN[status].leaves)}.")
    await events.add(conn, run_id, f"run.{status}", {"status": status, "reason": reason})
