"""Every change of an item's state: making it, a worker's progress, waiting, and starting over."""

from dataclasses import dataclass
from typing import Any, LiteralString

from psycopg.types.json import Json

from ...spec import transitions
from ...spec.cells import CellState, Result
from ...spec.errors import WrittenFailure
from ...spec.expressions import bare
from ...spec.jsons import Row
from ...spec.states import ItemStatus, Wait, WaitKind
from ...spec.transitions import Move
from ..batch_lines import ANY_UNANSWERED, is_coming
from ..database import Connection, change, many, maybe, one
from ..records import ItemRecord, OpenItem, Place, StepRecord, attempt_name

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


_SOURCE_STATUS = (
    "(SELECT status FROM items s WHERE (s.run_id, s.step, s.position) = (i.run_id, %(source)s, i.position))"
)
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
        conn, f"UPDATE items i SET {_NO_WAIT} WHERE {_AWAITS_SOURCE} AND {_SOURCE_STATUS} = 'succeeded'", **named
    )


async def leave_behind(conn: Connection, run_id: int, step: str, source: str) -> None:
    """The source has ended without a result for these. Where it failed, the cells that they had stay to be seen."""
    named = {"run": run_id, "step": step, "source": source}
    has_failed = """EXISTS (SELECT FROM items s
        WHERE (s.run_id, s.step, s.position) = (i.run_id, %(source)s, i.position)
        AND (status = 'failed' OR status = 'skipped' AND output IS NOT NULL) OFFSET 0)"""
    sql = f"""UPDATE items i SET status = %(reaches)s, {_NO_WAIT}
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
    sql = "DELETE FROM items WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])" + _at(positions)
    await change(conn, sql, run=run_id, steps=steps, positions=positions)


def _at(positions: list[int] | None) -> LiteralString:
    return "" if positions is None else " AND position = ANY(%(positions)s::int[])"


async def erase(conn: Connection, run_id: int, steps: list[str], positions: list[int]) -> None:
    """With what they were in earlier revisions."""
    await remove(conn, run_id, steps, positions)
    sql = "DELETE FROM item_history WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])" + _at(positions)
    await change(conn, sql, run=run_id, steps=steps, positions=positions)


async def renumber(conn: Connection, run_id: int, step: str, name: str, positions: list[int]) -> list[int]:
    """Give the items their rows' keys. Returns the positions of those that had another."""
    key = "(SELECT key FROM input_rows(%(run)s, %(name)s) WHERE position = i.position)"
    sql = f"""UPDATE items i SET key = {key}
        WHERE run_id = %(run)s AND step = %(step)s AND key <> {key}{_at(positions)} RETURNING position"""
    return [row["position"] for row in await many(conn, sql, run=run_id, step=step, name=name, positions=positions)]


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
    def of(cls, item: OpenItem, status: ItemStatus, **more: Any) -> "Progress":
        counts = item.attempts, item.earlier, item.failures
        kept = item.error, item.hint, item.batch_leader, item.reading, item.unread, item.ocr
        return cls(*item.place, item.key, item.round, status, *counts, *kept, **more)

    @property
    def is_outcome(self) -> bool:
        return self.status != "running" and self.wait is None


