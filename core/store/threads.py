"""The LangGraph SDK's view of runs. Every run is a thread; a turn lasts from a request until the run next rests."""

from datetime import datetime
from typing import TypedDict

from psycopg.types.json import Json, Jsonb

from ..spec.jsons import Row
from .database import Connection, change, maybe_record, records

# Spelled as in the index events_at_rest, so that the planner can use it.
_AT_REST = "type IN ('run.waiting', 'run.paused', 'run.succeeded', 'run.partial', 'run.failed', 'run.cancelled')"

_THREADS = """SELECT * FROM (
    SELECT r.thread_id, r.id AS run_id, r.status, coalesce(t.metadata, '{}') AS metadata,
        coalesce(t.created_at, r.created_at) AS created_at,
        (SELECT created_at FROM events WHERE run_id = r.id AND id = r.last_event) AS updated_at
    FROM runs r LEFT JOIN threads t USING (workspace, thread_id) WHERE r.workspace = %(workspace)s
    UNION ALL
    SELECT thread_id, NULL, 'empty', metadata, created_at, created_at FROM threads t WHERE workspace = %(workspace)s
        AND NOT EXISTS (SELECT FROM runs r WHERE (r.workspace, r.thread_id) = (t.workspace, t.thread_id))
) threads"""

_TURNS = f"""SELECT * FROM (
    SELECT t.*, r.workspace, r.thread_id, coalesce(rest.data->>'status', r.status) AS status,
        coalesce(rest.created_at, t.created_at) AS updated_at
    FROM turns t JOIN runs r ON r.id = t.run_id LEFT JOIN LATERAL (
        SELECT data, created_at FROM events WHERE run_id = t.run_id AND id > t.after_event AND {_AT_REST}
        ORDER BY id LIMIT 1
    ) rest ON true
) turns WHERE workspace = %s AND thread_id = %s"""


class StoredThread(TypedDict):
    thread_id: str
    run_id: int | None
    status: str
    metadata: Row
    created_at: datetime
    updated_at: datetime


class StoredTurn(TypedDict):
    id: str
    run_id: int
    workspace: str
    thread_id: str
    status: str
    after_event: int
    stream_modes: list[str]
    metadata: Row
    created_at: datetime
    updated_at: datetime


async def add(conn: Connection, workspace: str, thread_id: str, metadata: Row) -> bool:
    """False if the id is taken, by a thread or by a run."""
    added = await change(
        conn,
        """INSERT INTO threads (workspace, thread_id, metadata) SELECT %(workspace)s, %(thread)s, %(metadata)s
        WHERE NOT EXISTS (SELECT FROM runs WHERE workspace = %(workspace)s AND thread_id = %(thread)s)
        ON CONFLICT DO NOTHING""",
        workspace=workspace, thread=thread_id, metadata=Jsonb(metadata),
    )  # fmt: skip
    return added == 1


async def find(conn: Connection, workspace: str, thread_id: str) -> StoredThread | None:
    """Its `status` is its run's, or `empty`."""
    return await maybe_record(
        conn, StoredThread, _THREADS + " WHERE thread_id = %(thread)s", workspace=workspace, thread=thread_id
    )


async def search(
    conn: Connection, workspace: str, *, ids: list[str] | None, statuses: list[str], metadata: Row, every_has: Row,
    sort_by: str, descending: bool, offset: int, limit: int,
) -> list[StoredThread]:  # fmt: skip
    """`every_has` is metadata that counts as part of each thread's."""
    column = "updated_at" if sort_by == "updated_at" else "thread_id" if sort_by == "thread_id" else "created_at"
    return await records(
        conn, StoredThread,
        f"""{_THREADS} WHERE status = ANY(%(statuses)s::text[]) AND metadata || %(every_has)s @> %(metadata)s
            AND (%(ids)s::text[] IS NULL OR thread_id = ANY(%(ids)s::text[]))
        ORDER BY {column} {"DESC" if descending else "ASC"}, thread_id OFFSET %(offset)s LIMIT %(limit)s""",
        workspace=workspace, ids=ids, statuses=statuses, metadata=Jsonb(metadata), every_has=Jsonb(every_has),
        offset=offset, limit=limit,
    )  # fmt: skip


async def delete(conn: Connection, workspace: str, thread_id: str) -> None:
    await change(conn, "DELETE FROM threads WHERE workspace = %s AND thread_id = %s", workspace, thread_id)


async def begin_turn(
    conn: Connection, turn_id: str, run_id: int, after_event: int, modes: list[str], metadata: Row
) -> None:
    """If the request has left the run at rest, no further rest will come: the turn then ends with the last one."""
    await change(
        conn,
        f"""WITH bound AS (
            UPDATE threads t SET run_id = r.id FROM runs r
            WHERE r.id = %(run)s AND (t.workspace, t.thread_id) = (r.workspace, r.thread_id) AND t.run_id IS NULL
        )
        INSERT INTO turns (id, run_id, after_event, stream_modes, metadata)
        SELECT %(id)s, id, CASE WHEN status IN ('queued', 'running') THEN %(after)s
            ELSE (SELECT max(id) - 1 FROM events WHERE run_id = %(run)s AND {_AT_REST}) END,
            %(modes)s::text[], %(metadata)s
        FROM runs WHERE id = %(run)s""",
        id=turn_id, run=run_id, after=after_event, modes=modes, metadata=Json(metadata),
    )  # fmt: skip


async def find_turn(conn: Connection, workspace: str, thread_id: str, turn_id: str) -> StoredTurn | None:
    """Its `status` is the one that the run came to rest in, and until then the run's own."""
    return await maybe_record(conn, StoredTurn, _TURNS + " AND id = %s", workspace, thread_id, turn_id)


async def turns(
    conn: Connection, workspace: str, thread_id: str, statuses: list[str], offset: int, limit: int
) -> list[StoredTurn]:
    sql = _TURNS + " AND status = ANY(%s::text[]) ORDER BY created_at DESC OFFSET %s LIMIT %s"
    return await records(conn, StoredTurn, sql, workspace, thread_id, statuses, offset, limit)
