"""Every change of an item's state: making it, a worker's progress, waiting, and starting over."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Json

from ...spec import transitions
from ...spec.cells import CellState, Result
from ...spec.errors import WrittenFailure
from ...spec.jsons import Row
from ...spec.states import ItemStatus, Wait, WaitKind
from ...spec.transitions import Move
from ..batch_lines import ANY_UNANSWERED, is_coming
from ..database import Connection, change, many, maybe
from ..records import Item, ItemRecord, Place, StepRecord, attempt_name

_GUARD = "run_id = %(run)s AND status = ANY(%(leaves)s::text[])"
_NO_RESULT = "output = NULL, evidence = NULL, states = NULL, reviewed = NULL, error = NULL"
_NO_WAIT = "waits_for = NULL, wait_subject = NULL, wait_reason = NULL, wake_at = NULL"


async def add_one(conn: Connection, run_id: int, step: StepRecord) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse) VALUES (%s, %s, %s, %s, %s, %s)
        ON CONFLICT DO NOTHING""",
        run_id, step.id, step.parent_position or 1, step.spec.id, step.round, step.reuse,
    )  # fmt: skip


async def add_from_input(
    conn: Connection, run_id: int, step: StepRecord, name: str, after: int = 0, most: int | None = None
) -> None:
    """For the rows after a position. `most` counts only if none of those has an item yet."""
    sql = """INSERT INTO items (run_id, step, position, key, round, reuse)
        SELECT %(run)s, %(step)s, position, key, %(round)s, %(reuse)s FROM input_rows(%(run)s, %(name)s)"""
    later = "SELECT FROM items WHERE run_id = %s AND step = %s AND position > %s LIMIT 1"
    if await change(conn, later, run_id, step.id, after):
        sql += " ON CONFLICT DO NOTHING"  # only here, since it doubles the time
    elif most:
        sql += " WHERE position > %(after)s AND position <= %(after)s::int + %(most)s"  # or they add as smallints
    await change(
        conn, sql, run=run_id, step=step.id, round=step.round, reuse=step.reuse, name=name, after=after, most=most
    )