# Part of the group commit. Items are upserted, because that always goes by the key, whatever the statistics. The
# cells that an item has stay until it has a result, or is no longer wanted.
RECORD_PROGRESS = """, current AS (
    SELECT run.id AS run_id, run.revision, b.* FROM run, json_to_recordset(%(items)s) AS b (
        step text, position int, key text, status text, round bigint, attempts int, earlier int, failures int,
        version int, output json, evidence json, states jsonb, reviewed json, error json, hint text,
        followers text[], batch_leader int, reading text, unread json, ocr boolean, wait json)
    WHERE (SELECT i.round = b.round AND i.status = ANY(%(at_work)s::text[]) FROM items i
           WHERE (i.run_id, i.step, i.position) = (run.id, b.step, b.position))
), changed AS (
    INSERT INTO items AS i (run_id, step, position, key, status, round, reuse, attempts, earlier, failures, version,
        output, evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr, revision,
        waits_for, wait_subject, wait_reason, wake_at)
    SELECT run_id, step, position, key, status, round, false, attempts, earlier, failures, version, output,
           evidence, states, reviewed, error, hint, batch_leader, reading, unread, ocr, revision,
           wait->>'kind', wait->>'subject', wait->>'reason',
           now() + make_interval(secs => (wait->>'seconds')::float8) FROM current
    ON CONFLICT (run_id, step, position) DO UPDATE SET (status, attempts, earlier, failures, version, error, hint,
        reading, unread, ocr, revision, batch_leader, waits_for, wait_subject, wait_reason, wake_at,
        output, evidence, states, reviewed) = (
        SELECT status, attempts, earlier, failures, coalesce(version, i.version), error, hint, reading, unread, ocr,
            revision, batch_leader, waits_for, wait_subject, wait_reason, wake_at,
            CASE WHEN kept THEN i.output ELSE output END, CASE WHEN kept THEN i.evidence ELSE evidence END,
            CASE WHEN kept THEN i.states ELSE states END, CASE WHEN kept THEN i.reviewed ELSE reviewed END
        FROM (SELECT excluded.*, i.output IS NOT NULL
            AND excluded.status NOT IN ('succeeded', 'skipped', 'rejected') AS kept) e)
), followed AS (
    INSERT INTO items (run_id, step, position, key, round, reuse)
    SELECT c.run_id, s.id, c.position, c.key, s.round, s.reuse
    FROM current c, unnest(c.followers) follower,
         LATERAL (SELECT * FROM steps WHERE run_id = c.run_id AND id = follower AND state = 'open' LIMIT 1) s
    ON CONFLICT (run_id, step, position) DO UPDATE SET waits_for = NULL, wait_subject = NULL
    WHERE items.waits_for = 'source'
), announced AS (
    INSERT INTO events (run_id, id, type, data)
    SELECT run.id, run.last_event + row_number() OVER (), 'item.' || status, json_build_object('step', step, 'key', key)
    FROM run, current WHERE status <> 'running' AND wait IS NULL
)"""


async def park(conn: Connection, run_id: int, item: OpenItem, wait: Wait) -> bool:
    """In one transaction with whatever will wake it. False if the item has been started over meanwhile."""
    return bool(await park_all(conn, run_id, [(item, wait)]))


async def park_all(conn: Connection, run_id: int, waiting: list[tuple[OpenItem, Wait]]) -> set[Place]:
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
                subject text, reason text, seconds float8)) p
        WHERE items.ctid = p.at AND items.round = p.round AND items.status = ANY(%(leaves)s::text[])
        RETURNING p.step, p.position""",
        run=run_id, wanted=Json(wanted), leaves=list(transitions.ITEM_AT_WORK),
    )  # fmt: skip
    return {(row["step"], row["position"]) for row in rows}


async def park_beside(conn: Connection, run_id: int, item: OpenItem, wait: Wait) -> bool:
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
          AND (status = 'running' OR waits_for = ANY(%(beside)s::text[]))""",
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
    await change(conn, _RELEASE + " AND waits_for NOT IN ('retry_after', 'source')", **_RELEASING, run=run_id)


async def shelve(conn: Connection, run_id: int) -> None:
    """Show as pending what nobody is working on any more."""
    sql = f"""UPDATE items SET status = %(reaches)s WHERE {_GUARD} AND ready AND step = ANY(ARRAY(
        SELECT step FROM item_counts WHERE {_GUARD} AND n > 0))"""
    await change(conn, sql, **transitions.ITEM_SHELVE.params, run=run_id)


