"""What a run keeps in mind: requests to replan, key decisions, differences found on resume, recalled memories."""

from typing import Literal

from ..spec.jsons import Row
from .database import Connection, change, many

NoteKind = Literal["replan", "decision", "difference", "recalled"]


async def add(
    conn: Connection, run_id: int, kind: NoteKind, author: str, text: str,
    step: str | None = None, scope: Literal["step", "all"] | None = None,
) -> None:  # fmt: skip
    """Adds nothing if the same note stands already, or the same replan is still open."""
    await change(
        conn,
        """INSERT INTO notes (run_id, kind, author, step, text, scope, open)
        SELECT %(run)s, %(kind)s, %(author)s, %(step)s, %(text)s, %(scope)s, %(open)s WHERE NOT EXISTS (
            SELECT FROM notes WHERE run_id = %(run)s AND kind = %(kind)s AND text = %(text)s AND open = %(open)s
              AND step IS NOT DISTINCT FROM %(step)s)""",
        run=run_id, kind=kind, author=author, step=step, text=text, scope=scope, open=kind == "replan",
    )  # fmt: skip


async def of_run(conn: Connection, run_id: int) -> list[Row]:
    return await many(conn, "SELECT * FROM notes WHERE run_id = %s ORDER BY id", run_id)


async def close(conn: Connection, run_id: int, note_id: int) -> None:
    await change(conn, "UPDATE notes SET open = false WHERE run_id = %s AND id = %s", run_id, note_id)


async def copy_decisions(conn: Connection, source_run: int, run_id: int) -> None:
    await change(
        conn,
        """INSERT INTO notes (run_id, kind, author, step, text, open) SELECT %s, kind, author, step, text, false
        FROM notes WHERE run_id = %s AND kind = 'decision' ORDER BY id""",
        run_id, source_run,
    )  # fmt: skip