async def add_from_step(conn: Connection, run_id: int, step: StepRecord, source: str) -> None:
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, round, reuse)
        SELECT run_id, %s, position, key, %s, %s FROM items WHERE run_id = %s AND step = %s AND status = 'succeeded'
        ON CONFLICT DO NOTHING""",
        step.id, step.round, step.reuse, run_id, source,
    )  # fmt: skip


async def add_failed(conn: Connection, run_id: int, step: StepRecord, error: WrittenFailure) -> None:
    """The one item of a step whose list of items could not be made."""
    await change(
        conn,
        """INSERT INTO items (run_id, step, position, key, status, round, reuse, error)
        VALUES (%s, %s, 1, %s, 'failed', %s, false, %s)""",
        run_id, step.id, step.spec.id, step.round, Json(error),
    )  # fmt: skip


async def remove(conn: Connection, run_id: int, steps: list[str], positions: list[int] | None = None) -> None:
    await change(
        conn,
        """DELETE FROM items WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])
        AND (%(positions)s::int[] IS NULL OR position = ANY(%(positions)s::int[]))""",
        run=run_id, steps=steps, positions=positions,
    )  # fmt: skip


@dataclass(slots=True)
class Progress:
    """How far a worker has got with an item: begun, parked or ended."""

    step: str
    position: int
    key: str
    round: int
    status: ItemStatus
    attempts: int
    earlier: int
    failures: int
    error: WrittenFailure | None
    hint: str | None
    batch_leader: int | None
    reading: str | None
    unread: list[Row] | None
    ocr: bool
    version: int | None = None
    output: Any = None
    evidence: Row | None = None
    states: dict[str, CellState] | None = None
    reviewed: Row | None = None
    followers: list[str] | None = None  # the steps that get an item for this result
    wait: Wait | None = None

    @classmethod
    def of(cls, item: Item, status: ItemStatus, **more: Any) -> "Progress":
        counts = item.attempts, item.earlier, item.failures
        kept = item.error, item.hint, item.batch_leader, item.reading, item.unread, item.ocr
        return cls(*item.place, item.key, item.round, status, *counts, *kept, **more)

    @property
    def is_outcome(self) -> bool:
        return self.status != "running" and self.wait is None


# Part of the group commit. Items are upserted, because that always goes by the key, whatever the statistics.
RECORD_PROGRESS = """, current AS (
    SELECT run.id AS run_id, b.* FROM run, json_to_recordset(%(items)s) AS b (
        step text, position int, key text, status text, round bigint, attempts int, earlier int, failures int,
        version int, output json, evidence json, states jsonb, reviewed json, error json, hint text,
        followers text[], batch_leader int, reading text, unread json, ocr boolean, wait json)
    WHERE (SELECT i.round = b.round AND i.status = ANY(%(at_work)s::text[]) FROM items i
           WHERE (i.run_id, i.step, i.position) = (run.id, b.step, b.position))
), changed AS (
    INSERT INTO items (run_id, step, position, key, status, round, reuse, attempts, earlier, failures, version, output,
        evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr,
        waits_for, wait_subject, wait_reason, wake_at)
    SELECT run_id, step, position, key, status, round, false, attempts, earlier, failures, version, output,
           evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr,
           wait->>'kind', wait->>'subject', wait->>'reason',
           now() + make_interval(secs => (wait->>'seconds')::float8) FROM current
    ON CONFLICT (run_id, step, position) DO UPDATE SET status = excluded.status, attempts = excluded.attempts,
        earlier = excluded.earlier, failures = excluded.failures, version = coalesce(excluded.version, items.version),
        output = excluded.output, evidence = excluded.evidence, error = excluded.error, hint = excluded.hint,
        states = excluded.states, reviewed = excluded.reviewed,
        reading = excluded.reading, unread = excluded.unread, ocr = excluded.ocr,
        batch_leader = excluded.batch_leader, waits_for = excluded.waits_for, wait_subject = excluded.wait_subject,
        wait_reason = excluded.wait_reason, wake_at = excluded.wake_at
), followed AS (
    INSERT INTO items (run_id, step, position, key, round, reuse)
    SELECT c.run_id, s.id, c.position, c.key, s.round, s.reuse
    FROM current c, unnest(c.followers) follower,
         LATERAL (SELECT * FROM steps WHERE run_id = c.run_id AND id = follower AND state = 'open' LIMIT 1) s
    ON CONFLICT DO NOTHING
), announced AS (
    INSERT INTO events (run_id, id, type, data)
    SELECT run.id, run.last_event + row_number() OVER (), 'item.' || status, json_build_object('step', step, 'key', key)
    FROM run, current WHERE status <> 'running' AND wait IS NULL
)"""


async def park(conn: Connection, run_id: int, item: Item, wait: Wait) -> bool:
    """In one transaction with whatever will wake it. False if the item has been started over meanwhile."""
    return bool(await park_all(conn, run_id, [(item, wait)]))


async def park_all(conn: Connection, run_id: int, waiting: list[tuple[Item, Wait]]) -> set[Place]:
    """Those that were parked. The caller holds the run's lock, so no row moves between finding and changing it."""
    wanted = [
        {"step": item.step, "position": item.position, "round": item.round, "status": wait.status} | vars(wait)
        for item, wait in waiting
    ]
    rows = await many(
        conn,
        """UPDATE items SET status = p.status, waits_for = p.kind, wait_subject = p.subject, wait_reason = p.reason,
            wake_at = now() + make_interval(secs => p.seconds)
        FROM (SELECT w.*, (SELECT ctid FROM items WHERE (run_id, step, position) = (%(run)s, w.step, w.position)) AS at
            FROM json_to_recordset(%(wanted)s) AS w (step text, position int, round bigint, status text, kind text,
                subject text, reason text, seconds float8) OFFSET 0) p
        WHERE items.ctid = p.at AND items.round = p.round AND items.status = ANY(%(leaves)s::text[])
        RETURNING p.step, p.position""",
        run=run_id, wanted=Json(wanted), leaves=list(transitions.ITEM_AT_WORK),
    )  # fmt: skip
    return {(row["step"], row["position"]) for row in rows}


