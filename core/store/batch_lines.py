"""Requests on their way through a provider's batch: gathered, packed, and then answered or returned."""

from dataclasses import dataclass
from datetime import timedelta
from typing import LiteralString

from psycopg.types.json import Jsonb

from ..spec.jsons import Row
from ..spec.settings import Api
from .database import Connection, change, many, one, records
from .records import OpenItem


@dataclass(frozen=True, slots=True)
class Route:
    """What the lines of one batch have in common."""

    run_id: int
    model: str
    server: str
    api: Api


@dataclass(frozen=True, slots=True)
class Gathered(Route):
    run_has_ended: bool


@dataclass(slots=True)
class NewLine:
    step: str
    position: int
    key: str
    round: int
    attempt: int
    purpose: str
    hash: str
    subject: str
    model: str
    server: str
    api: Api
    terms: Row
    reservation: int
    tokens: int
    body: Row
    replaces: int | None  # the line of the same request that was returned


@dataclass(frozen=True, slots=True)
class BatchLine:
    id: int
    step: str
    position: int
    key: str
    round: int
    attempt: int
    purpose: str
    hash: str
    subject: str
    terms: Row
    reservation: int
    tries: int
    fault: Row | None


_LINE = "id, step, position, key, round, attempt, purpose, hash, subject, terms, reservation, tries, fault"
_GATHERED = "batch_id IS NULL AND fault IS NULL"
_ON_ROUTE = f"(run_id, model, server, api) = (%(run_id)s, %(model)s, %(server)s, %(api)s) AND {_GATHERED}"
_IS_CURRENT = """EXISTS (SELECT FROM items i WHERE (i.run_id, i.step, i.position, i.round)
    = (l.run_id, l.step, l.position, l.round) OFFSET 0)"""

# Part of the group commit.
RECORD_LINES = """, new_lines AS (
    SELECT run.id AS run_id, run.lineage, l.* FROM run, json_to_recordset(%(lines)s) AS l (
        step text, position int, key text, round bigint, attempt int, purpose text, hash text, subject text, model text,
        server text, api text, terms json, reservation bigint, tokens int, body json, replaces bigint)
), deferred AS (
    INSERT INTO batch_lines (run_id, lineage, step, position, key, round, attempt, purpose, hash, subject, model,
                             server, api, terms, reservation, tokens, body, bytes)
    SELECT run_id, lineage, step, position, key, round, attempt, purpose, hash, subject, model,
           server, api, terms, reservation, tokens, body, octet_length(body::text) FROM new_lines
), replaced AS (
    DELETE FROM batch_lines WHERE id = ANY(ARRAY(SELECT replaces FROM new_lines))
)"""
ANY_UNANSWERED = "EXISTS (SELECT FROM batch_lines WHERE run_id = %(run)s AND fault IS NULL)"


def is_coming(subject: LiteralString) -> LiteralString:
    """SQL: a reply to this is on its way to the lineage. What a paused or ended run has not sent is not."""
    return f"""EXISTS (SELECT FROM batch_lines l WHERE subject = {subject} AND lineage = %(lineage)s AND fault IS NULL
        AND (batch_id IS NOT NULL
             OR (SELECT status IN ('queued', 'running', 'waiting') FROM runs WHERE id = l.run_id)) OFFSET 0)"""


def _params(route: Route) -> Row:
    return {"run_id": route.run_id, "model": route.model, "server": route.server, "api": route.api}


async def of_attempt(conn: Connection, run_id: int, item: OpenItem) -> list[BatchLine]:
    sql = f"""SELECT {_LINE} FROM batch_lines
        WHERE (run_id, step, position) = (%s, %s, %s) AND round = %s AND attempt = %s"""
    return await records(conn, BatchLine, sql, run_id, *item.place, item.round, item.attempt)


async def in_lineage(conn: Connection, lineage: str, subject: str) -> bool:
    return (await one(conn, f"SELECT {is_coming('%(subject)s')} AS found", lineage=lineage, subject=subject))["found"]


async def any_unanswered(conn: Connection, run_id: int) -> bool:
    return (await one(conn, f"SELECT {ANY_UNANSWERED} AS found", run=run_id))["found"]


