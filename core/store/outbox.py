"""Webhooks that are still to be delivered. Triggers add them, in the transaction that asks a person or ends a run."""

from datetime import datetime, timedelta
from typing import TypedDict
from uuid import UUID

from .database import Connection, change, many, maybe_record


class DueWebhook(TypedDict):
    id: UUID
    run_id: int
    thread_id: str
    workspace: str
    url: str
    receiver: str
    body: str
    tries: int
    due_at: datetime


async def due(conn: Connection, run_id: int | None) -> dict[str, int]:
    """How many are due for each receiver: of that run, or of all."""
    sql = (
        "SELECT receiver, count(*) AS n FROM outbox WHERE due_at <= now() AND run_id = coalesce(%s, run_id) GROUP BY 1"
    )
    return {row["receiver"]: row["n"] for row in await many(conn, sql, run_id)}


async def claim(conn: Connection, receiver: str, run_id: int | None, seconds: float) -> DueWebhook | None:
    """The one that has been due longest. It is due again after `seconds`, in case its sender dies."""
    return await maybe_record(
        conn, DueWebhook,
        """UPDATE outbox SET tries = tries + 1, due_at = now() + %s WHERE id = (
            SELECT id FROM outbox WHERE receiver = %s AND due_at <= now() AND run_id = coalesce(%s, run_id)
            ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING *""",
        timedelta(seconds=seconds), receiver, run_id,
    )  # fmt: skip


async def postpone(conn: Connection, webhook_id: UUID, seconds: float) -> None:
    await change(conn, "UPDATE outbox SET due_at = now() + %s WHERE id = %s", timedelta(seconds=seconds), webhook_id)


async def remove(conn: Connection, webhook_id: UUID) -> None:
    await change(conn, "DELETE FROM outbox WHERE id = %s", webhook_id)
