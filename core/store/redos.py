"""The rows that a person wants asked anew. An edit or a fork would otherwise give them their old replies."""

from .database import Connection, change


async def add(conn: Connection, run_id: int, step: str, origin: str | None, positions: list[int]) -> None:
    """For items that have just got their new round."""
    await change(
        conn,
        """INSERT INTO redos SELECT run_id, step, md5(coalesce(identity, key_of_row, ''))::uuid, max(round) FROM items i
        LEFT JOIN LATERAL (SELECT identity, key AS key_of_row FROM input_rows(%(run)s, %(origin)s)
            WHERE position = i.position LIMIT 1) o ON true
        WHERE run_id = %(run)s AND step = %(step)s AND position = ANY(%(positions)s::int[])
        GROUP BY 1, 2, 3 ON CONFLICT (run_id, step, identity) DO UPDATE SET round = excluded.round""",
        run=run_id, step=step, origin=origin, positions=positions,
    )  # fmt: skip


async def copy(conn: Connection, parent_id: int, run_id: int) -> None:
    sql = "INSERT INTO redos SELECT %s, step, identity, round FROM redos WHERE run_id = %s"
    await change(conn, sql, run_id, parent_id)


async def forget(conn: Connection, run_id: int, step: str) -> None:
    """Once every row has its new reply, which from then on is taken before any older one."""
    await change(conn, "DELETE FROM redos WHERE run_id = %s AND step = %s", run_id, step)
