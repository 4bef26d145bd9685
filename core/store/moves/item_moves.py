"""Making items, starting them over and removing them."""

from dataclasses import dataclass

from psycopg.types.json import Json

from ...spec import transitions
from ...spec.errors import WrittenFailure
from ...spec.expressions import bare
from ...spec.transitions import Move
from ..database import Connection, change, many, maybe, one
from ..records import StepRecord, attempt_name
from .item_sql import GUARD, NO_RESULT, NO_WAIT, SOURCE_STATUS, at_positions


async def add_one(conn: Connection, run_id: int, step: StepRecord) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse) VALUES (%s, %s, %s, %s, %s, %s)
        ON CONFLICT DO NOTHING""",
        run_id, step.id, step.parent_position or 1, step.spec.id, step.round, step.reuse,
    )  # fmt: skip


_LAST = "(SELECT coalesce(max(position), 0) FROM items WHERE run_id = %(run)s AND step = %(step)s)"
_FROM_INPUT = """INSERT INTO items (run_id, step, position, key, round, reuse)
    SELECT %(run)s, id, r.position, key, round, reuse FROM steps, input_rows(%(run)s, %(name)s) r
    WHERE run_id = %(run)s AND id = %(step)s"""


async def add_from_input(conn: Connection, run_id: int, step: StepRecord, name: str, most: int | None = None) -> None:
    """For the rows after the step's last item: all, or about `most`, a multiple of its batch."""
    named = {"run": run_id, "step": step.id, "name": name}
    sql = f"""SELECT last, (SELECT min(position) FROM input_rows(%(run)s, %(name)s) WHERE position > last) AS next
        FROM {_LAST} known (last)"""
    found = await one(conn, sql, **named)
    if found["next"] is not None:
        size = step.spec.batch
        until = (found["next"] - 1) // size * size + most if most else 2**31 - 1
        sql = _FROM_INPUT + " AND r.position > %(after)s::int AND r.position <= %(until)s::int"
        await change(conn, sql, **named, after=found["last"], until=until)


async def add_in_gaps(conn: Connection, run_id: int, step: str, name: str, positions: list[int]) -> None:
    """For rows that have their old places back, before the step's last item."""
    sql = f"{_FROM_INPUT} AND r.position = ANY(%(positions)s::int[]) AND r.position < {_LAST} ON CONFLICT DO NOTHING"
    await change(conn, sql, run=run_id, step=step, name=name, positions=positions)


async def add_skipping(conn: Connection, run_id: int, step: StepRecord, origin: str, wanted: list[int]) -> None:
    """Before the step opens: every row is skipped but these. Those of a step that follows another are left to come."""
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, status, round, reuse)
        SELECT %(run)s, %(step)s, position, key, CASE WHEN is_wanted THEN 'pending' ELSE 'skipped' END, %(round)s, true
        FROM (SELECT position, key, position = ANY(%(wanted)s::int[]) AS is_wanted FROM input_rows(%(run)s, %(name)s)) r
        WHERE NOT (is_wanted AND %(follows)s)""",
        run=run_id, step=step.id, round=step.round, name=origin, wanted=wanted,
        follows=bare(step.spec.for_each or "") != origin,
    )  # fmt: skip


_AWAITS_SOURCE = "run_id = %(run)s AND waits_for = 'source' AND wait_subject = %(step)s"


async def add_from_step(conn: Connection, run_id: int, step: StepRecord, source: str) -> None:
    """An item for each result of the source. One that waits for its own goes on, or is left behind if none came."""
    named = {"run": run_id, "step": step.id, "source": source}
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse)
        SELECT run_id, %(step)s, position, key, %(round)s, %(reuse)s FROM items
        WHERE run_id = %(run)s AND step = %(source)s AND status = 'succeeded' ON CONFLICT DO NOTHING""",
        **named, round=step.round, reuse=step.reuse,
    )  # fmt: skip
    await change(
        conn, f"UPDATE items i SET {NO_WAIT} WHERE {_AWAITS_SOURCE} AND {SOURCE_STATUS} = 'succeeded'", **named
    )


async def leave_behind(conn: Connection, run_id: int, step: str, source: str) -> None:
    """The source has ended without a result for these. Where it failed, the cells that they had stay to be seen."""
    named = {"run": run_id, "step": step, "source": source}
    has_failed = """EXISTS (SELECT FROM items s
        WHERE (s.run_id, s.step, s.position) = (i.run_id, %(source)s, i.position)
        AND (status = 'failed' OR status = 'skipped' AND output IS NOT NULL) OFFSET 0)"""
    sql = f"""UPDATE items i SET status = %(reaches)s, {NO_WAIT}
        WHERE {_AWAITS_SOURCE} AND output IS NOT NULL AND {has_failed}"""
    await change(conn, sql, **named, reaches=transitions.ITEM_LEAVE_BEHIND.reaches)
    await change(conn, f"DELETE FROM items WHERE {_AWAITS_SOURCE}", **named)


