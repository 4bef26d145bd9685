"""Plans, with their history, and the state of each step."""

from collections import defaultdict

from psycopg.types.json import Json

from ..spec.job import Plan, Step
from ..spec.jsons import Row
from .database import Connection, change, many, one, text_set
from .records import PilotStanding, PlanAuthor, StepRecord

_STEPS = """SELECT s.*, coalesce((SELECT json_object_agg(status, n) FROM item_counts
                                 WHERE run_id = s.run_id AND step = s.id AND n <> 0), '{}') AS counts,
    coalesce((SELECT max(stamp) FROM item_counts WHERE run_id = s.run_id AND step = s.id), 0) AS counts_stamp,
    (SELECT true FROM approvals WHERE run_id = s.run_id AND step = s.id AND status = 'pending' AND position IS NULL
        AND kind <> 'in_doubt' LIMIT 1) IS NOT NULL AS asking,
    (SELECT true FROM items WHERE run_id = s.run_id AND waits_for = 'source' AND wait_subject = s.id LIMIT 1)
        IS NOT NULL AS awaits_source,
    CASE WHEN pilot IS NOT NULL THEN (
        SELECT json_build_object('end', max(position) FILTER (WHERE n <= pilot), 'has_more', count(*) > pilot,
            'unfinished', count(*) FILTER (WHERE n <= pilot AND status IN ('pending', 'running', 'waiting')))
        FROM (SELECT position, status, row_number() OVER (ORDER BY position) AS n FROM items
              WHERE run_id = s.run_id AND step = s.id AND round >= pilot_from AND status <> 'skipped'
              ORDER BY position LIMIT pilot + 1) tried HAVING count(*) > 0) END AS pilot_standing
    FROM steps s"""
_IN_ORDER = " ORDER BY parent_position NULLS FIRST, position, id"


def _record(row: Row) -> StepRecord:
    typed: Row = {"spec": Step.model_validate(row["spec"])}
    typed["pilot_standing"] = row["pilot_standing"] and PilotStanding(**row["pilot_standing"])
    return StepRecord(**{name: row[name] for name in StepRecord.__dataclass_fields__} | typed)


async def of_runs(conn: Connection, run_ids: list[int]) -> dict[int, list[StepRecord]]:
    found: dict[int, list[StepRecord]] = defaultdict(list)
    for row in await many(conn, _STEPS + " WHERE run_id = ANY(%s::bigint[])" + _IN_ORDER, run_ids):
        found[row["run_id"]].append(_record(row))
    return found


async def changed_since(conn: Connection, run_id: int, stamp: int) -> list[StepRecord]:
    """The steps whose row or counts have changed, and those that ask, which changes neither."""
    sql = f"""SELECT s.* FROM (
            SELECT id FROM steps WHERE run_id + 0 = %(run)s AND stamp > %(stamp)s
            UNION SELECT step FROM item_counts WHERE run_id + 0 = %(run)s AND stamp > %(stamp)s
            UNION SELECT step FROM approvals WHERE run_id = %(run)s AND status = 'pending' AND position IS NULL
        ) changed (name), LATERAL ({_STEPS} WHERE run_id = %(run)s AND id = name OFFSET 0) s"""
    return [_record(row) for row in await many(conn, sql + _IN_ORDER, run=run_id, stamp=stamp)]


async def children(conn: Connection, run_id: int, parent: str, position: int) -> list[StepRecord]:
    sql = _STEPS + " WHERE run_id = %s AND parent = %s AND parent_position = %s" + _IN_ORDER
    return [_record(row) for row in await many(conn, sql, run_id, parent, position)]


async def add(
    conn: Connection, run_id: int, step_id: str, position: int, spec: Step, *, reuse: bool, trusted: bool,
    parent: tuple[str, int, str] | None = None,
) -> None:  # fmt: skip
    await change(
        conn,
        """INSERT INTO steps (run_id, id, position, spec, reuse, trusted, parent, parent_position, parent_attempt)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)""",
        run_id, step_id, position, Json(spec.written()), reuse, trusted, *(parent or (None, None, None)),
    )  # fmt: skip


async def rewrite(conn: Connection, run_id: int, step_id: str, spec: Step, *, trusted: bool) -> None:
    await change(
        conn,
        """UPDATE steps SET spec = %s, trusted = %s, version = version + 1, confirmed = false
        WHERE run_id = %s AND id = %s""",
        Json(spec.written()), trusted, run_id, step_id,
    )  # fmt: skip


async def ran_without_input(conn: Connection, run_ids: list[int], step: StepRecord) -> bool:
    """Whether one of these runs had the step, with this action, when it was shown only its source's result."""
    sql = "SELECT 1 FROM steps WHERE run_id = ANY(%s::bigint[]) AND id = %s AND action_without_input = %s"
    return bool(await many(conn, sql, run_ids, step.id, step.spec.action))


async def hand_children_to(conn: Connection, run_id: int, parent: str, position: int, attempt: str) -> None:
    sql = "UPDATE steps SET parent_attempt = %s WHERE run_id = %s AND parent = %s AND parent_position = %s"
    await change(conn, sql, attempt, run_id, parent, position)


async def reorder(conn: Connection, run_id: int, step_ids: list[str]) -> None:
    await change(
        conn,
        """UPDATE steps SET position = array_position(%(ids)s::text[], id)
        WHERE run_id = %(run)s AND id = ANY(%(ids)s::text[])""",
        run=run_id, ids=step_ids,
    )  # fmt: skip


