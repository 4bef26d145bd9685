"""Reading items: the ready ones, results, and what they wait for. They are changed in `moves/`."""

from dataclasses import dataclass
from typing import Any, get_args

from ..spec.cells import CellState
from ..spec.jsons import Row
from ..spec.states import Wait, WaitKind
from . import corrections
from .database import Connection, many, maybe, maybe_record, one, one_record, records
from .item_search import HAS_GAPS, IS_UNREADABLE
from .records import FailureGroup, ItemRecord, OpenItem, Place, StepRecord

# The input that an item came from. LIMIT keeps this a look-up by key for each item.
ORIGIN = """LEFT JOIN LATERAL (
    SELECT * FROM input_rows(%(run)s, %(origin)s) WHERE position = i.position LIMIT 1) o ON true"""
IDENTITY = "coalesce(o.identity, o.key, '')"
_SOURCE = """LEFT JOIN LATERAL (
    SELECT * FROM items WHERE (run_id, step, position) = (i.run_id, %(source)s, i.position) LIMIT 1) s ON true"""
_WAIT = """CASE WHEN i.waits_for IS NOT NULL THEN json_build_object('kind', i.waits_for, 'until', i.wake_at,
    'signal', CASE WHEN i.waits_for = 'signal' THEN i.wait_subject END) END"""
_RECORD = f"""i.step, i.position, i.key, i.status, i.attempts, i.version, i.output, i.evidence, i.error, i.states,
    i.reviewed, i.reading, i.unread, i.ocr, {IDENTITY} AS identity, o.value AS input, o.blob, {_WAIT} AS wait"""


async def ready(
    conn: Connection, run_id: int, step: StepRecord, origin: str | None, source: str | None,
    after: int, until: int, busy: list[int], limit: int,
) -> list[OpenItem]:  # fmt: skip
    """Items to work on, in order. One that is `running` and not `busy` here was left by an earlier worker.

    There are none once the step has been reopened: its items are then for the step as it will be, not as it was seen.
    """
    rows = await many(
        conn,
        f"""SELECT i.step, i.position, i.key, i.round, i.reuse, i.keeps_cells, i.attempts, i.earlier, i.failures,
            i.error, i.hint, i.batch_leader, o.since, {IDENTITY} AS identity, o.value AS input, o.blob,
            s.output AS source_output, coalesce(i.reading, s.reading) AS reading,
            coalesce(i.unread, s.unread) AS unread, i.ocr OR s.ocr IS TRUE AS ocr,
            (SELECT json_agg(c) FROM corrections c
             WHERE (run_id, step, md5(identity)) = (i.run_id, i.step, md5({IDENTITY})) AND NOT stranded
            ) AS corrections,
            (SELECT coalesce(max(round), 0) FROM redos WHERE run_id = %(run)s AND step = %(step)s
                AND identity IN (md5({IDENTITY})::uuid, md5('')::uuid)) AS redone_in
        FROM (SELECT * FROM items WHERE run_id = %(run)s AND step = %(step)s
                AND position > %(after)s AND position <= %(until)s
                AND ready AND position <> ALL(%(busy)s::int[])
                AND (SELECT round FROM steps WHERE run_id = %(run)s AND id = %(step)s) = %(round)s
              ORDER BY position LIMIT %(limit)s) i {ORIGIN} {_SOURCE} ORDER BY i.position""",
        run=run_id, step=step.id, round=step.round, origin=origin, source=source, after=after, until=until, busy=busy,
        limit=limit,
    )  # fmt: skip
    for row in rows:
        row["corrections"] = tuple(map(corrections.record, row["corrections"] or ()))
    return [OpenItem(**row) for row in rows]


async def page(
    conn: Connection,
    run_id: int,
    step: str,
    origin: str | None,
    after: int,
    limit: int,
    status: str | None = None,
    key: str | None = None,
) -> list[ItemRecord]:
    found = """SELECT * FROM items WHERE run_id = %(run)s AND step = %(step)s"""
    if key is not None:
        found = """SELECT * FROM (SELECT * FROM items WHERE hashtext(key) = hashtext(%(key)s) AND run_id + 0 = %(run)s
            OFFSET 0) keyed WHERE step = %(step)s AND key = %(key)s"""
    return await records(
        conn,
        ItemRecord,
        f"""SELECT {_RECORD} FROM (SELECT * FROM ({found}) i WHERE position > %(after)s
            AND (%(status)s::text IS NULL OR status = %(status)s) ORDER BY position LIMIT %(limit)s) i
        {ORIGIN} ORDER BY i.position""",
        run=run_id, step=step, origin=origin, after=after, limit=limit, status=status, key=key,
    )  # fmt: skip


