"""Items: making them, finding the ready ones, reading results and starting them over."""

from typing import Any

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many, maybe
from .records import Item, StepRecord

# The input that an item came from. LIMIT keeps this a look-up by key for each item.
_ORIGIN = """LEFT JOIN LATERAL (
    SELECT * FROM inputs WHERE (run_id, name, position) = (i.run_id, %(origin)s, i.position) LIMIT 1) o ON true"""
_IDENTITY = "coalesce(o.identity, o.key, '')"
_SOURCE_OUTPUT = "(SELECT output FROM items WHERE (run_id, step, position) = (i.run_id, %(source)s, i.position))"
_MADE_FROM = f"md5(concat(o.value, o.blob, {_SOURCE_OUTPUT}))"


async def add_one(conn: Connection, run_id: int, step: StepRecord) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse) VALUES (%s, %s, %s, %s, %s, %s)
        ON CONFLICT DO NOTHING""",
        run_id, step.id, step.parent_position or 1, step.spec.id, step.round, step.reuse,
    )  # fmt: skip


async def add_from_input(conn: Connection, run_id: int, step: StepRecord, name: str) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse)
        SELECT run_id, %s, position, key, %s, %s FROM inputs WHERE run_id = %s AND name = %s ON CONFLICT DO NOTHING""",
        step.id, step.round, step.reuse, run_id, name,
    )  # fmt: skip


