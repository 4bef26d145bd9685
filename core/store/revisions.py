"""A thread's revisions, and what is kept of its table as each left it."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Json

from ..spec.jsons import Row
from ..spec.states import RevisionCause
from . import files
from .database import Connection, change, many, maybe, maybe_record, records


@dataclass(frozen=True)
class RevisionRecord:
    number: int
    cause: RevisionCause
    author: str
    job: Row
    changes: list[str]
    carried: Row  # the usage that it began with
    ending: Row | None  # `run` as users saw it, and `profile`; None for the current revision and for a stored run
    stored_as: int | None  # the superseded run that holds it
    created_at: datetime


_REVISIONS = """SELECT number, cause, author, job, changes, carried, ending, stored_as, created_at
    FROM revisions WHERE run_id = %s"""


async def add(conn: Connection, run_id: int, cause: RevisionCause, author: str, carried: Row) -> None:
    """For the revision that the run's row names, with its job."""
    sql = """INSERT INTO revisions (run_id, number, cause, author, job, changes, carried, created_at)
        SELECT id, revision, %s, %s, job, '[]', %s, clock_timestamp() FROM runs WHERE id = %s"""
    await change(conn, sql, cause, author, Json(carried), run_id)


async def describe(conn: Connection, run_id: int, changes: list[str]) -> None:
    """Adds to what the current revision has changed."""
    sql = """UPDATE revisions v SET changes = (changes::jsonb || %s::jsonb)::json, job = r.job FROM runs r
        WHERE r.id = %s AND (v.run_id, number) = (r.id, r.revision)"""
    await change(conn, sql, Json(changes), run_id)


async def end(conn: Connection, run_id: int, number: int, ending: Row) -> None:
    await change(
        conn, "UPDATE revisions SET ending = %s WHERE run_id = %s AND number = %s", Json(ending), run_id, number
    )


async def get(conn: Connection, run_id: int, number: int) -> RevisionRecord | None:
    return await maybe_record(conn, RevisionRecord, _REVISIONS + " AND number = %s", run_id, number)


async def after(conn: Connection, run_id: int, number: int, limit: int) -> list[RevisionRecord]:
    return await records(
        conn, RevisionRecord, _REVISIONS + " AND number > %s ORDER BY number LIMIT %s", run_id, number, limit
    )


async def before(conn: Connection, run_id: int, number: int, limit: int) -> list[RevisionRecord]:
    """Newest first."""
    sql = _REVISIONS + " AND number < %s ORDER BY number DESC LIMIT %s"
    return await records(conn, RevisionRecord, sql, run_id, number, limit)


async def plans_since(conn: Connection, run_id: int, first: int) -> list[Row]:
    """The different plans with which revisions have ended."""
    sql = """SELECT DISTINCT ON (ending->>'plan') ending->'plan' AS plan FROM revisions
        WHERE run_id = %s AND number >= %s AND ending->>'plan' IS NOT NULL"""
    return [row["plan"] for row in await many(conn, sql, run_id, first)]


async def erase_results(conn: Connection, run_id: int, steps: list[str], tools: list[str], first: int) -> None:
    """What these steps gave from that revision on, what those tools gave them, and the run's results."""
    of_steps = " WHERE run_id = %s AND step = ANY(%s::text[])"
    await change(conn, "DELETE FROM item_history" + of_steps + " AND until > %s", run_id, steps, first)
    sql = "DELETE FROM calls" + of_steps + " AND kind = 'tool' AND purpose = ANY(%s::text[])"
    await change(conn, sql, run_id, steps, tools)
    sql = "SELECT number, ending FROM revisions WHERE run_id = %s AND number >= %s AND ending->'run'->>'result' <> ''"
    for row in await many(conn, sql, run_id, first):
        await end(conn, run_id, row["number"], row["ending"] | {"run": row["ending"]["run"] | {"result": None}})