async def ripe(conn: Connection, longest_wait: float, attached_to: int | None) -> list[Gathered]:
    """Where lines have gathered and no more are coming soon. It takes one step of the index for each route."""
    first = f"SELECT run_id, model, server, api, send_at FROM batch_lines WHERE {_GATHERED}"
    order = "ORDER BY run_id, model, server, api, id LIMIT 1"
    return await records(
        conn,
        Gathered,
        f"""WITH RECURSIVE routes AS (
            ({first} {order}) UNION ALL
            SELECT following.* FROM routes g, LATERAL (
                {first} AND (run_id, model, server, api) > (g.run_id, g.model, g.server, g.api) {order}) following)
        SELECT run_id, model, server, api, ended_at IS NOT NULL AS run_has_ended
        FROM routes, LATERAL (SELECT * FROM runs WHERE id = run_id LIMIT 1) r
        WHERE ended_at IS NOT NULL OR (
            status <> 'paused' AND send_at <= now() AND (%(worker)s::bigint IS NULL OR attached_to = %(worker)s)
            AND (status = 'waiting' OR (status = 'queued' AND reason IS NOT NULL) OR send_at < now() - %(wait)s))""",
        wait=timedelta(seconds=longest_wait),
        worker=attached_to,
    )


async def drop_unwanted(conn: Connection, route: Route, *, every: bool) -> list[int]:
    """Remove the gathered lines whose items have been started over or are gone. Returns their reservations."""
    sql = f"DELETE FROM batch_lines l WHERE {_ON_ROUTE} AND (%(every)s OR NOT {_IS_CURRENT}) RETURNING reservation"
    return [row["reservation"] for row in await many(conn, sql, **_params(route), every=every)]


async def pack(
    conn: Connection, route: Route, batch_id: int, *, most_lines: int, most_bytes: int, most_tokens: float
) -> tuple[int, int]:
    """Put the oldest lines into the batch, and one at least. Returns how many, and their input tokens."""
    row = await one(
        conn,
        f"""WITH oldest AS (
            SELECT id, row_number() OVER so_far AS number, sum(tokens) OVER so_far AS tokens,
                sum(bytes + 100) OVER so_far AS bytes
            FROM batch_lines WHERE {_ON_ROUTE} WINDOW so_far AS (ORDER BY id) ORDER BY id LIMIT %(lines)s
        ), packed AS (
            UPDATE batch_lines SET batch_id = %(batch)s WHERE id = ANY(ARRAY(
                SELECT id FROM oldest WHERE number = 1 OR (tokens <= %(tokens)s::float8 AND bytes <= %(bytes)s)))
            RETURNING tokens)
        SELECT count(*) AS lines, coalesce(sum(tokens), 0) AS tokens FROM packed""",
        **_params(route),
        batch=batch_id,
        lines=most_lines,
        bytes=most_bytes,
        tokens=most_tokens,
    )
    return row["lines"], row["tokens"]


async def bodies(conn: Connection, batch_id: int, after: int, most_bytes: int) -> list[tuple[int, str]]:
    """The next lines' ids with their requests as JSON, and one at least."""
    rows = await many(
        conn,
        """SELECT id, body::text FROM (
            SELECT id, body, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM batch_lines
            WHERE batch_id = %s AND id > %s ORDER BY id LIMIT 1000) page
        WHERE before < %s ORDER BY id""",
        batch_id,
        after,
        most_bytes,
    )
    return [(row["id"], row["body"]) for row in rows]


async def any_wanted(conn: Connection, batch_id: int) -> bool:
    sql = f"SELECT EXISTS (SELECT FROM batch_lines l WHERE batch_id = %s AND {_IS_CURRENT}) AS found"
    return (await one(conn, sql, batch_id))["found"]


async def in_batch(conn: Connection, batch_id: int, ids: list[int]) -> list[BatchLine]:
    # `+ 0` keeps the planner to the lines' key.
    sql = f"SELECT {_LINE} FROM batch_lines WHERE id = ANY(%s::bigint[]) AND batch_id + 0 = %s"
    return await records(conn, BatchLine, sql, ids, batch_id)


async def remove(conn: Connection, ids: list[int]) -> None:
    await change(conn, "DELETE FROM batch_lines WHERE id = ANY(%s::bigint[])", ids)


async def give_back(conn: Connection, faults: dict[int, Row]) -> None:
    """To their items."""
    sql = """UPDATE batch_lines SET batch_id = NULL, body = NULL, fault = %(faults)s -> id::text
        WHERE id = ANY(%(ids)s::bigint[])"""
    await change(conn, sql, faults=Jsonb({str(line): fault for line, fault in faults.items()}), ids=list(faults))


async def gather_again(conn: Connection, ids: list[int], delay: float, *, counted: bool) -> None:
    sql = """UPDATE batch_lines SET batch_id = NULL, send_at = now() + %s, tries = tries + %s
        WHERE id = ANY(%s::bigint[])"""
    await change(conn, sql, timedelta(seconds=delay), int(counted), ids)


async def left_in(conn: Connection, batch_id: int) -> dict[int, int]:
    """The lines that are still in the batch, each with the tries that it has failed."""
    rows = await many(conn, "SELECT id, tries FROM batch_lines WHERE batch_id = %s", batch_id)
    return {row["id"]: row["tries"] for row in rows}