async def add_from_step(conn: Connection, run_id: int, step: StepRecord, source: str) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse)
        SELECT run_id, %s, position, key, %s, %s FROM items WHERE run_id = %s AND step = %s AND status = 'succeeded'
        ON CONFLICT DO NOTHING""",
        step.id, step.round, step.reuse, run_id, source,
    )  # fmt: skip


async def ready(
    conn: Connection, run_id: int, step: str, origin: str | None, source: str | None,
    after: int, until: int, busy: list[int], limit: int,
) -> list[Item]:  # fmt: skip
    """Items to work on, in order. One that is `running` and not `busy` here was left by an earlier worker."""
    rows = await many(
        conn,
        f"""SELECT i.step, i.position, i.key, i.round, i.reuse, i.attempts, i.earlier, i.failures, i.error, i.hint,
            {_IDENTITY} AS identity, o.value AS input, o.blob,
            {_SOURCE_OUTPUT} AS source_output,
            (SELECT CASE WHEN made_from = {_MADE_FROM} THEN outcome END FROM corrections
             WHERE (run_id, step, identity) = (i.run_id, i.step, {_IDENTITY})) AS correction
        FROM (SELECT * FROM items WHERE run_id = %(run)s AND step = %(step)s
                AND position > %(after)s AND position <= %(until)s
                AND status IN ('pending', 'running') AND position <> ALL(%(busy)s::int[])
              ORDER BY position LIMIT %(limit)s) i {_ORIGIN} ORDER BY i.position""",
        run=run_id, step=step, origin=origin, source=source, after=after, until=until, busy=busy, limit=limit,
    )  # fmt: skip
    return [Item(**row) for row in rows]


async def page(
    conn: Connection, run_id: int, step: str, origin: str | None, after: int, limit: int,
    status: str | None = None, key: str | None = None,
) -> list[Row]:  # fmt: skip
    return await many(
        conn,
        f"""SELECT i.step, i.position, i.key, i.status, i.attempts, i.version, i.output, i.evidence, i.error,
            {_IDENTITY} AS identity, o.value AS input, o.blob
        FROM (SELECT * FROM items WHERE run_id = %(run)s AND step = %(step)s AND position > %(after)s
                AND (%(status)s::text IS NULL OR status = %(status)s) AND (%(key)s::text IS NULL OR key = %(key)s)
              ORDER BY position LIMIT %(limit)s) i {_ORIGIN} ORDER BY i.position""",
        run=run_id, step=step, origin=origin, after=after, limit=limit, status=status, key=key,
    )  # fmt: skip


async def failure_kinds(conn: Connection, run_id: int, step: str) -> list[Row]:
    """The failed items of a step by error code, each with its first example."""
    return await many(
        conn,
        """SELECT DISTINCT ON (error->>'code') key, error, count(*) OVER (PARTITION BY error->>'code') AS items
        FROM items WHERE run_id = %s AND step = %s AND status = 'failed' ORDER BY error->>'code', position""",
        run_id, step,
    )  # fmt: skip


async def unknown_keys(conn: Connection, run_id: int, steps: list[str], keys: list[str]) -> list[str]:
    sql = """SELECT unnest(%s::text[]) AS key EXCEPT SELECT key FROM items WHERE run_id = %s AND step = ANY(%s::text[])
        ORDER BY 1"""
    return [row["key"] for row in await many(conn, sql, keys, run_id, steps)]


async def start_over(
    conn: Connection, run_id: int, step: str, statuses: list[str], *,
    keys: list[str] | None = None, positions: list[int] | None = None, hint: str | None = None,
) -> list[int]:  # fmt: skip
    """Give the items a new round, in which they make new calls. Returns their positions."""
    rows = await many(
        conn,
        """UPDATE items SET status = 'pending', round = (SELECT nextval('rounds')), reuse = false, earlier = attempts,
            failures = 0, output = NULL, evidence = NULL, error = NULL, hint = coalesce(%(hint)s, hint)
        WHERE run_id = %(run)s AND step = %(step)s AND status = ANY(%(statuses)s::text[])
          AND (%(keys)s::text[] IS NULL OR key = ANY(%(keys)s::text[]))
          AND (%(positions)s::int[] IS NULL OR position = ANY(%(positions)s::int[]))
        RETURNING position""",
        run=run_id, step=step, statuses=statuses, keys=keys, positions=positions, hint=hint,
    )  # fmt: skip
    return [row["position"] for row in rows]


async def remove(conn: Connection, run_id: int, steps: list[str], positions: list[int] | None = None) -> None:
    await change(
        conn,
        """DELETE FROM items WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])
        AND (%(positions)s::int[] IS NULL OR position = ANY(%(positions)s::int[]))""",
        run=run_id, steps=steps, positions=positions,
    )  # fmt: skip


async def hold(conn: Connection, run_id: int, item: Item) -> bool:
    """Mark the item as waiting. False if it has been started over meanwhile."""
    sql = "UPDATE items SET status = 'waiting' WHERE (run_id, step, position, round) = (%s, %s, %s, %s)"
    return await change(conn, sql, run_id, item.step, item.position, item.round) == 1


async def is_current(conn: Connection, run_id: int, item: Item) -> bool:
    sql = "SELECT 1 FROM items WHERE (run_id, step, position, round) = (%s, %s, %s, %s)"
    return await maybe(conn, sql, run_id, item.step, item.position, item.round) is not None


async def release(conn: Connection, run_id: int, step: str, position: int) -> bool:
    """Let a waiting item go on with its attempt."""
    sql = "UPDATE items SET status = 'pending' WHERE (run_id, step, position, status) = (%s, %s, %s, 'waiting')"
    return await change(conn, sql, run_id, step, position) == 1


async def shelve(conn: Connection, run_id: int, statuses: list[str]) -> None:
    """Show as pending what nobody is working on any more."""
    await change(
        conn,
        """UPDATE items SET status = 'pending'
        WHERE run_id = %(run)s AND status = ANY(%(statuses)s::text[]) AND step = ANY(ARRAY(
            SELECT step FROM item_counts WHERE run_id = %(run)s AND status = ANY(%(statuses)s::text[]) AND n > 0))""",
        run=run_id, statuses=statuses,
    )  # fmt: skip


async def correct(
    conn: Connection, run_id: int, item: Row, origin: str | None, source: str | None, output: Any, who: str
) -> None:
    await change(
        conn,
        """UPDATE items SET status = 'succeeded', round = nextval('rounds'), output = %s, error = NULL, evidence = %s
        WHERE (run_id, step, position) = (%s, %s, %s)""",
        Json(output), item["evidence"] and Json(item["evidence"]), run_id, item["step"], item["position"],
    )  # fmt: skip
    await change(
        conn,
        f"""INSERT INTO corrections
        SELECT i.run_id, i.step, {_IDENTITY}, {_MADE_FROM}, json_build_object('output', output, 'evidence', evidence),
            %(who)s
        FROM items i {_ORIGIN} WHERE (i.run_id, i.step, i.position) = (%(run)s, %(step)s, %(position)s)
        ON CONFLICT (run_id, step, identity) DO UPDATE
        SET made_from = excluded.made_from, outcome = excluded.outcome, corrected_by = excluded.corrected_by""",
        run=run_id, step=item["step"], position=item["position"], origin=origin, source=source, who=who,
    )  # fmt: skip


async def copy_corrections(conn: Connection, source_run: int, run_id: int) -> None:
    sql = """INSERT INTO corrections
        SELECT %s, step, identity, made_from, outcome, corrected_by FROM corrections WHERE run_id = %s"""
    await change(conn, sql, run_id, source_run)


async def drop_corrections(conn: Connection, run_id: int, step: str) -> None:
    await change(conn, "DELETE FROM corrections WHERE run_id = %s AND step = %s", run_id, step)


async def recombine(conn: Connection, run_id: int, step: str, position: int) -> None:
    """Have a finished subplan item wait for its children again, in the attempt that made them."""
    await change(
        conn,
        """UPDATE items SET status = 'waiting', output = NULL, error = NULL,
            failures = greatest(attempts - earlier - 1, 0)
        WHERE (run_id, step, position) = (%s, %s, %s) AND status IN ('succeeded', 'failed')""",
        run_id, step, position,
    )  # fmt: skip


async def add_failed(conn: Connection, run_id: int, step: StepRecord, error: Row) -> None:
    """The one item of a step whose list of items could not be made."""
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, status, round, reuse, error)
        VALUES (%s, %s, 1, %s, 'failed', %s, false, %s)""",
        run_id, step.id, step.spec.id, step.round, Json(error),
    )  # fmt: skip


async def reject_all(conn: Connection, run_id: int, step: str) -> None:
    await change(
        conn,
        "UPDATE items SET status = 'rejected' WHERE run_id = %s AND step = %s AND status = 'pending'",
        run_id,
        step,
    )
