"""An approval's changes of status. A question about an action in doubt can only be decided."""

from datetime import timedelta

from psycopg.types.json import Json

from ...spec.jsons import Row
from ...spec.transitions import APPROVAL_DECIDE, APPROVAL_EXPIRE, APPROVAL_WITHDRAW
from .. import events
from ..database import Connection, change, many, text_set
from ..records import Question

_GUARD = "status = ANY(%(leaves)s::text[])"


async def ask(conn: Connection, run_id: int, *questions: Question, timeout_seconds: float | None = None) -> None:
    rows = await many(
        conn,
        """INSERT INTO approvals (run_id, subject, kind, step, position, key, request, covers, from_code, expires_at)
        SELECT %(run)s, q.*, now() + %(timeout)s FROM json_to_recordset(%(questions)s) AS q (
            subject text, kind text, step text, position int, key text, request json, covers text, from_code bool)
        RETURNING id, kind, step, key""",
        run=run_id,
        questions=Json(questions),
        timeout=timeout_seconds and timedelta(seconds=timeout_seconds),
    )
    await events.add(conn, run_id, "approval.requested", *rows)


async def decide(conn: Connection, ids: list[int], decision: Row, who: str) -> None:
    await change(
        conn,
        f"""UPDATE approvals SET status = %(reaches)s, decision = %(decision)s, args = %(args)s, answer = %(answer)s,
            data = %(data)s, comment = %(comment)s, decided_by = %(who)s, decided_at = now()
        WHERE id = ANY(%(ids)s::bigint[]) AND {_GUARD}""",
        **APPROVAL_DECIDE.params,
        **decision | {name: None if decision[name] is None else Json(decision[name]) for name in ("args", "data")},
        who=who,
        ids=ids,
    )


async def expire(conn: Connection, run_id: int) -> list[int]:
    sql = f"UPDATE approvals SET status = %(reaches)s WHERE run_id = %(run)s AND {_GUARD} AND expires_at < now()"
    return [row["id"] for row in await many(conn, sql + " RETURNING id", **APPROVAL_EXPIRE.params, run=run_id)]


# One that has expired stays so, and is retired.
_WITHDRAW = f"""UPDATE approvals SET status = CASE WHEN {_GUARD} THEN %(reaches)s ELSE status END, retired = true
    WHERE run_id = %(run)s AND kind <> 'in_doubt' AND NOT retired AND ({_GUARD} OR status = 'expired')"""


async def withdraw(conn: Connection, run_id: int, steps: list[str], positions: list[int] | None = None) -> None:
    """The questions of these steps, or of these of their items, which can then be asked anew."""
    sql = """ AND step = ANY(%(steps)s::text[])
        AND (%(positions)s::int[] IS NULL OR position IS NULL OR position IN (SELECT unnest(%(positions)s::int[])))"""
    await change(conn, _WITHDRAW + sql, **APPROVAL_WITHDRAW.params, run=run_id, steps=steps, positions=positions)


