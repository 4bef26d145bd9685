"""Reading approvals. They are changed in `moves/approval_moves.py`."""

from typing import LiteralString

from . import runs
from .database import Connection, many, maybe, records
from .records import ApprovalRecord, RunRecord
from .word_search import as_truth, in_json, in_text, params_for

_SELECT = """SELECT a.id, a.run_id, r.thread_id, a.subject, a.kind, a.status, a.step, a.position, a.key, a.request,
    a.covers, a.decision, a.args, a.answer, a.comment, a.decided_by, a.created_at, a.expires_at, a.decided_at,
    a.data, a.from_code, a.revision"""
_APPROVALS = _SELECT + " FROM approvals a JOIN runs r ON r.id = a.run_id"
_WHEN = "coalesce(a.decided_at, a.created_at)"
_MENTIONS = " OR ".join(
    [
        f"a.run_id IN (SELECT id FROM runs WHERE workspace = %(workspace)s AND {runs.MENTIONS})",
        in_text("concat_ws(' ', a.step, a.key, a.decided_by, a.answer, a.comment)"),
        in_json("concat_ws(' ', a.request, a.args, a.data)"),
        as_truth("concat_ws(',', a.request->'items', a.request->'preview')"),
    ]
)
_OPEN_DOUBT = "kind = 'in_doubt' AND status = 'pending'"
# An action is asked about once, so an item may wait for a question that another run of its lineage has put.
_SHARED = f"""(SELECT * FROM approvals d WHERE {_OPEN_DOUBT} AND run_id <> %(run)s AND EXISTS (
    SELECT FROM items WHERE run_id = %(run)s AND waits_for = 'person' AND wait_subject = d.subject
) OFFSET 0)"""


async def about(conn: Connection, run_id: int, subject: str) -> ApprovalRecord | None:
    return (await about_each(conn, run_id, [subject])).get(subject)


async def about_each(conn: Connection, run_id: int, subjects: list[str]) -> dict[str, ApprovalRecord]:
    sql = f"""SELECT found.* FROM unnest(%s::text[]) wanted, LATERAL ({_APPROVALS}
        WHERE subject = wanted AND run_id = %s AND a.status <> 'void' AND NOT retired LIMIT 1) found"""
    return {approval.subject: approval for approval in await records(conn, ApprovalRecord, sql, subjects, run_id)}


async def is_in_question(conn: Connection, doubt: str) -> bool:
    """Whether any run has asked about this try of an action, and is still to be answered."""
    return await maybe(conn, f"SELECT 1 FROM approvals WHERE {_OPEN_DOUBT} AND subject = %s", doubt) is not None


async def by_ids(conn: Connection, run: RunRecord, ids: list[int], *, lock: bool = False) -> list[ApprovalRecord]:
    """The run's own, and its lineage's questions about actions in doubt."""
    sql = f"""{_APPROVALS} WHERE a.id = ANY(%s::bigint[])
        AND (a.run_id = %s OR a.kind = 'in_doubt' AND r.lineage = %s) ORDER BY a.id"""
    return await records(conn, ApprovalRecord, sql + " FOR UPDATE OF a" if lock else sql, ids, run.id, run.lineage)


async def page(
    conn: Connection,
    workspace: str,
    run_id: int | None,
    status: str | None,
    after: int,
    limit: int,
    *,
    kind: str | None = None,
    q: str | None = None,
    place: tuple[str | None, str | None] = (None, None),
    ids: list[int] | None = None,
    newest: bool = False,
) -> list[ApprovalRecord]:
    """Oldest first; or `newest` first, by when each was decided, else asked. `place` is a step and an item's key."""
    conditions: list[LiteralString] = ["r.workspace = %(workspace)s"]
    if after:
        last = f"(SELECT {_WHEN}, a.id FROM approvals a WHERE a.id = %(after)s)"
        conditions.append(f"({_WHEN}, a.id) < {last}" if newest else "a.id > %(after)s")
    if status is not None:
        conditions.append("a.status = 'pending'" if status == "pending" else "a.status = %(status)s")
    if kind is not None:
        conditions.append("a.kind = %(of_kind)s")
    if q:
        conditions.append(f"({_MENTIONS})")
    step, key = place
    if step is not None:
        conditions.append("a.step = %(step)s")
    if key is not None:
        conditions.append("a.key = %(key)s")
    if ids:
        conditions.append("a.id = ANY(%(ids)s::bigint[])")
    its_run = "a.run_id + 0" if status == "pending" else "a.run_id"  # as in the index of the pending ones
    matching = f"a JOIN runs r ON r.id = {its_run} WHERE {' AND '.join(conditions)}"
    first = f" ORDER BY {f'{_WHEN} DESC, a.id DESC' if newest else 'a.id'} LIMIT %(limit)s"
    sql = f"{_SELECT} FROM approvals {matching}"
    if run_id is None:
        sql += first
    else:
        own, shared = f"{sql} AND {its_run} = %(run)s{first}", f"{_SELECT} FROM {_SHARED} {matching}"
        sql = f"SELECT * FROM (({own}) UNION ALL ({shared})) a{first}"
    named = {"workspace": workspace, "run": run_id, "status": status, "after": after, "limit": limit}
    named |= {"of_kind": kind, "step": step, "key": key, "ids": ids}
    return await records(conn, ApprovalRecord, sql, **named, **params_for(q or ""))


async def any_pending(conn: Connection, run_id: int) -> bool:
    sql = "SELECT 1 FROM approvals WHERE run_id + 0 = %s AND status = 'pending' LIMIT 1"
    return await maybe(conn, sql, run_id) is not None


async def blocked_hosts(conn: Connection, run_id: int) -> set[str]:
    """The hosts that left several actions in doubt, about which no person has answered since."""
    rows = await many(
        conn,
        """WITH doubts AS MATERIALIZED (SELECT * FROM approvals WHERE run_id = %s AND kind = 'in_doubt')
        SELECT DISTINCT request->>'blocks' AS host FROM doubts WHERE status = 'pending' AND request->>'blocks' <> ''
            AND created_at > (SELECT coalesce(max(decided_at), '-infinity') FROM doubts)""",
        run_id,
    )
    return {row["host"] for row in rows}