async def failure_kinds(conn: Connection, run_id: int, step: str) -> list[FailureGroup]:
    return await records(
        conn,
        FailureGroup,
        """SELECT DISTINCT ON (error->>'code') key, error, count(*) OVER (PARTITION BY error->>'code') AS items
        FROM items WHERE run_id = %s AND step = %s AND status = 'failed' ORDER BY error->>'code', position""",
        run_id, step,
    )  # fmt: skip


async def unknown_keys(conn: Connection, run_id: int, steps: list[str], keys: list[str]) -> list[str]:
    sql = """SELECT unnest(%s::text[]) AS key EXCEPT SELECT key FROM items WHERE run_id = %s AND step = ANY(%s::text[])
        ORDER BY 1"""
    return [row["key"] for row in await many(conn, sql, keys, run_id, steps)]


async def is_waiting(conn: Connection, run_id: int, item: OpenItem) -> bool:
    sql = "SELECT 1 FROM items WHERE (run_id, step, position, round) = (%s, %s, %s, %s) AND status = 'waiting'"
    return await maybe(conn, sql, run_id, item.step, item.position, item.round) is not None


async def is_current(conn: Connection, run_id: int, item: OpenItem) -> bool:
    sql = "SELECT 1 FROM items WHERE (run_id, step, position, round) = (%s, %s, %s, %s)"
    return await maybe(conn, sql, run_id, item.step, item.position, item.round) is not None


async def at(conn: Connection, run_id: int, step: str, origin: str | None, positions: list[int]) -> list[ItemRecord]:
    """In the order of the positions."""
    return await records(
        conn,
        ItemRecord,
        f"""SELECT {_RECORD} FROM unnest(%(positions)s::int[]) WITH ORDINALITY wanted (position, rank), LATERAL (
            SELECT * FROM items WHERE (run_id, step, position) = (%(run)s, %(step)s, wanted.position) LIMIT 1) i
        {ORIGIN} ORDER BY rank""",
        run=run_id, step=step, origin=origin, positions=positions,
    )  # fmt: skip


async def as_left(
    conn: Connection, run_id: int, step: str, origin: str | None, positions: list[int], revision: int
) -> list[ItemRecord]:
    """Like `at`, as that revision left them."""
    return await records(
        conn,
        ItemRecord,
        f"""SELECT {_RECORD.replace(_WAIT, "NULL::json")}
        FROM unnest(%(positions)s::int[]) WITH ORDINALITY wanted (position, rank), LATERAL (
            SELECT * FROM items_at(%(run)s, %(step)s, %(revision)s) WHERE position = wanted.position LIMIT 1) i
        LEFT JOIN LATERAL (
            SELECT * FROM input_rows_at(%(run)s, %(origin)s, %(revision)s) WHERE position = i.position LIMIT 1
        ) o ON true
        ORDER BY rank""",
        run=run_id, step=step, origin=origin, positions=positions, revision=revision,
    )  # fmt: skip


@dataclass(frozen=True)
class PastResult:
    revision: int | None
    output: Any
    evidence: Row | None
    states: dict[str, CellState] | None
    reviewed: Row | None


async def past_results(conn: Connection, run_id: int, place: Place) -> list[PastResult]:
    """One for each revision that changed the item, oldest first."""
    of_item = """SELECT revision, output, evidence, states, reviewed FROM {}
        WHERE (run_id, step, position) = (%(run)s, %(step)s, %(position)s) AND output IS NOT NULL"""
    sql = f"{of_item.format('item_history')} UNION ALL {of_item.format('items')} ORDER BY revision"
    return await records(conn, PastResult, sql, run=run_id, step=place[0], position=place[1])


@dataclass(frozen=True)
class PilotItems:
    tried: list[int]  # positions
    left_with_cells: int  # the other unfinished items that had a result before


async def of_pilot(conn: Connection, run_id: int, step: str, first_round: int, end: int) -> PilotItems:
    sql = """SELECT coalesce(array_agg(position ORDER BY position) FILTER (WHERE position <= %(end)s), '{}') AS tried,
            count(*) FILTER (WHERE position > %(end)s AND output IS NOT NULL) AS left_with_cells
        FROM items WHERE run_id = %(run)s AND step = %(step)s AND round >= %(round)s AND status <> 'skipped'"""
    return await one_record(conn, PilotItems, sql, run=run_id, step=step, round=first_round, end=end)