async def remove(conn: Connection, run_id: int, step_ids: list[str]) -> None:
    await change(conn, "DELETE FROM steps WHERE run_id = %s AND id = ANY(%s::text[])", run_id, step_ids)


async def confirm(conn: Connection, run_id: int, step_id: str) -> None:
    await change(
        conn, "UPDATE steps SET confirmed = true, trusted = true WHERE run_id = %s AND id = %s", run_id, step_id
    )


async def erase_children(conn: Connection, run_id: int, ids: list[str], items: list[tuple[str, str]]) -> None:
    """The replies, earlier results, corrections and questions of these steps, and of all these items' subplans.

    An item is given by its step and its key, with which the ids of its children begin: `STEP[KEY]/`.
    """
    if ids or items:
        named = {"run": run_id, "ids": text_set(ids), "starts": text_set(f"{step}[{key}" for step, key in items)}
        theirs = " WHERE run_id = %(run)s AND (%(ids)s ? step OR %(starts)s ? split_part(step, ']/', 1))"
        for table in ("calls", "item_history", "corrections", "correction_log"):
            await change(conn, "DELETE FROM " + table + theirs, **named)
        await change(conn, "DELETE FROM approvals" + theirs + " AND kind <> 'in_doubt'", **named)


async def ever_subplans(conn: Connection, run_id: int) -> set[str]:
    """The ids of the steps that were a `subplan` in any version of the run's plan."""
    sql = """SELECT DISTINCT step->>'id' AS id FROM plans, json_array_elements(plan->'steps') step
        WHERE run_id = %s AND step->>'strategy' = 'subplan'"""
    return {row["id"] for row in await many(conn, sql, run_id)}


async def set_trusted(conn: Connection, run_id: int, step_ids: list[str]) -> None:
    """Trust just these of the plan's own steps."""
    sql = "UPDATE steps SET trusted = id = ANY(%s::text[]) WHERE run_id = %s AND parent IS NULL"
    await change(conn, sql, step_ids, run_id)


async def set_pilot(conn: Connection, run_id: int, step_ids: list[str], size: int | None, from_round: int = 0) -> None:
    sql = "UPDATE steps SET pilot = %s, pilot_from = %s WHERE run_id = %s AND id = ANY(%s::text[])"
    await change(conn, sql, size, from_round, run_id, step_ids)


async def next_round(conn: Connection) -> int:
    return (await one(conn, "SELECT nextval('rounds') AS round"))["round"]


async def set_basis(conn: Connection, run_id: int, step_id: str, basis: str) -> None:
    await change(conn, "UPDATE steps SET basis = %s WHERE run_id = %s AND id = %s", basis, run_id, step_id)


async def set_shared(conn: Connection, run_id: int, step_id: str, shared: str) -> None:
    await change(conn, "UPDATE steps SET shared = %s WHERE run_id = %s AND id = %s", shared, run_id, step_id)


async def begin_anew(conn: Connection, run_id: int, from_round: int) -> None:
    """For the steps that an edit has opened again: an earlier yes does not cover their new work."""
    sql = """UPDATE steps SET confirmed = false, reviews = 0, result_reviewed = false
        WHERE run_id = %s AND round >= %s AND parent IS NULL"""
    await change(conn, sql, run_id, from_round)


async def count_review(conn: Connection, run_id: int, step_id: str) -> None:
    await change(conn, "UPDATE steps SET reviews = reviews + 1 WHERE run_id = %s AND id = %s", run_id, step_id)


async def mark_result_reviewed(conn: Connection, run_id: int, step_id: str) -> None:
    await change(conn, "UPDATE steps SET result_reviewed = true WHERE run_id = %s AND id = %s", run_id, step_id)


async def add_plan(
    conn: Connection, run_id: int, plan: Plan, author: PlanAuthor, reason: str | None, changes: Row
) -> int:
    row = await one(
        conn,
        """WITH run AS (
            UPDATE runs SET plan = %(plan)s, plan_version = plan_version + 1,
                plan_author = coalesce(plan_author, %(author)s) WHERE id = %(run)s RETURNING id, plan_version)
        INSERT INTO plans (run_id, version, plan, author, reason, changes)
        SELECT id, plan_version, %(plan)s, %(author)s, %(reason)s, %(changes)s FROM run RETURNING version""",
        run=run_id, plan=Json(plan.written()), author=author, reason=reason, changes=Json(changes),
    )  # fmt: skip
    return row["version"]


async def plans(conn: Connection, run_id: int, after: int, limit: int) -> list[Row]:
    return await many(
        conn,
        """SELECT version, plan, author, reason, changes, created_at FROM plans
        WHERE run_id = %s AND version > %s ORDER BY version LIMIT %s""",
        run_id, after, limit,
    )  # fmt: skip


async def children_settled(conn: Connection, run_id: int, parent: str, position: int) -> bool:
    row = await one(
        conn,
        """SELECT NOT EXISTS (SELECT FROM steps WHERE run_id = %s AND parent = %s AND parent_position = %s
                              AND state IN ('pending', 'open', 'review')) AS settled""",
        run_id, parent, position,
    )  # fmt: skip
    return row["settled"]
