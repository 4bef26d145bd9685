"""Batches at a provider. One worker at a time keeps each, and its writes are fenced by the number of its turn."""

import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from ..spec.resources.runs import Batch
from ..spec.settings import Api
from .batch_lines import Route
from .database import Connection, change, many, maybe, maybe_record, one, records

State = Literal["packed", "submitting", "out", "ended"]


@dataclass
class KeptBatch:
    id: int
    run_id: int
    lineage: str
    model: str
    server: str
    api: Api
    state: State
    requests: int
    tokens: int
    file_name: str
    file_ids: list[str]
    remote_id: str | None
    remote_status: str | None
    finished: int
    problem: str | None
    turn: int
    since: datetime  # of its packing, and then of the intent to submit it
    age: float  # seconds since then
    withdrawn_for: float | None  # seconds since its file was deleted, while it was in doubt


_BATCH = """id, run_id, lineage, model, server, api, state, requests, tokens, file_name, file_ids, remote_id,
    remote_status, finished, problem, turn, since, extract(epoch FROM now() - since)::float8 AS age,
    extract(epoch FROM now() - withdrawn_at)::float8 AS withdrawn_for"""
_IS_DUE = """look_at <= now() AND (keeper IS NULL OR keeper = %(worker)s
    OR NOT EXISTS (SELECT FROM procrastinate_workers w WHERE w.id = keeper))"""


async def add(conn: Connection, route: Route) -> int:
    sql = """INSERT INTO batches (run_id, lineage, model, server, api, file_name)
        SELECT id, lineage, %s, %s, %s, %s FROM runs WHERE id = %s RETURNING id"""
    name = f"perdure-{secrets.token_hex(12)}.jsonl"
    return (await one(conn, sql, route.model, route.server, route.api, name, route.run_id))["id"]


async def set_size(conn: Connection, batch_id: int, requests: int, tokens: int) -> None:
    await change(conn, "UPDATE batches SET requests = %s, tokens = %s WHERE id = %s", requests, tokens, batch_id)


async def remove(conn: Connection, batch_id: int) -> None:
    await change(conn, "DELETE FROM batches WHERE id = %s", batch_id)


async def queued_tokens(conn: Connection, model: str, server: str) -> int:
    """Of all runs."""
    sql = """SELECT coalesce(sum(tokens), 0)::bigint AS tokens FROM batches
        WHERE (model, server) = (%s, %s) AND state <> 'ended'"""
    return (await one(conn, sql, model, server))["tokens"]


async def due(conn: Connection, worker_id: int, *, attached_only: bool) -> list[KeptBatch]:
    sql = f"""SELECT {_BATCH} FROM batches b WHERE {_IS_DUE} AND (NOT %(only)s
        OR EXISTS (SELECT FROM runs WHERE lineage = b.lineage AND attached_to = %(worker)s)) ORDER BY look_at"""
    return await records(conn, KeptBatch, sql, worker=worker_id, only=attached_only)


async def take(conn: Connection, batch_id: int, worker_id: int) -> KeptBatch | None:
    sql = f"""UPDATE batches SET keeper = %(worker)s, turn = turn + 1 WHERE id = (
        SELECT id FROM batches WHERE id = %(batch)s AND {_IS_DUE} FOR UPDATE SKIP LOCKED) RETURNING {_BATCH}"""
    return await maybe_record(conn, KeptBatch, sql, batch=batch_id, worker=worker_id)


async def save(conn: Connection, batch: KeptBatch, look_in: float | None = None) -> bool:
    """False if another worker has taken it. With `look_in`, this turn is over."""
    saved = await change(
        conn,
        """UPDATE batches SET file_ids = %(file_ids)s::text[], remote_id = %(remote_id)s,
            remote_status = %(remote_status)s, finished = %(finished)s, problem = %(problem)s,
            since = CASE WHEN state = 'packed' AND %(state)s = 'submitting' THEN now() ELSE since END,
            state = %(state)s, look_at = coalesce(now() + %(wait)s::interval, look_at),
            keeper = CASE WHEN %(wait)s::interval IS NULL THEN keeper END
        WHERE id = %(id)s AND turn = %(turn)s""",
        **vars(batch),
        wait=None if look_in is None else timedelta(seconds=look_in),
    )
    return saved == 1


async def hold(conn: Connection, batch: KeptBatch) -> State | None:
    """Lock it, and return its stored state, or None if another worker has taken it."""
    row = await maybe(conn, "SELECT state FROM batches WHERE id = %s AND turn = %s FOR UPDATE", batch.id, batch.turn)
    return row["state"] if row else None


async def note_withdrawn(conn: Connection, batch: KeptBatch) -> None:
    await change(conn, "UPDATE batches SET withdrawn_at = now() WHERE id = %s AND turn = %s", batch.id, batch.turn)


async def is_given_up(conn: Connection, batch_id: int) -> bool:
    """Whether nobody will look at the provider for its results any more."""
    return await maybe(conn, "SELECT 1 FROM batches WHERE id = %s AND state <> 'ended'", batch_id) is None


async def put_off(conn: Connection, batch: KeptBatch, seconds: float) -> None:
    """End the turn, and save nothing of it."""
    sql = "UPDATE batches SET keeper = NULL, look_at = now() + %s WHERE id = %s AND turn = %s"
    await change(conn, sql, timedelta(seconds=seconds), batch.id, batch.turn)


async def lock_runs(conn: Connection, run_id: int, lineage: str | None = None) -> list[int]:
    """The run, if it still exists, and those of its lineage that have not ended and so may wait for its replies."""
    sql = """SELECT id FROM runs WHERE id = %s OR (lineage = %s AND ended_at IS NULL) ORDER BY id FOR NO KEY UPDATE"""
    return [row["id"] for row in await many(conn, sql, run_id, lineage)]


async def limit_idling(conn: Connection, seconds: float) -> None:
    """For this transaction, so that a keeper that freezes in it holds no run up."""
    await change(conn, "SELECT set_config('idle_in_transaction_session_timeout', %s, true)", f"{seconds * 1000:.0f}")


async def of_runs(conn: Connection, run_ids: list[int]) -> dict[int, list[Batch]]:
    rows = await many(
        conn,
        """SELECT run_id, remote_id AS id, model, coalesce(remote_status, 'sending') AS status, requests, finished,
            since, problem FROM batches WHERE run_id = ANY(%(runs)s::bigint[]) AND state <> 'ended'
        UNION ALL
        SELECT run_id, NULL, model, 'gathering', count(*), 0, least(min(send_at), now()), NULL FROM batch_lines
        WHERE run_id = ANY(%(runs)s::bigint[]) AND batch_id IS NULL AND fault IS NULL GROUP BY run_id, model
        ORDER BY since""",
        runs=run_ids,
    )
    found: dict[int, list[Batch]] = defaultdict(list)
    for row in rows:
        found[row["run_id"]].append(Batch(**row))
    return found
