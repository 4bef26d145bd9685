"""The files that a thread's input has, or once had."""

from .database import Connection, many


async def blobs_by_key(conn: Connection, run_id: int, name: str, as_given: str) -> list[dict[str, str | None]]:
    """Of the dataset `as_given`, of the input, and of the rows that have left it. An erased row has no blob."""
    present = "SELECT key, blob FROM input_rows(%s, %s) WHERE blob IS NOT NULL"
    gone = "SELECT key, blob FROM row_history WHERE run_id = %s AND name = %s AND gone_at IS NOT NULL"
    found = [
        await many(conn, present, run_id, as_given),
        await many(conn, present, run_id, name),
        await many(conn, gone, run_id, name),
    ]
    return [{row["key"]: row["blob"] for row in rows} for rows in found]
