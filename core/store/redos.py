"""The rows that a person wants asked anew. An edit or a fork would otherwise give them their old replies.

An entry with the empty identity stands for all items of its step.
"""

from .database import Connection, change
from .items import IDENTITY, ORIGIN

_ITEMS = f"""SELECT md5({IDENTITY})::uuid AS identity, round FROM items i {ORIGIN}
    WHERE run_id = %(run)s AND step = %(step)s"""
_OR_RENEW = " ON CONFLICT (run_id, step, identity) DO UPDATE SET round = greatest(redos.round, excluded.round)"


async def add(conn: Connection, run_id: int, step: str, origin: str | None, positions: list[int]) -> None:
    """For items that have just got their new round."""
    sql = f"""INSERT INTO redos SELECT %(run)s, %(step)s, identity, max(round)
        FROM ({_ITEMS} AND i.position = ANY(%(positions)s::int[])) redone GROUP BY identity"""
    await change(conn, sql + _OR_RENEW, run=run_id, step=step, origin=origin, positions=positions)


async def add_child(conn: Connection, run_id: int, step: str, redone_in: int) -> None:
    """A subplan's step is redone with its supervisor."""
    await change(conn, "INSERT INTO redos VALUES (%s, %s, md5('')::uuid, %s)" + _OR_RENEW, run_id, step, redone_in)


async def copy(conn: Connection, parent_id: int, run_id: int) -> None:
    sql = "INSERT INTO redos SELECT %s, step, identity, round FROM redos WHERE run_id = %s"
    await change(conn, sql, run_id, parent_id)


async def hand_on(conn: Connection, run_id: int, heirs: list[tuple[str, str]]) -> None:
    """From the first step of each pair to the second, with those of their subplans' steps."""
    sql = """INSERT INTO redos SELECT run_id, heir || substr(step, length(giver) + 1), identity, max(round)
        FROM redos JOIN unnest(%s::text[], %s::text[]) pairs (giver, heir) ON giver = substring(step, '^[^/[]+')
        WHERE run_id = %s GROUP BY 1, 2, 3"""
    await change(conn, sql + _OR_RENEW, [giver for giver, _ in heirs], [heir for _, heir in heirs], run_id)


async def forget_answered(conn: Connection, run_id: int, step: str, origin: str | None) -> None:
    """Of a step that is done. A new reply is taken before any older one, but a failed row has none."""
    named = {"run": run_id, "step": step, "origin": origin}
    of_step = "FROM redos WHERE run_id = %(run)s AND step = %(step)s"
    if await change(conn, f"SELECT {of_step} LIMIT 1", **named):
        failed = f"SELECT identity FROM ({_ITEMS} AND status = 'failed') failed"
        sql = f"DELETE {of_step} AND identity = ANY(ARRAY(SELECT identity {of_step} EXCEPT {failed}))"
        await change(conn, sql, **named)
