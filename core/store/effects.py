"""Reading the ledger. It is changed in `moves/action_moves.py`."""

from datetime import datetime

from ..spec.jsons import Row
from .database import Connection, many, one_record, records
from .moves.action_moves import THIS_TRY
from .records import Effect, RunRecord

_EFFECTS = """SELECT id, key, identity, tool, proposal, contents, run_id, step, item_key, args, tries, allowed_by,
    status, result, settled_by, send_again, sent_in, found_in, tried_at FROM effects"""


async def of_item(conn: Connection, lineage: str, identity: str, tool: str) -> list[Effect]:
    sql = """ WHERE lineage = %(lineage)s AND hashtext(identity) = hashtext(%(identity)s) AND identity = %(identity)s
        AND tool = %(tool)s"""
    found = await records(conn, Effect, _EFFECTS + sql, lineage=lineage, identity=identity, tool=tool)
    return sorted(found, key=lambda effect: effect.id)


async def lock(conn: Connection, key: str) -> Effect:
    return await one_record(conn, Effect, _EFFECTS + " WHERE key = %s FOR NO KEY UPDATE", key)


async def loose_ends(conn: Connection, run_id: int) -> list[Effect]:
    """The run's actions of unknown outcome that nobody has given up, and that no item has ended with."""
    sql = """ WHERE run_id = %(run)s AND status = 'begun' AND settled_by IS NULL AND (step, item_key) NOT IN (
        SELECT step, key FROM items WHERE run_id = %(run)s AND status IN ('succeeded', 'failed', 'skipped', 'rejected'))
        ORDER BY key FOR NO KEY UPDATE"""
    return await records(conn, Effect, _EFFECTS + sql, run=run_id)


async def of_departed(conn: Connection, lineage: str, run_id: int, origin: str) -> list[Effect]:
    """The actions of items that the run's input no longer has."""
    sql = f"""WITH departed AS MATERIALIZED (
            SELECT identity FROM effects WHERE lineage = %(lineage)s AND identity <> ''
            EXCEPT SELECT coalesce(identity, key) FROM input_rows(%(run)s, %(origin)s))
        SELECT e.* FROM departed d, LATERAL ({_EFFECTS} WHERE lineage = %(lineage)s AND status <> 'not_done'
            AND hashtext(identity) = hashtext(d.identity) AND identity = d.identity OFFSET 0) e"""
    return await records(conn, Effect, sql, lineage=lineage, run=run_id, origin=origin)


async def departures(conn: Connection, run_id: int, origin: str) -> dict[str, datetime]:
    """When each row that is gone from the input went, by its identity."""
    sql = """SELECT coalesce(identity, key) AS identity, gone_at FROM row_history
        WHERE run_id = %s AND name = %s AND gone_at IS NOT NULL"""
    return {row["identity"]: row["gone_at"] for row in await many(conn, sql, run_id, origin)}


async def page(conn: Connection, run: RunRecord, after: int, limit: int) -> list[Row]:
    """The run's own actions, and those of its lineage's deleted runs, which would otherwise show nowhere."""
    sql = f"""SELECT e.* FROM (SELECT %(run)s UNION SELECT run_id FROM deleted_runs WHERE lineage = %(lineage)s) r (id),
        LATERAL (SELECT id, key AS idempotency_key, step, item_key AS key, tool, args, status, tries, result,
                allowed_by, settled_by, created_at, settled_at, to_json(earlier_tries || {THIS_TRY}) AS history
            FROM effects WHERE run_id = r.id AND id > %(after)s ORDER BY id LIMIT %(limit)s) e
        ORDER BY id LIMIT %(limit)s"""
    return await many(conn, sql, run=run.id, lineage=run.lineage, after=after, limit=limit)


async def steps_that_acted(conn: Connection, lineage: str) -> set[str]:
    """Of the steps with one item."""
    sql = "SELECT step FROM effects WHERE lineage = %s AND hashtext(identity) = hashtext('') AND identity = ''"
    return {row["step"] for row in await many(conn, sql, lineage)}
