"""A worker's writes. Each names the job that makes it and a number, so a late or a repeated one changes nothing."""

from dataclasses import dataclass, field

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, maybe


@dataclass
class Batch:
    """What all the items of a run have to record, written by one statement."""

    usage: Row | None = None
    calls: list[Row] = field(default_factory=list)
    items: dict[tuple[str, int], Row] = field(default_factory=dict)


async def last_write(conn: Connection, run_id: int, job_id: int) -> int | None:
    """The number of the run's last write, or None if the job no longer has the run."""
    row = await maybe(conn, "SELECT batch FROM runs WHERE id = %s AND job_id = %s", run_id, job_id)
    return None if row is None else row["batch"]


async def begin_write(conn: Connection, run_id: int, job_id: int, number: int) -> bool:
    sql = "UPDATE runs SET batch = %(number)s WHERE id = %(run)s AND job_id = %(job)s AND batch < %(number)s"
    return await change(conn, sql, number=number, run=run_id, job=job_id) == 1


# The test of `wake` fails if a person changed the run while this statement waited for the row, since the statement's
# snapshot would then be out of date. Items are upserted, because that always goes by the key, whatever the statistics.
_WRITE_BATCH = """
WITH run AS (
    UPDATE runs SET batch = %(number)s, usage = coalesce(%(usage)s, usage), last_event = last_event + %(outcomes)s,
        takeovers = CASE WHEN %(progress)s THEN 0 ELSE takeovers END
    WHERE id = %(run)s AND job_id = %(job)s AND batch < %(number)s
      AND wake = (SELECT wake FROM runs WHERE id = %(run)s)
    RETURNING id, last_event - %(outcomes)s AS last_event
), journalled AS (
    INSERT INTO calls (run_id, step, position, key, round, attempt, kind, purpose, hash, reply, reused, model,
                       input_tokens, output_tokens, cost_usd, seconds)
    SELECT run.id, c.* FROM run, json_to_recordset(%(calls)s) AS c (
        step text, position int, key text, round bigint, attempt int, kind text, purpose text, hash uuid, reply json,
        reused bool, model text, input_tokens int, output_tokens int, cost_usd float8, seconds real)
), current AS (
    SELECT run.id AS run_id, b.* FROM run, json_to_recordset(%(items)s) AS b (
        step text, position int, key text, status text, round bigint, attempts int, earlier int, failures int,
        version int, output json, evidence json, error json, hint text, followers text[])
    WHERE b.round = (SELECT round FROM items i WHERE (i.run_id, i.step, i.position) = (run.id, b.step, b.position))
), changed AS (
    INSERT INTO items (run_id, step, position, key, status, round, reuse, attempts, earlier, failures, version,
                       output, evidence, error, hint)
    SELECT run_id, step, position, key, status, round, false, attempts, earlier, failures, version,
           output, evidence, error, hint FROM current
    ON CONFLICT (run_id, step, position) DO UPDATE SET status = excluded.status, attempts = excluded.attempts,
        earlier = excluded.earlier, failures = excluded.failures, version = excluded.version, output = excluded.output,
        evidence = excluded.evidence, error = excluded.error, hint = excluded.hint
), followed AS (
    INSERT INTO items (run_id, step, position, key, round, reuse)
    SELECT c.run_id, s.id, c.position, c.key, s.round, s.reuse
    FROM current c, unnest(c.followers) follower,
         LATERAL (SELECT * FROM steps WHERE run_id = c.run_id AND id = follower AND state = 'open' LIMIT 1) s
    ON CONFLICT DO NOTHING
), announced AS (
    INSERT INTO events (run_id, id, type, data)
    SELECT run.id, run.last_event + row_number() OVER (), 'item.' || status, json_build_object('step', step, 'key', key)
    FROM run, current WHERE status <> 'running'
)
SELECT 1 FROM run
"""


async def write_batch(conn: Connection, run_id: int, job_id: int, number: int, batch: Batch) -> bool:
    outcomes = sum(item["status"] != "running" for item in batch.items.values())
    written = await conn.execute(
        _WRITE_BATCH,
        {
            "run": run_id,
            "job": job_id,
            "number": number,
            "usage": batch.usage and Json(batch.usage),
            "outcomes": outcomes,
            "progress": bool(outcomes or batch.calls),
            "calls": Json(batch.calls),
            "items": Json(list(batch.items.values())),
        },
        prepare=True,
    )
    return written.rowcount == 1
