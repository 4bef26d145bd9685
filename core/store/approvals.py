"""Approvals. Callers hold the run's row lock when they change one."""

from datetime import timedelta

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one

_WITH_THREAD = "SELECT a.*, r.thread_id FROM approvals a JOIN runs r ON r.id = a.run_id"


async def about(conn: Connection, run_id: int, subject: str) -> Row | None:
    return await maybe(
        conn, "SELECT * FROM approvals WHERE subject = %s AND run_id = %s AND status <> 'void'", subject, run_id
    )


async def add(conn: Connection, run_id: int, question: Row, timeout_seconds: float | None) -> int:
    row = await one(
        conn,
        """INSERT INTO approvals (run_id, subject, kind, step, position, key, request, expires_at)
        VALUES (%(run)s, %(subject)s, %(kind)s, %(step)s, %(position)s, %(key)s, %(request)s, now() + %(timeout)s)
        RETURNING id""",
        **question | {"request": Json(question["request"])},
        run=run_id,
        timeout=timeout_seconds and timedelta(seconds=timeout_seconds),
    )
    return row["id"]


async def by_ids(conn: Connection, run_id: int, ids: list[int]) -> list[Row]:
    sql = _WITH_THREAD + " WHERE a.run_id = %s AND a.id = ANY(%s::bigint[]) ORDER BY a.id"
    return await many(conn, sql, run_id, ids)


async def page(
    conn: Connection, workspace: str, run_id: int | None, status: str | None, after: int, limit: int
) -> list[Row]:
    sql = _WITH_THREAD + " WHERE r.workspace = %(workspace)s AND a.id > %(after)s"
    if run_id is not None:
        sql += " AND a.run_id = %(run)s"
    if status is not None:
        sql += " AND a.status = 'pending'" if status == "pending" else " AND a.status = %(status)s"
    sql += " ORDER BY a.id LIMIT %(limit)s"
    return await many(conn, sql, workspace=workspace, run=run_id, status=status, after=after, limit=limit)


async def decide(conn: Connection, approval_id: int, decision: Row, who: str) -> None:
    await change(
        conn,
        """UPDATE approvals SET status = 'decided', decision = %s, args = %s, answer = %s, comment = %s,
            decided_by = %s, decided_at = now() WHERE id = %s AND status = 'pending'""",
        decision["decision"], None if decision["args"] is None else Json(decision["args"]),
        decision["answer"], decision["comment"], who, approval_id,
    )  # fmt: skip


async def void(
    conn: Connection, run_id: int, steps: list[str] | None = None, positions: list[int] | None = None
) -> None:
    """Withdraw the open and the expired questions: of these steps' items, of these steps, or of the whole run."""
    await change(
        conn,
        """UPDATE approvals SET status = 'void' WHERE run_id = %(run)s AND status IN ('pending', 'expired')
        AND (%(steps)s::text[] IS NULL OR step = ANY(%(steps)s::text[]))
        AND (%(positions)s::int[] IS NULL OR position IS NULL OR position = ANY(%(positions)s::int[]))""",
        run=run_id, steps=steps, positions=positions,
    )  # fmt: skip


async def retire(conn: Connection, approval_id: int) -> None:
    """Keep the decision on record, and let its question be asked anew."""
    await change(conn, "UPDATE approvals SET subject = 'retired ' || id WHERE id = %s", approval_id)


async def void_pending(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE approvals SET status = 'void' WHERE run_id = %s AND status = 'pending'", run_id)


async def void_unattached(conn: Connection, run_id: int) -> None:
    """Withdraw the open and the expired questions that belong to no item."""
    sql = """UPDATE approvals SET status = 'void'
        WHERE run_id = %s AND status IN ('pending', 'expired') AND position IS NULL"""
    await change(conn, sql, run_id)


async def runs_overdue(conn: Connection) -> list[int]:
    sql = "SELECT DISTINCT run_id FROM approvals WHERE status = 'pending' AND expires_at < now() LIMIT 100"
    return [row["run_id"] for row in await many(conn, sql)]


async def expire(conn: Connection, run_id: int) -> list[Row]:
    return await many(
        conn,
        """UPDATE approvals SET status = 'expired' WHERE run_id = %s AND status = 'pending' AND expires_at < now()
        RETURNING *""",
        run_id,
    )


async def any_pending(conn: Connection, run_id: int) -> bool:
    return (
        await maybe(conn, "SELECT 1 FROM approvals WHERE run_id = %s AND status = 'pending' LIMIT 1", run_id)
        is not None
    )


async def blocked_hosts(conn: Connection, run_id: int) -> set[str]:
    """The hosts that left several actions in doubt, about which no person has answered since."""
    rows = await many(
        conn,
        """WITH doubts AS MATERIALIZED (SELECT * FROM approvals WHERE run_id = %s AND kind = 'in_doubt')
        SELECT DISTINCT request->>'blocks' AS host FROM doubts WHERE status = 'pending' AND request->>'blocks' <> ''
            AND created_at > (SELECT coalesce(max(decided_at), '-infinity') FROM doubts)""",
        run_id,
    )
    return {row["host"] for row in rows}
