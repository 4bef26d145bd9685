"""Parking an item, and letting it go on."""

from psycopg.types.json import Json

from ...spec import transitions
from ...spec.states import Wait, WaitKind
from ..batch_lines import ANY_UNANSWERED, is_coming
from ..database import Connection, change, many
from ..records import OpenItem, Place
from .item_sql import GUARD, NO_WAIT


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


_RELEASE = f"UPDATE items SET status = %(reaches)s, {NO_WAIT} WHERE {GUARD}"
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
        f"""UPDATE items SET status = %(reaches)s, {NO_WAIT} WHERE ctid = ANY(ARRAY(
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
