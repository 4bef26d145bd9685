"""What a person should know about a run, although nothing failed."""

from collections import defaultdict

from ..spec.resources.common import Notice
from .database import Connection, change, many

MOST_OF_A_CODE = 20


async def add(conn: Connection, run_id: int, code: str, message: str) -> None:
    """Adds nothing if the same notice stands already, or enough of its kind."""
    sql = """INSERT INTO notices (run_id, code, message) SELECT %(run)s, %(code)s, %(message)s
        FROM notices WHERE run_id = %(run)s AND code = %(code)s
        HAVING count(*) < %(most)s AND count(*) FILTER (WHERE message = %(message)s) = 0"""
    await change(conn, sql, run=run_id, code=code, message=message, most=MOST_OF_A_CODE)


async def of_runs(conn: Connection, run_ids: list[int]) -> dict[int, list[Notice]]:
    found: dict[int, list[Notice]] = defaultdict(list)
    for row in await many(conn, "SELECT * FROM notices WHERE run_id = ANY(%s::bigint[]) ORDER BY id", run_ids):
        found[row["run_id"]].append(Notice(**row))
    return found


async def remove(conn: Connection, run_id: int, codes: list[str]) -> None:
    await change(conn, "DELETE FROM notices WHERE run_id = %s AND code = ANY(%s::text[])", run_id, codes)


async def withdraw(conn: Connection, run_id: int, message: str) -> None:
    await change(conn, "DELETE FROM notices WHERE run_id = %s AND message = %s", run_id, message)
