"""What a run keeps in mind (decisions, differences found on resume, recalled memories), and its requests to replan."""

from dataclasses import dataclass

from .database import Connection, change, many
from .records import NoteKind, NoteRecord, ReplanAsker, ReplanRequest, ReplanScope


@dataclass(frozen=True)
class Asker:
    kind: ReplanAsker
    author: str  # as the notes show it


async def add(conn: Connection, run_id: int, kind: NoteKind, author: str, text: str) -> None:
    """Adds nothing if the same note stands already."""
    sql = """INSERT INTO notes (run_id, kind, author, text) SELECT %(run)s, %(kind)s, %(author)s, %(text)s
        WHERE NOT EXISTS (SELECT FROM notes WHERE run_id = %(run)s AND kind = %(kind)s AND text = %(text)s)"""
    await change(conn, sql, run=run_id, kind=kind, author=author, text=text)


async def request_replan(
    conn: Connection, run_id: int, asker: Asker, text: str, step: str | None = None, scope: ReplanScope = "all"
) -> None:
    """Adds nothing if the same request is still open."""
    sql = """WITH note AS (
            INSERT INTO notes (run_id, kind, author, step, text)
            SELECT %(run)s, 'replan', %(author)s, %(step)s, %(text)s
            WHERE NOT EXISTS (SELECT FROM notes JOIN replans USING (run_id, id)
                WHERE run_id = %(run)s AND open AND text = %(text)s AND step IS NOT DISTINCT FROM %(step)s)
            RETURNING run_id, id)
        INSERT INTO replans SELECT run_id, id, %(kind)s, %(scope)s, true FROM note"""
    await change(conn, sql, **vars(asker), run=run_id, step=step, text=text, scope=scope)


async def close_replan(conn: Connection, run_id: int, request_id: int) -> None:
    await change(conn, "UPDATE replans SET open = false WHERE run_id = %s AND id = %s", run_id, request_id)


async def forget_replans(conn: Connection, run_id: int, *, counted: bool) -> None:
    """What a model has asked for is not carried out. Unless they stay `counted`, past ones use up no limit any more."""
    sql = "DELETE FROM replans WHERE run_id = %s AND CASE WHEN open THEN asked_by <> 'person' ELSE NOT %s END"
    await change(conn, sql, run_id, counted)


async def of_run(conn: Connection, run_id: int) -> list[NoteRecord]:
    """A request to replan comes with its place in the queue."""
    sql = """SELECT id, kind, author, step, text, (SELECT json_build_object('asked_by', asked_by, 'scope', scope,
            'open', open) FROM replans r WHERE (r.run_id, r.id) = (n.run_id, n.id)) AS queued
        FROM notes n WHERE run_id = %s ORDER BY id"""
    rows = await many(conn, sql, run_id)
    return [ReplanRequest(**row, **queued) if (queued := row.pop("queued")) else NoteRecord(**row) for row in rows]


async def copy_decisions(conn: Connection, source_run: int, run_id: int) -> None:
    sql = """INSERT INTO notes (run_id, kind, author, step, text) SELECT %s, kind, author, step, text
        FROM notes WHERE run_id = %s AND kind = 'decision' ORDER BY id"""
    await change(conn, sql, run_id, source_run)


async def copy_open_instructions(conn: Connection, source_run: int, run_id: int) -> None:
    for note in await of_run(conn, source_run):
        if isinstance(note, ReplanRequest) and note.open and note.asked_by == "person":
            await request_replan(conn, run_id, Asker("person", note.author), note.text)