async def fingerprint(conn: Connection, run_id: int, steps: list[str], inputs: list[str]) -> str:
    """A hash of these steps' results and of these inputs, whatever their names."""
    row = await one(
        conn,
        """SELECT md5(coalesce(string_agg(part, '' ORDER BY part), '')) AS hash FROM (
            SELECT md5(output::text) AS part FROM items
            WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[]) AND status = 'succeeded'
            UNION ALL
            SELECT md5(concat(value, blob)) FROM unnest(%(inputs)s::text[]) name, input_rows(%(run)s, name)
        ) parts""",
        run=run_id, steps=steps, inputs=inputs,
    )  # fmt: skip
    return row["hash"]


async def cell_counts(conn: Connection, run_ids: list[int]) -> dict[tuple[int, str], dict[str, int]]:
    sql = """SELECT run_id, step, json_object_agg(state, n) AS counts FROM cell_counts
        WHERE run_id = ANY(%s::bigint[]) AND n <> 0 GROUP BY 1, 2"""
    return {(row["run_id"], row["step"]): row["counts"] for row in await many(conn, sql, run_ids)}


async def unread_counts(conn: Connection, run_ids: list[int]) -> dict[tuple[int, str], int]:
    sql = """SELECT run_id, step, count(*) AS n FROM items
        WHERE run_id = ANY(%s::bigint[]) AND unread IS NOT NULL GROUP BY 1, 2"""
    return {(row["run_id"], row["step"]): row["n"] for row in await many(conn, sql, run_ids)}


async def unreadable_counts(conn: Connection, run_ids: list[int]) -> dict[tuple[int, str], int]:
    sql = f"""SELECT run_id, step, count(*) AS n FROM items
        WHERE run_id = ANY(%s::bigint[]) AND {IS_UNREADABLE} GROUP BY 1, 2"""
    return {(row["run_id"], row["step"]): row["n"] for row in await many(conn, sql, run_ids)}


async def gap_counts(conn: Connection, run_ids: list[int]) -> dict[tuple[int, str], int]:
    sql = f"SELECT run_id, step, count(*) AS n FROM items WHERE run_id = ANY(%s::bigint[]) AND {HAS_GAPS} GROUP BY 1, 2"
    return {(row["run_id"], row["step"]): row["n"] for row in await many(conn, sql, run_ids)}


async def lacking_ocr(conn: Connection, run_id: int, step: str) -> list[int]:
    """The positions of the results that were made without a part that OCR may yet read."""
    sql = """SELECT position FROM items WHERE run_id = %s AND step = %s AND unread IS NOT NULL
        AND status = 'succeeded' AND unread::jsonb @> '[{"awaits_ocr": true}]'"""
    return [row["position"] for row in await many(conn, sql, run_id, step)]


async def own_wait(conn: Connection, run_id: int) -> Wait | None:
    """Of the waits that end without a person, the one that ends first."""
    return await maybe_record(
        conn,
        Wait,
        """SELECT waits_for AS kind, wait_subject AS subject, wait_reason AS reason,
            extract(epoch FROM wake_at - now())::float8 AS seconds
        FROM items WHERE run_id = %s AND waits_for = ANY(%s::text[]) AND wait_reason IS NOT NULL
        ORDER BY wake_at LIMIT 1""",
        run_id,
        [kind for kind in get_args(WaitKind) if kind not in ("person", "signal", "source")],
    )


async def awaited_signal(conn: Connection, run_id: int) -> str | None:
    """The name of one."""
    row = await maybe(conn, "SELECT wait_subject FROM items WHERE run_id = %s AND waits_for = 'signal' LIMIT 1", run_id)
    return None if row is None else row["wait_subject"]


async def awaited(conn: Connection, run_id: int, kind: WaitKind) -> dict[str, bool]:
    """The subjects that items wait for, and whether one of those items will go on by itself."""
    sql = """SELECT wait_subject, bool_or(wake_at IS NOT NULL) AS timed FROM items
        WHERE run_id = %s AND waits_for = %s GROUP BY 1"""
    return {row["wait_subject"]: row["timed"] for row in await many(conn, sql, run_id, kind)}


async def runs_awaiting(conn: Connection, lineage: str, kind: WaitKind, subjects: list[str]) -> list[int]:
    sql = """SELECT id FROM runs r WHERE lineage = %s AND ended_at IS NULL AND EXISTS (
        SELECT FROM items WHERE run_id = r.id AND waits_for = %s AND wait_subject = ANY(%s::text[]) OFFSET 0)"""
    return [row["id"] for row in await many(conn, sql, lineage, kind, subjects)]