async def drop_before(conn: Connection, run_id: int, number: int) -> None:
    """The older revisions, with all that only they need. The current table, corrections and actions stay."""
    oldest = await maybe(conn, "SELECT created_at FROM revisions WHERE run_id = %s AND number = %s", run_id, number)
    if oldest is None:
        return
    named = {"run": run_id, "number": number, "time": oldest["created_at"]}
    for sql in (
        "DELETE FROM revisions WHERE run_id = %(run)s AND number < %(number)s",
        "DELETE FROM item_history WHERE run_id = %(run)s AND until <= %(number)s",
        "DELETE FROM events WHERE run_id = %(run)s AND created_at < %(time)s",
        # An item's own round holds every reply that it used. A fork at work may yet want the others.
        """DELETE FROM calls c WHERE run_id = %(run)s AND coalesce(revision, 0) < %(number)s AND NOT EXISTS (
            SELECT FROM items i WHERE (i.run_id, i.step, i.position) = (c.run_id, c.step, c.position)
                AND (i.status <> 'succeeded' AND c.round = i.round OR NOT EXISTS (
                    SELECT FROM calls n WHERE (n.run_id, n.step, n.position) = (c.run_id, c.step, c.position)
                        AND n.round > c.round AND i.status IN ('succeeded', 'failed'))))
        AND NOT EXISTS (SELECT FROM runs WHERE lineage = replace(c.lineage::text, '-', '') AND id <> %(run)s
            AND ended_at IS NULL)""",
    ):
        await change(conn, sql, **named)
    freed = await _drop_past_rows(conn, run_id, number) + await _drop_past_artifacts(conn, run_id, number)
    await files.sweep_blobs(conn, freed)


async def _drop_past_rows(conn: Connection, run_id: int, number: int) -> list[str]:
    """Returns their blobs.

    A row that acted and left stays known, or its action would be repeated for a row that comes in its stead. So does
    one that an audit drew, or a new row could get its position. It keeps its value only if it has no key, since it may
    then be known again by its `id`. An erased row stays known while a fork or parent could bring its corrections back.
    """
    rows = await many(
        conn,
        """WITH past AS MATERIALIZED (
            SELECT ctid AS place, blob, gone_at IS NOT NULL AND (EXISTS (
                SELECT FROM effects e WHERE lineage = (SELECT lineage FROM runs WHERE id = %(run)s)
                    AND hashtext(e.identity) = hashtext(coalesce(h.identity, h.key))
                    AND e.identity = coalesce(h.identity, h.key) OFFSET 0)
                OR position IN (SELECT position FROM audit_rows WHERE audit_id = ANY(ARRAY(
                    SELECT id FROM audits WHERE run_id = %(run)s)))
                OR until = 0 AND EXISTS (SELECT FROM runs WHERE id <> %(run)s
                    AND lineage = (SELECT lineage FROM runs WHERE id = %(run)s))) AS stays
            FROM row_history h WHERE run_id = %(run)s AND until <= %(number)s
        ), dropped AS (
            DELETE FROM row_history WHERE ctid = ANY(ARRAY(SELECT place FROM past WHERE NOT stays))
        ), emptied AS (
            UPDATE row_history SET value = NULL, blob = NULL, size = 0
            WHERE ctid = ANY(ARRAY(SELECT place FROM past WHERE stays)) AND identity IS NULL AND value IS NOT NULL)
        SELECT DISTINCT blob FROM past WHERE blob IS NOT NULL""",
        run=run_id, number=number,
    )  # fmt: skip
    return [row["blob"] for row in rows]


async def _drop_past_artifacts(conn: Connection, run_id: int, number: int) -> list[str]:
    """The versions that had been replaced when that revision ended. Returns their blobs."""
    sql = """DELETE FROM artifacts a WHERE run_id = %(run)s AND coalesce(revision, 0) < %(number)s AND EXISTS (
            SELECT FROM artifacts WHERE (run_id, name) = (a.run_id, a.name) AND version > a.version
                AND coalesce(revision, 0) <= %(number)s)
        RETURNING blob"""
    return [row["blob"] for row in await many(conn, sql, run=run_id, number=number) if row["blob"]]
