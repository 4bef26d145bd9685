"""What release 0003 stored of runs, before results had cells."""

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one


async def take_next(conn: Connection) -> int | None:
    """A run that lacks cells, locked. Waits for one that another process is at, so that no process goes on early."""
    while row := await maybe(conn, "SELECT id FROM runs WHERE lacks_cells ORDER BY id LIMIT 1"):
        if await change(conn, "UPDATE runs SET lacks_cells = false WHERE id = %s AND lacks_cells", row["id"]):
            return row["id"]
    return None


async def take_corrections(
    conn: Connection, run_id: int, step: str, origin: str | None, source: str | None
) -> list[Row]:
    """Each with its item's row, and whether it still stood: what the item was given had not changed."""
    return await many(
        conn,
        """WITH taken AS (DELETE FROM whole_corrections WHERE run_id = %(run)s AND step = %(step)s RETURNING *)
        SELECT c.identity, c.outcome, c.corrected_by, o.key, o.position, o.value AS input, o.blob,
            c.made_from = md5(concat(o.value, o.blob, s.output)) OR (%(source)s::text IS NOT NULL AND s.output IS NULL)
            AS stands
        FROM taken c
        LEFT JOIN input_rows(%(run)s, %(origin)s) o ON coalesce(o.identity, o.key) = c.identity
        LEFT JOIN items s ON (s.run_id, s.step, s.position) = (c.run_id, %(source)s, o.position)""",
        run=run_id, step=step, origin=origin, source=source,
    )  # fmt: skip


async def model_of(conn: Connection, run_id: int, step: str) -> str | None:
    """The model that answered for the step, if the run paid for any of its calls."""
    sql = """SELECT mode() WITHIN GROUP (ORDER BY model) AS model FROM (
        SELECT model FROM calls WHERE run_id = %s AND step = %s AND model IS NOT NULL LIMIT 1000) some_calls"""
    return (await one(conn, sql, run_id, step))["model"]
