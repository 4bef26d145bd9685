"""The effect ledger: each action's intent, then its outcome."""

from typing import Any, Literal

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many


async def of_item(conn: Connection, lineage: str, identity: str, tool: str) -> list[Row]:
    rows = await many(
        conn, "SELECT * FROM effects WHERE (lineage, identity, tool) = (%s, %s, %s)", lineage, identity, tool
    )
    return sorted(rows, key=lambda row: row["id"])


async def of_departed(conn: Connection, lineage: str, run_id: int, origin: str) -> list[Row]:
    """The actions of items that the run's input no longer has."""
    return await many(
        conn,
        """SELECT identity, item_key, proposal FROM effects
        WHERE lineage = %(lineage)s AND status <> 'not_done' AND identity = ANY(ARRAY(
            SELECT identity FROM effects WHERE lineage = %(lineage)s AND identity <> ''
            EXCEPT SELECT coalesce(identity, key) FROM inputs WHERE run_id = %(run)s AND name = %(origin)s))""",
        lineage=lineage, run=run_id, origin=origin,
    )  # fmt: skip


async def begin(conn: Connection, intent: Row) -> bool:
    """Record that try number `tries` is about to be sent. False if another run of the lineage got there first."""
    changed = await change(
        conn,
        """INSERT INTO effects (key, lineage, identity, tool, proposal, contents, run_id, step, item_key, args, status,
                                tries, allowed_by)
        VALUES (%(key)s, %(lineage)s, %(identity)s, %(tool)s, %(proposal)s, %(contents)s, %(run_id)s, %(step)s,
                %(item_key)s, %(args)s, 'begun', %(tries)s, %(allowed_by)s)
        ON CONFLICT (key) DO UPDATE SET status = 'begun', tries = excluded.tries, run_id = excluded.run_id,
            step = excluded.step, args = excluded.args, contents = excluded.contents,
            allowed_by = excluded.allowed_by, result = NULL, settled_by = NULL, settled_at = NULL
        WHERE effects.tries = excluded.tries - 1 AND effects.status <> 'done'""",
        **intent | {"args": Json(intent["args"])},
    )
    return changed == 1


async def settle(conn: Connection, key: str, status: Literal["done", "not_done"], result: Any, settled_by: str) -> None:
    await change(
        conn,
        """UPDATE effects SET status = %s, result = %s, settled_by = %s, settled_at = now()
        WHERE key = %s AND status <> 'done'""",
        status, Json(result), settled_by, key,
    )  # fmt: skip


async def page(conn: Connection, run_id: int, after: int, limit: int) -> list[Row]:
    return await many(
        conn,
        """SELECT id, key AS idempotency_key, step, item_key AS key, tool, args, status, tries, result, allowed_by,
            settled_by, created_at, settled_at
        FROM effects WHERE run_id = %s AND id > %s ORDER BY id LIMIT %s""",
        run_id, after, limit,
    )  # fmt: skip


async def steps_that_acted(conn: Connection, lineage: str) -> set[str]:
    """Of the steps with one item."""
    return {
        row["step"]
        for row in await many(conn, "SELECT step FROM effects WHERE lineage = %s AND identity = ''", lineage)
    }
