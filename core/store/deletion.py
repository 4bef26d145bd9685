"""Deleting a run. Its lineage keeps what another run of it needs: the actions, and replies that are not yet copied."""

from . import inputs
from .database import Connection, change, one
from .moves import item_moves
from .records import RunRecord


async def lock(conn: Connection, run: RunRecord) -> None:
    """Waits for a fork that is being made, and for another deletion in the lineage."""
    await change(conn, "SELECT FROM runs WHERE id = %s FOR UPDATE", run.id)
    await change(conn, "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", run.lineage)


async def delete(conn: Connection, run: RunRecord) -> None:
    await item_moves.remove_all(conn, run.id)
    await inputs.remove(conn, run.id, None)
    for table in ("item_counts", "cell_counts", "events", "reservations", "item_states", "waits"):
        await change(conn, "DELETE FROM " + table + " WHERE run_id = %s", run.id)
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        await change(conn, "DELETE FROM " + table + " WHERE thread_id = %s", run.checkpoint_thread)
    await change(conn, "DELETE FROM runs WHERE id = %s", run.id)
    await change(conn, "INSERT INTO deleted_runs VALUES (%s, %s)", run.lineage, run.id)
    sql = """SELECT count(*) AS runs, count(*) FILTER (WHERE status NOT IN ('succeeded', 'partial')) AS in_need
        FROM runs WHERE lineage = %s"""
    left = await one(conn, sql, run.lineage)
    if left["in_need"]:
        await change(conn, "DELETE FROM calls WHERE run_id = %s AND kind = 'tool'", run.id)
    else:  # a run that has gone to its end has every reply that it used in its own journal
        sql = "DELETE FROM calls WHERE run_id = ANY(ARRAY(SELECT run_id FROM deleted_runs WHERE lineage = %s))"
        await change(conn, sql, run.lineage)
    if not left["runs"]:
        for table in ("effects", "claims", "written_keys", "deleted_runs"):
            await change(conn, "DELETE FROM " + table + " WHERE lineage = %s", run.lineage)
