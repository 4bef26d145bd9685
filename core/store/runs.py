"""The row of a run. Its status is changed in `moves/run_moves.py`."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Json

from ..spec.errors import NotFound
from ..spec.job import Brief, Budget, Job
from ..spec.jsons import Row
from ..spec.states import RunStatus
from .database import Connection, change, many, maybe, maybe_record, one, records
from .records import RunRecord, Vitals
from .schedules import REFRESHES_R
from .word_search import in_text, params_for


def _record(row: Row) -> RunRecord:
    typed: Row = {
        "job": Job.model_validate(row["job"]),
        "day": row["today"],
        "budget": Budget.model_validate(row["budget"]),
        "brief": None if row["brief"] is None else Brief.model_validate(row["brief"]),
    }
    return RunRecord(**{name: row[name] for name in RunRecord.__dataclass_fields__ if name not in typed} | typed)


async def insert(conn: Connection, **values: object) -> RunRecord | None:
    """None if the thread id is taken."""
    row = await maybe(
        conn,
        """INSERT INTO runs (workspace, thread_id, lineage, ancestors, parent, job_name, job, request_hash, file_ids,
                             profile, budget, queue, attached_to, created_by)
        VALUES (%(workspace)s, %(thread_id)s, %(lineage)s, %(ancestors)s::bigint[], %(parent)s, %(job_name)s, %(job)s,
                %(request_hash)s, %(file_ids)s::text[], '{}', %(budget)s, %(queue)s, %(attached_to)s, %(created_by)s)
        ON CONFLICT (workspace, thread_id) DO NOTHING RETURNING *""",
        **values | {"job": Json(values["job"]), "budget": Json(values["budget"])},
    )
    return None if row is None else _record(row)


async def find(conn: Connection, workspace: str, thread_id: str, *, lock: bool = False) -> RunRecord:
    sql = "SELECT * FROM runs WHERE workspace = %s AND thread_id = %s"
    locking = " FOR NO KEY UPDATE" if lock else ""
    row = await maybe(conn, sql + locking, workspace, thread_id) or await maybe(
        conn, "SELECT * FROM runs WHERE workspace = %s AND former_id = %s" + locking, workspace, thread_id
    )
    if row is None:
        raise NotFound(f"There is no run '{thread_id}'.")
    return _record(row)


async def get(conn: Connection, run_id: int, *, lock: bool = False) -> RunRecord:
    sql = "SELECT * FROM runs WHERE id = %s"
    row = await maybe(conn, sql + " FOR NO KEY UPDATE" if lock else sql, run_id)
    if row is None:
        raise NotFound("The run has been deleted.")
    return _record(row)


async def is_taken(conn: Connection, workspace: str, thread_id: str) -> bool:
    sql = "SELECT FROM runs WHERE workspace = %s AND thread_id = %s"
    return bool(await change(conn, sql, workspace, thread_id))


async def named(conn: Connection, workspace: str, job_name: str, before: int | None, limit: int) -> list[RunRecord]:
    """Newest first."""
    sql = "SELECT * FROM runs WHERE job_name = %s AND workspace = %s AND id < %s AND superseded_by IS NULL"
    sql += " ORDER BY id DESC LIMIT %s"
    return [_record(row) for row in await many(conn, sql, job_name, workspace, before or 2**62, limit)]


async def newest_named(conn: Connection, workspace: str, job_name: str) -> RunRecord | None:
    return next(iter(await named(conn, workspace, job_name, None, 1)), None)


MENTIONS = in_text("concat_ws(' ', thread_id, created_by, job->>'goal')")
# The run `f` is a fork of the run `r`. A thread id may have been used again since its run was deleted.
_IS_FORK_OF_R = """(f.workspace, f.parent) = (r.workspace, r.thread_id) AND f.created_at > r.created_at
    AND f.superseded_by IS NULL AND f.id IS DISTINCT FROM r.superseded_by"""
MOST_FORKS = 500


async def page(
    conn: Connection, workspace: str, status: str | None, before: int | None, limit: int, q: str | None = None,
    *, without_forks: bool = False,
) -> list[RunRecord]:  # fmt: skip
    """A fork whose parent is gone counts as none."""
    has_no_parent = f"NOT EXISTS (SELECT FROM runs r WHERE {_IS_FORK_OF_R} AND r.superseded_by IS NULL)"
    sql = f"""SELECT * FROM runs f WHERE workspace = %(workspace)s AND id < %(before)s AND superseded_by IS NULL
        AND status = coalesce(%(status)s, status) AND {MENTIONS if q else "true"}
        AND {has_no_parent if without_forks else "true"} ORDER BY id DESC LIMIT %(limit)s"""
    named = {"workspace": workspace, "before": before or 2**62, "status": status, "limit": limit}
    return [_record(row) for row in await many(conn, sql, **named, **params_for(q or ""))]


async def forks_of(conn: Connection, run_ids: list[int]) -> list[RunRecord]:
    """Also theirs, and so on. Parents come before their forks."""
    sql = f"""WITH RECURSIVE family AS (
            SELECT f.* FROM runs r JOIN runs f ON {_IS_FORK_OF_R} WHERE r.id = ANY(%s::bigint[])
            UNION ALL SELECT f.* FROM family r JOIN runs f ON {_IS_FORK_OF_R})
        SELECT * FROM family ORDER BY id LIMIT %s"""
    return [_record(row) for row in await many(conn, sql, run_ids, MOST_FORKS)]


@dataclass(frozen=True)
class Headline:
    id: int
    goal: str  # its start
    status: RunStatus


async def headlines(conn: Connection, run_ids: list[int]) -> dict[int, Headline]:
    sql = "SELECT id, left(job->>'goal', 300) AS goal, status FROM runs WHERE id = ANY(%s::bigint[])"
    return {each.id: each for each in await records(conn, Headline, sql, run_ids)}


async def plan_of(conn: Connection, run_id: int) -> Row | None:
    """None also if the run has been deleted."""
    row = await maybe(conn, "SELECT plan FROM runs WHERE id = %s", run_id)
    return row and row["plan"]


async def set_profile(conn: Connection, run_id: int, profile: Row) -> None:
    await change(conn, "UPDATE runs SET profile = %s WHERE id = %s", Json(profile), run_id)


async def set_code(conn: Connection, run_id: int, versions: dict[str, str]) -> None:
    await change(conn, "UPDATE runs SET code = %s WHERE id = %s", Json(versions), run_id)


async def set_reason(conn: Connection, run_id: int, reason: Row | None) -> None:
    await change(conn, "UPDATE runs SET reason = %s WHERE id = %s", reason and Json(reason), run_id)


async def set_brief(conn: Connection, run_id: int, brief: Brief | None) -> None:
    await change(conn, "UPDATE runs SET brief = %s WHERE id = %s", brief and Json(brief.written()), run_id)


async def set_job(conn: Connection, run_id: int, job: Job) -> None:
    await change(
        conn, "UPDATE runs SET job = %s WHERE id = %s", Json(job.model_copy(update={"inputs": {}}).written()), run_id
    )


async def set_budget(conn: Connection, run_id: int, budget: Budget) -> None:
    await change(conn, "UPDATE runs SET budget = %s WHERE id = %s", Json(budget.written()), run_id)


async def set_result(conn: Connection, run_id: int, result: object) -> None:
    await change(conn, "UPDATE runs SET result = %s WHERE id = %s", Json(result), run_id)


async def set_seconds(conn: Connection, run_id: int, seconds: float) -> None:
    await change(conn, "UPDATE runs SET seconds = %s WHERE id = %s", seconds, run_id)


async def request_pause(conn: Connection, run_id: int, wanted: bool) -> None:
    await change(conn, "UPDATE runs SET pause_requested = %s WHERE id = %s", wanted, run_id)


async def restart(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET restarts = restarts + 1 WHERE id = %s", run_id)


async def set_accepted(conn: Connection, run_id: int, accepted: bool) -> None:
    await change(conn, "UPDATE runs SET accepted = %s, final_check = NULL WHERE id = %s", accepted, run_id)


async def begin_revision(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET revision = revision + 1 WHERE id = %s", run_id)
    await set_accepted(conn, run_id, False)


async def mark_edited(conn: Connection, run_id: int) -> None:
    """A plan that a model wrote for an earlier revision has had its reviews."""
    sql = """UPDATE runs SET edited_in = revision, restarts = 0, on_trial = false,
        plan_author = CASE plan_author WHEN 'model' THEN 'parent' ELSE plan_author END WHERE id = %s"""
    await change(conn, sql, run_id)


async def edited_in(conn: Connection, run_id: int) -> int:
    return (await one(conn, "SELECT edited_in FROM runs WHERE id = %s", run_id))["edited_in"]


async def begin_day(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET today = current_date WHERE id = %s", run_id)


async def set_night(conn: Connection, run_id: int, began: datetime | None) -> None:
    await change(conn, "UPDATE runs SET night_began = %s WHERE id = %s", began, run_id)


async def clock(conn: Connection) -> datetime:
    """Not the start of the transaction, which may have waited for the run's lock since."""
    return (await one(conn, "SELECT clock_timestamp() AS now"))["now"]