async def withdraw_of_items(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    """Unlike `withdraw`, it leaves a question about the whole step, such as its pilot."""
    sql = " AND step = %(step)s AND position = ANY(%(positions)s::int[])"
    await change(conn, _WITHDRAW + sql, **APPROVAL_WITHDRAW.params, run=run_id, step=step, positions=positions)


async def withdraw_unattached(conn: Connection, run_id: int) -> None:
    """The questions that belong to no item."""
    await change(conn, _WITHDRAW + " AND position IS NULL", **APPROVAL_WITHDRAW.params, run=run_id)


async def withdraw_of_run(conn: Connection, run_id: int) -> None:
    """The questions about the goal and the plan, whether or not they have been answered."""
    await change(conn, _WITHDRAW + " AND step IS NULL", **APPROVAL_WITHDRAW.params, run=run_id)
    sql = (
        "UPDATE approvals SET retired = true WHERE run_id = %s AND step IS NULL AND kind <> 'in_doubt' AND NOT retired"
    )
    await change(conn, sql, run_id)


async def withdraw_pending(conn: Connection, run_id: int) -> None:
    sql = f"""UPDATE approvals SET status = %(reaches)s, retired = true
        WHERE run_id + 0 = %(run)s AND status = 'pending' AND kind <> 'in_doubt' AND NOT retired AND {_GUARD}"""
    await change(conn, sql, **APPROVAL_WITHDRAW.params, run=run_id)


async def retire(conn: Connection, approval_id: int) -> None:
    """Keep the decision on record, and let its question be asked anew."""
    await change(conn, "UPDATE approvals SET retired = true WHERE id = %s", approval_id)


async def renumber_answers(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    """After the keys of these items have changed, for `retire_answers` to find."""
    sql = """UPDATE approvals a SET key = (SELECT key FROM items i WHERE (i.run_id, i.step, i.position)
            = (a.run_id, a.step, a.position))
        WHERE run_id = %s AND step = %s AND from_code AND NOT retired AND %s ? position::text"""
    await change(conn, sql, run_id, step, text_set(map(str, positions)))


async def place_answer(conn: Connection, approval_id: int, position: int) -> None:
    """With the item that takes it, which may have had another place and key when it asked, or in another run."""
    sql = """UPDATE approvals a SET position = i.position, key = i.key FROM items i
        WHERE a.id = %s AND (i.run_id, i.step, i.position) = (a.run_id, a.step, %s)"""
    await change(conn, sql, approval_id, position)


async def retire_answers(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    """To the questions that the code of these items has asked."""
    sql = """UPDATE approvals SET retired = true WHERE run_id = %(run)s AND step = %(step)s AND from_code
        AND decision = 'answer' AND key IN (SELECT key FROM items WHERE (run_id, step) = (%(run)s, %(step)s)
            AND position = ANY(%(positions)s::int[]))"""
    await change(conn, sql, run=run_id, step=step, positions=positions)


async def retire_decisions(conn: Connection, run_id: int, steps: list[str]) -> None:
    """Every yes, no and answer for these steps. Each is asked for anew."""
    sql = """UPDATE approvals SET retired = true WHERE run_id = %(run)s AND step = ANY(%(steps)s::text[])
        AND status = 'decided' AND kind <> 'in_doubt' AND NOT retired"""
    await change(conn, sql, run=run_id, steps=steps)


async def erase(conn: Connection, run_id: int, steps: list[str], positions: list[int], keys: list[str] | None) -> None:
    """What was asked about these items, and what pilots showed of them: of all items, if `keys` cannot tell which."""
    named = {"run": run_id, "steps": steps, "positions": positions, "keys": keys}
    of_steps = "run_id = %(run)s AND step = ANY(%(steps)s::text[])"
    sql = f"DELETE FROM approvals WHERE {of_steps} AND position = ANY(%(positions)s::int[]) AND kind <> 'in_doubt'"
    await change(conn, sql, **named)
    await change(
        conn,
        f"""UPDATE approvals SET request = (
            SELECT json_object_agg(name, CASE WHEN name <> 'items' THEN part ELSE (
                SELECT coalesce(json_agg(item), '[]') FROM json_array_elements(part) item
                WHERE item->>'key' <> ALL(%(keys)s::text[])) END)
            FROM json_each(request) parts (name, part))
        WHERE {of_steps} AND kind = 'pilot'""",
        **named,
    )


async def copy_answers(conn: Connection, source_run: int, run_id: int) -> None:
    """To the questions of users' code. The copies have no position, since the fork's rows may have moved."""
    columns = """subject, kind, status, step, key, request, decision, answer, data, comment, decided_by, created_at,
        decided_at, from_code"""
    sql = f"""INSERT INTO approvals (run_id, {columns}) SELECT %s, {columns} FROM approvals
        WHERE run_id = %s AND from_code AND decision = 'answer' AND NOT retired ORDER BY id"""
    await change(conn, sql, run_id, source_run)
