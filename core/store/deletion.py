"""Deleting a run. Its lineage keeps what another run of it needs: the actions, and replies that are not yet copied."""

from . import inputs
from .database import Connection, change, many, one
from .moves import item_moves
from .records import RunRecord


async def lock(conn: Connection, run: RunRecord) -> None:
    """Waits for a fork that is being made, and for another deletion in the lineage."""
    await change(conn, "SELECT FROM runs WHERE id = %s FOR UPDATE", run.id)
    await change(conn, "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", run.lineage)


async def delete(conn: Connection, run: RunRecord) -> list[str]:
    """Returns the blobs of rows that it once had."""
    await inputs.remove(conn, run.id, None)
    await change(conn, "DELETE FROM runs WHERE id = %s", run.id)  # first, so that no history is kept of its items
    await item_moves.remove_all(conn, run.id)
    for table in ("item_counts", "cell_counts", "events", "reservations", "item_states", "waits", "item_history"):
        await change(conn, "DELETE FROM " + table + " WHERE run_id = %s", run.id)
    past_rows = await many(conn, "DELETE FROM row_history WHERE run_id = %s RETURNING blob", run.id)
    await forget_checkpoints(conn, run)
    await change(conn, "INSERT INTO deleted_runs VALUES (%s, %s)", run.lineage, run.id)
    for row in await many(conn, "SELECT lineage FROM deleted_runs WHERE run_id = %s", run.id):
        await _leave(conn, run.id, row["lineage"])
    return [row["blob"] for row in past_rows if row["blob"]]


async def forget_checkpoints(conn: Connection, run: RunRecord) -> None:
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        await change(conn, "DELETE FROM " + table + " WHERE thread_id = %s", run.checkpoint_thread)


async def _leave(conn: Connection, run_id: int, lineage: str) -> None:
    sql = """SELECT count(*) AS runs, count(*) FILTER (WHERE status NOT IN ('succeeded', 'partial')) AS in_need
        FROM runs WHERE lineage = %s"""
    left = await one(conn, sql, lineage)
    deleted = """ARRAY(SELECT run_id FROM deleted_runs WHERE lineage = %(lineage)s
        AND NOT EXISTS (SELECT FROM runs WHERE id = run_id))"""
    if left["in_need"]:
        await change(conn, "DELETE FROM calls WHERE run_id = %s AND kind = 'tool'", run_id)
    else:  # a run that has gone to its end has every reply that it used in its own journal
        await change(conn, f"DELETE FROM calls WHERE run_id = ANY({deleted})", lineage=lineage)
    sql = "SELECT FROM deleted_runs JOIN runs r ON id = run_id WHERE deleted_runs.lineage = %s LIMIT 1"
    if not (left["runs"] or await change(conn, sql, lineage)):  # one that started afresh still lists its old actions
        for table in ("effects", "claims", "written_keys", "weighed_rows", "lineage_readers", "deleted_runs"):
            await change(conn, "DELETE FROM " + table + " WHERE lineage = %s", lineage)
