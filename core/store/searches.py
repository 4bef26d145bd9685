"""The newest search for each step's candidates. It lasts as long as the step."""

from .database import Connection, change, many

PART_BYTES = 4 * 1024 * 1024


async def get(conn: Connection, lineage: str, step: str, subject: str) -> bytes | None:
    """A fork finds its parent's."""
    sql = """SELECT content FROM searches WHERE step = %(step)s AND run_id = (
            SELECT run_id FROM runs r JOIN searches ON (run_id, step, part) = (r.id, %(step)s, 0)
            WHERE lineage = %(lineage)s AND subject = %(subject)s LIMIT 1)
        ORDER BY part"""
    parts = await many(conn, sql, lineage=lineage, step=step, subject=subject)
    return b"".join(row["content"] for row in parts) or None


async def put(conn: Connection, run_id: int, step: str, subject: str, found: bytes) -> None:
    """Under the run's row lock. Nothing is kept for a step that an edit has removed meanwhile."""
    await change(conn, "DELETE FROM searches WHERE (run_id, step) = (%s, %s)", run_id, step)
    sql = "INSERT INTO searches SELECT run_id, id, %s, %s, %b FROM steps WHERE (run_id, id) = (%s, %s)"
    for part, start in enumerate(range(0, len(found), PART_BYTES)):
        await change(conn, sql, part, subject, found[start : start + PART_BYTES], run_id, step)