async def park_beside(conn: Connection, run_id: int, item: Item, wait: Wait) -> bool:
    """Like `park`, and another branch may have parked the item already. If it has been released since, it stays so.

    A batch outranks the others, since only an item that is parked with it is released when it comes back.
    """
    kept = "waits_for = 'batch' OR waits_for IN ('person', 'signal') AND %(kind)s <> 'batch'"
    parked = await change(
        conn,
        f"""UPDATE items SET status = CASE WHEN {kept} THEN status ELSE %(reaches)s END,
            waits_for = CASE WHEN {kept} THEN waits_for ELSE %(kind)s END,
            wait_subject = CASE WHEN {kept} THEN wait_subject ELSE %(subject)s END,
            wait_reason = CASE WHEN {kept} THEN wait_reason ELSE %(reason)s END,
            wake_at = least(wake_at, now() + make_interval(secs => %(seconds)s))
        WHERE (run_id, step, position, round) = (%(run)s, %(step)s, %(position)s, %(round)s)
          AND (status = 'running' OR waits_for || '' = ANY(%(beside)s::text[]))""",
        **vars(wait),
        reaches=wait.status,
        beside=list(transitions.WAITS_SIDE_BY_SIDE),
        run=run_id,
        step=item.step,
        position=item.position,
        round=item.round,
    )
    return parked == 1


_RELEASE = f"UPDATE items SET status = %(reaches)s, {_NO_WAIT} WHERE {_GUARD}"
_RELEASING = transitions.ITEM_RELEASE.params


async def release(conn: Connection, run_id: int, kind: WaitKind, subjects: list[str]) -> int:
    """Let the items that wait for these go on with their attempts."""
    sql = _RELEASE + " AND waits_for = %(kind)s AND wait_subject = ANY(%(subjects)s::text[])"
    return await change(conn, sql, **_RELEASING, run=run_id, kind=kind, subjects=subjects)


async def release_at(conn: Connection, run_id: int, kind: WaitKind, place: Place) -> None:
    # `|| ''` keeps the planner to the item's key, however many others wait for the same kind of thing.
    sql = _RELEASE + " AND (step, position) = (%(step)s, %(position)s) AND waits_for || '' = %(kind)s"
    await change(conn, sql, **_RELEASING, run=run_id, kind=kind, step=place[0], position=place[1])


async def release_beside(conn: Connection, run_id: int, places: list[Place]) -> int:
    """One of the things that these items wait for has come, whichever of them they were parked with."""
    return await change(
        conn,
        f"""UPDATE items SET status = %(reaches)s, {_NO_WAIT} WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM items WHERE (run_id, step, position) = (%(run)s, p.step, p.position))
            FROM unnest(%(steps)s::text[], %(positions)s::int[]) AS p (step, position)))
          AND status = ANY(%(leaves)s::text[]) AND waits_for || '' = ANY(%(beside)s::text[])""",
        **_RELEASING,
        beside=list(transitions.WAITS_SIDE_BY_SIDE),
        run=run_id,
        steps=[step for step, _ in places],
        positions=[position for _, position in places],
    )


async def release_due(conn: Connection, run_id: int) -> None:
    await change(conn, _RELEASE + " AND wake_at <= now()", **_RELEASING, run=run_id)


async def release_from_batches(conn: Connection, run_id: int, lineage: str, budget: str) -> int:
    """Those whose requests are back, and those that wait for money once all is back or the budget is another."""
    sql = f"""{_RELEASE} AND waits_for = 'batch' AND NOT CASE WHEN starts_with(wait_subject, 'budget')
        THEN wait_subject = %(budget)s AND {ANY_UNANSWERED} ELSE {is_coming("wait_subject")} END"""
    return await change(conn, sql, **_RELEASING, run=run_id, lineage=lineage, budget=budget)


async def release_all(conn: Connection, run_id: int) -> None:
    """For a run that has ended. A time that a receiver asked for still holds if the run is retried."""
    await change(conn, _RELEASE + " AND waits_for <> 'retry_after'", **_RELEASING, run=run_id)