async def add_failed(conn: Connection, run_id: int, step: StepRecord, error: WrittenFailure) -> None:
    """The one item of a step whose list of items could not be made."""
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, status, round, reuse, error, revision)
        SELECT id, %s, 1, %s, 'failed', %s, false, %s, revision FROM runs WHERE id = %s""",
        step.id, step.spec.id, step.round, Json(error), run_id,
    )  # fmt: skip


async def remove(conn: Connection, run_id: int, steps: list[str], positions: list[int] | None = None) -> None:
    sql = "DELETE FROM items WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])" + at_positions(positions)
    await change(conn, sql, run=run_id, steps=steps, positions=positions)


async def erase(conn: Connection, run_id: int, steps: list[str], positions: list[int]) -> None:
    """With what they were in earlier revisions."""
    await remove(conn, run_id, steps, positions)
    sql = "DELETE FROM item_history WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])" + at_positions(positions)
    await change(conn, sql, run=run_id, steps=steps, positions=positions)


async def renumber(conn: Connection, run_id: int, step: str, name: str, positions: list[int]) -> list[int]:
    """Give the items their rows' keys. Returns the positions of those that had another."""
    key = "(SELECT key FROM input_rows(%(run)s, %(name)s) WHERE position = i.position)"
    sql = f"""UPDATE items i SET key = {key}
        WHERE run_id = %(run)s AND step = %(step)s AND key <> {key}{at_positions(positions)} RETURNING position"""
    return [row["position"] for row in await many(conn, sql, run=run_id, step=step, name=name, positions=positions)]


async def shelve(conn: Connection, run_id: int) -> None:
    """Show as pending what nobody is working on any more."""
    sql = f"""UPDATE items SET status = %(reaches)s WHERE {GUARD} AND ready AND step = ANY(ARRAY(
        SELECT step FROM item_counts WHERE {GUARD} AND n > 0))"""
    await change(conn, sql, **transitions.ITEM_SHELVE.params, run=run_id)


@dataclass(frozen=True)
class Restart:
    """How items start over."""

    move: Move
    reuse: bool | None  # they may take earlier replies, or else read and ask anew. None: as before, unless they failed
    hint: str | None = None
    reads_again: bool = False  # they do not keep the text that they were given


async def start_over(
    conn: Connection, run_id: int, step: str, source: str | None, how: Restart, positions: list[int] | None = None,
    keys: list[str] | None = None,
) -> list[int]:  # fmt: skip
    """Give the items a new round. Their cells stay to be seen meanwhile. Returns their positions.

    An item that follows one of `source` waits for that to have a result.
    """
    rows = await many(
        conn,
        f"""UPDATE items i SET status = %(reaches)s, round = (SELECT nextval('rounds')),
            reuse = coalesce(%(reuse)s, reuse AND status <> 'failed'),
            keeps_cells = status = 'failed' AND states IS NOT NULL AND %(keeps)s, earlier = attempts, failures = 0,
            output = CASE WHEN states IS NOT NULL THEN output END, error = NULL, batch_leader = NULL,
            reading = CASE WHEN NOT %(reads)s THEN reading END, unread = CASE WHEN NOT %(reads)s THEN unread END,
            ocr = ocr AND NOT %(reads)s, hint = coalesce(%(hint)s, hint), wait_reason = NULL, wake_at = NULL,
            (waits_for, wait_subject) = (SELECT 'source', step WHERE %(source)s::text IS NOT NULL
                AND {SOURCE_STATUS} IS DISTINCT FROM 'succeeded')
        WHERE {GUARD} AND step = %(step)s{at_positions(positions)}
          AND (%(keys)s::text[] IS NULL OR key = ANY(%(keys)s::text[]))
        RETURNING position""",
        **how.move.params, run=run_id, step=step, source=source, keys=keys, positions=positions, hint=how.hint,
        reuse=how.reuse, reads=how.reads_again, keeps=how.move is not transitions.ITEM_REDO,
    )  # fmt: skip
    return [row["position"] for row in rows]


async def recombine(conn: Connection, run_id: int, step: str, position: int) -> str | None:
    """Have a subplan item wait for its children again, in its last attempt. Returns that attempt's name.

    The round is new, so that what a worker is combining just now is dropped.
    """
    sql = f"""UPDATE items SET status = %(reaches)s, round = nextval('rounds'), reuse = true, {NO_RESULT},
            failures = greatest(attempts - earlier - 1, 0), waits_for = 'children', wait_subject = NULL,
            wait_reason = NULL, wake_at = NULL
        WHERE {GUARD} AND (step, position) = (%(step)s, %(position)s)
        RETURNING round, earlier + failures + 1 AS attempt"""
    row = await maybe(conn, sql, **transitions.ITEM_RECOMBINE.params, run=run_id, step=step, position=position)
    return None if row is None else attempt_name(row["round"], row["attempt"])


async def reject_all(conn: Connection, run_id: int, step: str) -> None:
    sql = f"UPDATE items SET status = %(reaches)s, {NO_WAIT}, {NO_RESULT} WHERE {GUARD} AND step = %(step)s"
    await change(conn, sql, **transitions.ITEM_REJECT.params, run=run_id, step=step)


async def remove_all(conn: Connection, run_id: int) -> None:
    await change(conn, "DELETE FROM items WHERE run_id = %s", run_id)