async def begin_lineage(conn: Connection, run_id: int, lineage: str) -> None:
    """The run leaves its replies and actions to its forks, as if it had been deleted."""
    await change(conn, "INSERT INTO deleted_runs SELECT lineage, id FROM runs WHERE id = %s", run_id)
    await change(conn, "UPDATE runs SET lineage = %s, ancestors = '{}' WHERE id = %s", lineage, run_id)


async def forget_plan(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET plan = NULL, plan_author = NULL WHERE id = %s", run_id)


async def approve_plan(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET approved_plan = plan_version WHERE id = %s", run_id)


async def set_final_check(conn: Connection, run_id: int, verdict: Row) -> None:
    await change(conn, "UPDATE runs SET final_check = %s, wake = wake + 1 WHERE id = %s", Json(verdict), run_id)


async def set_trial(conn: Connection, run_id: int, on_trial: bool) -> None:
    await change(conn, "UPDATE runs SET on_trial = %s WHERE id = %s", on_trial, run_id)


async def set_given(conn: Connection, run_id: int, given: dict[str, Row], job_name: str | None) -> None:
    sql = "UPDATE runs SET given = %s, job_name = coalesce(job_name, %s) WHERE id = %s"
    await change(conn, sql, Json(given), job_name, run_id)


async def set_file_ids(conn: Connection, run_id: int, file_ids: list[str]) -> None:
    await change(conn, "UPDATE runs SET file_ids = %s::text[] WHERE id = %s", file_ids, run_id)


async def superseded(conn: Connection, run_id: int) -> list[RunRecord]:
    """The runs that an older release left behind on the way to this one."""
    return [_record(row) for row in await many(conn, "SELECT * FROM runs WHERE superseded_by = %s ORDER BY id", run_id)]


@dataclass(frozen=True)
class Kin:
    id: int
    forks: list[str]  # the first 100
    superseded_by: str | None
    edited_at: datetime | None
    changed_at: datetime | None
    schedule: str | None  # that refreshes it
    pending_approvals: int


async def kin(conn: Connection, run_ids: list[int]) -> dict[int, Kin]:
    sql = f"""SELECT id,
        ARRAY(SELECT thread_id FROM runs f WHERE {_IS_FORK_OF_R} ORDER BY f.created_at LIMIT 100) AS forks,
        (SELECT created_at FROM events WHERE run_id = r.id AND id = r.last_event) AS changed_at,
        (SELECT name FROM schedules s WHERE {REFRESHES_R} LIMIT 1) AS schedule,
        (SELECT count(*) FROM approvals WHERE run_id + 0 = r.id AND status = 'pending') AS pending_approvals,
        (SELECT thread_id FROM runs WHERE id = r.superseded_by) AS superseded_by,
        (SELECT created_at FROM revisions WHERE run_id = r.id AND number = r.revision) AS edited_at
        FROM runs r WHERE id = ANY(%s::bigint[])"""
    return {each.id: each for each in await records(conn, Kin, sql, run_ids)}


async def relatives(conn: Connection, run: RunRecord) -> dict[int, str]:
    """The thread ids of its parent and its forks."""
    sql = """SELECT id, thread_id FROM runs WHERE lineage = %s AND superseded_by IS NULL
        AND (id = %s OR ancestors[cardinality(ancestors)] = %s) ORDER BY id LIMIT 101 FOR KEY SHARE SKIP LOCKED"""
    parent = run.ancestors[-1] if run.ancestors else None
    return {row["id"]: row["thread_id"] for row in await many(conn, sql, run.lineage, parent, run.id)}


async def clear_takeovers(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET takeovers = 0 WHERE id = %s", run_id)


async def count_takeover(conn: Connection, run_id: int) -> int:
    row = await one(conn, "UPDATE runs SET takeovers = takeovers + 1 WHERE id = %s RETURNING takeovers", run_id)
    return row["takeovers"]


async def raise_wake(conn: Connection, run_id: int) -> None:
    await change(conn, "UPDATE runs SET wake = wake + 1 WHERE id = %s", run_id)


async def assign(conn: Connection, run_id: int, queue: str, attached_to: int | None) -> None:
    await change(conn, "UPDATE runs SET queue = %s, attached_to = %s WHERE id = %s", queue, attached_to, run_id)


async def keep(conn: Connection, run_id: int) -> RunRecord:
    """The run, which cannot be deleted until this transaction ends. Its worker is not held up."""
    await change(conn, "SELECT FROM runs WHERE id = %s FOR KEY SHARE", run_id)
    return await get(conn, run_id)


async def vitals(conn: Connection, run_id: int) -> Vitals:
    found = await maybe_record(
        conn,
        Vitals,
        """SELECT wake, plan_version, (SELECT count(*) FROM steps WHERE run_id = r.id) AS steps,
            (SELECT extract(epoch FROM min(wake_at) - now())::float8 FROM items
             WHERE run_id = r.id AND wake_at IS NOT NULL) AS next_wake,
            EXISTS (SELECT FROM runs WHERE lineage = r.lineage AND id <> r.id AND ended_at IS NULL) AS has_company,
            EXISTS (SELECT FROM runs WHERE lineage = r.lineage AND id > r.id) AS has_forks,
            EXISTS (SELECT FROM items WHERE run_id = r.id AND waits_for = 'batch') AS awaits_batch
        FROM runs r WHERE id = %s""",
        run_id,
    )
    if found is None:
        raise NotFound("The run has been deleted.")
    return found


async def wake_count(conn: Connection, run_id: int) -> int:
    return (await one(conn, "SELECT wake FROM runs WHERE id = %s", run_id))["wake"]