async def shelve(conn: Connection, run_id: int) -> None:
    """Show as pending what nobody is working on any more."""
    sql = f"""UPDATE items SET status = %(reaches)s WHERE {_GUARD} AND ready AND step = ANY(ARRAY(
        SELECT step FROM item_counts WHERE {_GUARD} AND n > 0))"""
    await change(conn, sql, **transitions.ITEM_SHELVE.params, run=run_id)


async def start_over(
    conn: Connection,
    run_id: int,
    step: str,
    move: Move,
    *,
    keys: list[str] | None = None,
    positions: list[int] | None = None,
    hint: str | None = None,
    reuse: bool = False,
) -> list[int]:
    """Retry, redo or revise: give the items a new round, in which they read and ask anew. Returns their positions."""
    rows = await many(
        conn,
        f"""UPDATE items SET status = %(reaches)s, round = (SELECT nextval('rounds')), reuse = %(reuse)s,
            earlier = attempts, failures = 0, {_NO_RESULT}, batch_leader = NULL,
            reading = NULL, unread = NULL, ocr = false,
            hint = coalesce(%(hint)s, hint), {_NO_WAIT}
        WHERE {_GUARD} AND step = %(step)s
          AND (%(keys)s::text[] IS NULL OR key = ANY(%(keys)s::text[]))
          AND (%(positions)s::int[] IS NULL OR position = ANY(%(positions)s::int[]))
        RETURNING position""",
        **move.params,
        run=run_id,
        step=step,
        keys=keys,
        positions=positions,
        hint=hint,
        reuse=reuse,
    )
    return [row["position"] for row in rows]


async def recombine(conn: Connection, run_id: int, step: str, position: int) -> str | None:
    """Have a subplan item wait for its children again, in its last attempt. Returns that attempt's name.

    The round is new, so that what a worker is combining just now is dropped.
    """
    sql = f"""UPDATE items SET status = %(reaches)s, round = nextval('rounds'), reuse = true, {_NO_RESULT},
            failures = greatest(attempts - earlier - 1, 0), waits_for = 'children', wait_subject = NULL,
            wait_reason = NULL, wake_at = NULL
        WHERE {_GUARD} AND (step, position) = (%(step)s, %(position)s)
        RETURNING round, earlier + failures + 1 AS attempt"""
    row = await maybe(conn, sql, **transitions.ITEM_RECOMBINE.params, run=run_id, step=step, position=position)
    return None if row is None else attempt_name(row["round"], row["attempt"])


async def reject_all(conn: Connection, run_id: int, step: str) -> None:
    sql = f"UPDATE items SET status = %(reaches)s, {_NO_WAIT} WHERE {_GUARD} AND step = %(step)s"
    await change(conn, sql, **transitions.ITEM_REJECT.params, run=run_id, step=step)


async def correct(conn: Connection, run_id: int, place: Place, result: Result) -> None:
    await change(
        conn,
        f"""UPDATE items SET status = %(reaches)s, round = nextval('rounds'), error = NULL,
            (output, evidence, states, reviewed) = (SELECT * FROM json_to_record(%(result)s) AS new (
                output json, evidence json, states jsonb, reviewed json))
        WHERE {_GUARD} AND (step, position) = (%(step)s, %(position)s)""",
        **transitions.ITEM_CORRECT.params,
        run=run_id,
        step=place[0],
        position=place[1],
        result=Json(result),
    )


async def give_states(conn: Connection, run_id: int, step: str, found: list[ItemRecord]) -> None:
    """For results that were stored without them, and without the text that their quotes stand in."""
    names = "position", "evidence", "states", "reviewed", "reading", "unread"
    await change(
        conn,
        """UPDATE items i SET (evidence, states, reviewed, reading, unread)
            = (new.evidence, new.states, new.reviewed, new.reading, new.unread)
        FROM json_to_recordset(%s) new (
            position int, evidence json, states jsonb, reviewed json, reading text, unread json)
        WHERE run_id = %s AND step = %s AND i.position = new.position AND i.position = ANY(%s::int[])""",
        Json([{name: getattr(item, name) for name in names} for item in found]),
        run_id, step, [item.position for item in found],
    )  # fmt: skip


async def remove_all(conn: Connection, run_id: int) -> None:
    await change(conn, "DELETE FROM items WHERE run_id = %s", run_id)