@dataclass(frozen=True)
class Restart:
    """How items start over."""

    move: Move
    reuse: bool  # they may take earlier replies; otherwise they read and ask anew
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
        f"""UPDATE items i SET status = %(reaches)s, round = (SELECT nextval('rounds')), reuse = %(reuse)s,
            keeps_cells = status = 'failed' AND states IS NOT NULL AND %(keeps)s, earlier = attempts, failures = 0,
            output = CASE WHEN states IS NOT NULL THEN output END, error = NULL, batch_leader = NULL,
            reading = CASE WHEN NOT %(reads)s THEN reading END, unread = CASE WHEN NOT %(reads)s THEN unread END,
            ocr = ocr AND NOT %(reads)s, hint = coalesce(%(hint)s, hint), wait_reason = NULL, wake_at = NULL,
            (waits_for, wait_subject) = (SELECT 'source', step WHERE %(source)s::text IS NOT NULL
                AND {_SOURCE_STATUS} IS DISTINCT FROM 'succeeded')
        WHERE {_GUARD} AND step = %(step)s AND (%(keys)s::text[] IS NULL OR key = ANY(%(keys)s::text[])){_at(positions)}
        RETURNING position""",
        **how.move.params, run=run_id, step=step, source=source, keys=keys, positions=positions, hint=how.hint,
        reuse=how.reuse, reads=how.reads_again, keeps=how.move is not transitions.ITEM_REDO,
    )  # fmt: skip
    return [row["position"] for row in rows]


def _each(column: LiteralString, value: LiteralString) -> LiteralString:
    """SQL: the column's object with another value for each field that `kept` names."""
    return f"""(SELECT json_object_agg(name, {value} ORDER BY n)
        FROM json_each({column}) WITH ORDINALITY e (name, was, n)
        WHERE %(kept)s::text[] IS NULL OR name = ANY(%(kept)s::text[]))"""


async def keep_only(conn: Connection, run_id: int, step: str, fields: list[str]) -> None:
    """Take away the cells of the other fields, which the step has lost or has given another type."""
    await change(
        conn,
        f"""UPDATE items SET output = CASE WHEN NOT states ? '*' THEN {_each("output", "was")} END,
            evidence = {_each("evidence", "was")}, reviewed = {_each("reviewed", "was")},
            states = {_each("states::json", "was")}::jsonb
        WHERE run_id = %(run)s AND step = %(step)s AND states IS NOT NULL AND status <> 'succeeded'""",
        run=run_id, step=step, kept=fields,
    )  # fmt: skip


async def doubt_cells(conn: Connection, run_id: int, step: str, positions: list[int], *, also_reviewed: bool) -> None:
    """What they were made from has changed, so each value is only a claim until the item has a new one."""
    stands = "(NOT %(all)s AND reviewed->name IS NOT NULL OR states->>name IN ('unproven', 'empty'))"
    claim = "json_build_object('flag', 'outdated', 'claimed', was)"
    await change(
        conn,
        f"""UPDATE items SET output = {_each("output", f"CASE WHEN {stands} THEN was END")},
            evidence = {_each("output", f"CASE WHEN {stands} THEN evidence->name ELSE {claim} END")},
            states = {_each("output", f"CASE WHEN {stands} THEN states->>name ELSE 'unproven' END")}::jsonb,
            reviewed = CASE WHEN NOT %(all)s THEN reviewed END
        WHERE run_id = %(run)s AND step = %(step)s AND states IS NOT NULL AND NOT states ? '*'
          AND status <> 'succeeded'{_at(positions)}""",
        run=run_id, step=step, positions=positions, all=also_reviewed, kept=None,
    )  # fmt: skip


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
    sql = f"UPDATE items SET status = %(reaches)s, {_NO_WAIT}, {_NO_RESULT} WHERE {_GUARD} AND step = %(step)s"
    await change(conn, sql, **transitions.ITEM_REJECT.params, run=run_id, step=step)


async def correct(conn: Connection, run_id: int, place: Place, result: Result, *, completes: bool) -> None:
    """If that `completes` an item that has ended, it has succeeded."""
    succeeds = "%(completes)s AND status = ANY(%(leaves)s::text[])"
    await change(
        conn,
        f"""UPDATE items SET status = CASE WHEN {succeeds} THEN %(reaches)s ELSE status END,
            error = CASE WHEN {succeeds} THEN NULL ELSE error END,
            revision = (SELECT revision FROM runs WHERE id = %(run)s),
            (output, evidence, states, reviewed) = (SELECT * FROM json_to_record(%(result)s) AS new (
                output json, evidence json, states jsonb, reviewed json))
        WHERE (run_id, step, position) = (%(run)s, %(step)s, %(position)s)""",
        **transitions.ITEM_CORRECT.params,
        run=run_id,
        step=place[0],
        position=place[1],
        result=Json(result),
        completes=completes,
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
