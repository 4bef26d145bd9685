"""Signals from outside, and the waits that they or time end.

A run's signals are a log. Each wait takes the oldest one for its item that none of the item's other waits has taken.

A signal names a keyless row by the number that it had at the time, which `row_history` tells. A fork keeps that much of
its parent's past: the parent's last revision is its revision 0, and the earlier ones are below that.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, many, maybe, one_record, plan_by_key, plan_freely, text_set
from .records import OpenItem, Place


@dataclass(frozen=True)
class WaitStanding:
    """Of one wait. Without a signal for it, `number` and `sent_at` are None."""

    now: datetime
    began_at: datetime
    is_taken: bool
    number: int | None
    sent_at: datetime | None
    data: Any


async def add(
    conn: Connection, run_id: int, name: str, key: str | None, data: object, id: str | None, who: str
) -> None:
    sql = "INSERT INTO signals (run_id, name, key, data, id, sent_by) VALUES (%s, %s, %s, %s, %s, %s)"
    await change(conn, sql, run_id, name, key or "", Json(data), id, who)


async def is_known(conn: Connection, run_id: int, id: str) -> bool:
    return await maybe(conn, "SELECT 1 FROM signals WHERE run_id = %s AND id = %s", run_id, id) is not None


async def page(conn: Connection, run_id: int, after: int, limit: int) -> list[Row]:
    sql = """SELECT number, name, nullif(key, '') AS key, id, data, sent_by, created_at,
            CASE WHEN revision < 1 THEN 1 ELSE revision END AS revision
        FROM signals WHERE run_id = %s AND number > %s ORDER BY number LIMIT %s"""
    return await many(conn, sql, run_id, after, limit)


async def listeners(conn: Connection, run_id: int, name: str, key: str | None) -> list[Place]:
    sql = "SELECT step, position FROM waits WHERE run_id = %(run)s AND listens_for = %(name)s"
    keyed = " AND hashtext(key) = hashtext(%(key)s) AND key = %(key)s" if key else ""
    return [(row["step"], row["position"]) for row in await many(conn, sql + keyed, run=run_id, name=name, key=key)]


async def standing(
    conn: Connection, run_id: int, series: str, ordinal: int, signal: str | None, item: OpenItem, origin: str | None,
    since: datetime | None,
) -> WaitStanding:  # fmt: skip
    """A signal that was sent before `since` was meant for an earlier night, or for other rows of input `origin`."""
    return await one_record(
        conn,
        WaitStanding,
        """WITH series AS MATERIALIZED (SELECT * FROM waits WHERE run_id = %(run)s AND series = %(series)s),
        keys AS MATERIALIZED (
            SELECT key, until FROM row_history WHERE (run_id, name, position) = (%(run)s, %(origin)s, %(position)s)
            UNION ALL SELECT %(key)s, NULL)
        SELECT now(), coalesce(w.began_at, now()) AS began_at, w.taken IS NOT NULL AS is_taken,
            s.number, s.created_at AS sent_at, s.data
        FROM (SELECT) always LEFT JOIN series w ON w.ordinal = %(ordinal)s LEFT JOIN LATERAL (
            SELECT * FROM signals WHERE run_id = %(run)s AND number = coalesce(w.taken, (
                SELECT number FROM signals sent WHERE run_id = %(run)s AND name = %(signal)s
                    AND hashtext(key) = ANY(ARRAY(SELECT hashtext(key) FROM keys) || hashtext(''))
                    AND key IN ('', (SELECT key FROM keys WHERE until IS NULL OR until > coalesce(sent.revision, 0)
                        ORDER BY until LIMIT 1))
                    AND created_at >= coalesce(%(since)s::timestamptz, '-infinity')
                    AND NOT EXISTS (SELECT FROM series WHERE taken = number)
                ORDER BY number + 0 LIMIT 1))
            LIMIT 1) s ON true""",
        run=run_id,
        series=series,
        ordinal=ordinal,
        signal=signal,
        key=item.key,
        origin=origin,
        position=item.position,
        since=since,
    )


async def note_wait(
    conn: Connection, run_id: int, series: str, ordinal: int, item: OpenItem, listens_for: str | None, taken: int | None
) -> None:
    await change(
        conn,
        """INSERT INTO waits (run_id, series, ordinal, step, position, key, listens_for, taken)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT (run_id, series, ordinal) DO UPDATE
        SET position = excluded.position, key = excluded.key, listens_for = excluded.listens_for, taken = excluded.taken
        """,
        *(run_id, series, ordinal, *item.place, item.key, listens_for, taken),
    )


async def renumber_waits(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    """After the keys of these items have changed."""
    sql = """UPDATE waits w SET key = (SELECT key FROM items i WHERE (i.run_id, i.step, i.position)
            = (w.run_id, w.step, w.position))
        WHERE run_id = %s AND step = %s AND %s ? position::text"""
    await change(conn, sql, run_id, step, text_set(map(str, positions)))


async def forget_waits(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    sql = """DELETE FROM waits WHERE run_id = %(run)s AND step = %(step)s
        AND key IN (SELECT key FROM items WHERE (run_id, step) = (%(run)s, %(step)s)
            AND position = ANY(%(positions)s::int[]))"""
    await change(conn, sql, run=run_id, step=step, positions=positions)


async def forget_waits_before(conn: Connection, run_id: int, series: str, since: datetime) -> None:
    await change(conn, "DELETE FROM waits WHERE run_id = %s AND series = %s AND began_at < %s", run_id, series, since)


async def forget_all_waits(conn: Connection, run_id: int, steps: list[str]) -> None:
    await change(conn, "DELETE FROM waits WHERE run_id = %s AND step = ANY(%s::text[])", run_id, steps)


async def forget_everything(conn: Connection, run_id: int) -> None:
    for table in ("waits", "signals"):
        await change(conn, "DELETE FROM " + table + " WHERE run_id = %s", run_id)


async def copy(conn: Connection, source_run: int, run_id: int) -> None:
    named = {"run": run_id, "source": source_run}
    await change(  # one statement, so that no wait is copied without the signal that it took
        conn,
        """WITH copied AS (
            INSERT INTO signals SELECT %(run)s, number, name, key, id, data, sent_by, created_at
            FROM signals WHERE run_id = %(source)s)
        INSERT INTO waits SELECT %(run)s, series, ordinal, step, position, key, began_at, NULL, taken
        FROM waits WHERE run_id = %(source)s""",
        **named,
    )
    await change(  # a trigger has stamped the copies with the fork's revision
        conn,
        """WITH parent AS (SELECT revision FROM runs WHERE id = %(source)s), dated AS (
            UPDATE signals s SET revision = coalesce(sent.revision, 0) - parent.revision FROM parent, signals sent
            WHERE s.run_id = %(run)s AND (sent.run_id, sent.number) = (%(source)s, s.number))
        INSERT INTO row_history (run_id, name, position, until, key, identity, size)
        SELECT %(run)s, name, position, until - parent.revision, key, identity, 0 FROM parent, row_history
        WHERE run_id = %(source)s AND identity IS NOT NULL
          AND until > (SELECT min(coalesce(revision, 0)) FROM signals WHERE run_id = %(source)s AND key <> '')""",
        **named,
    )


async def follow_rows(conn: Connection, run_id: int, name: str, held_as: str, holder: int, earlier: str) -> None:
    """A fork has rows of its own for the input `name`: move the past that `copy` gave it to their places, and add the
    numbers that they had in `earlier`. A new row had none.
    """
    if not await change(conn, "SELECT FROM signals WHERE run_id = %s AND key <> '' LIMIT 1", run_id):
        return
    await plan_freely(conn)
    await change(  # the sorting lets every old place be cleared before the first new one is taken
        conn,
        """WITH past AS (
            DELETE FROM row_history WHERE run_id = %(run)s AND name = %(name)s AND until <= 1 AND gone_at IS NULL
            RETURNING identity, until, key
        ), now AS MATERIALIZED (
            SELECT position, key, identity FROM input_rows(%(run)s, %(held_as)s) WHERE identity IS NOT NULL
        ), was AS MATERIALIZED (SELECT key, identity FROM input_rows(%(holder)s, %(earlier)s))
        INSERT INTO row_history (run_id, name, position, until, key, identity, size)
        SELECT %(run)s, %(name)s, position, until, past.key, identity, 0 FROM now JOIN past USING (identity)
        UNION ALL SELECT %(run)s, %(name)s, position, 1, coalesce(was.key, ''), identity, 0
        FROM now LEFT JOIN was USING (identity) WHERE was.key IS DISTINCT FROM now.key AND EXISTS (SELECT FROM was)
        ORDER BY position ON CONFLICT DO NOTHING""",
        run=run_id, name=name, held_as=held_as, holder=holder, earlier=earlier,
    )  # fmt: skip
    await plan_by_key(conn)


async def set_alarm(conn: Connection, run_id: int) -> None:
    """A run that is `waiting` has no job, so the sweeper sees to its timeouts."""
    sql = """UPDATE runs r SET alarm_at = (SELECT min(wake_at) FROM items WHERE run_id = r.id AND wake_at IS NOT NULL)
        WHERE id = %s"""
    await change(conn, sql, run_id)


RINGING = "SELECT id FROM runs WHERE status = 'waiting' AND alarm_at <= now()"


async def is_ringing(conn: Connection, run_id: int) -> bool:
    return await maybe(conn, RINGING + " AND id = %s", run_id) is not None
