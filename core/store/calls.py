"""Reading the journal. It is written by `fence.write_batch`."""

from ..spec.jsons import Row
from .database import Connection, many, maybe, one
from .records import Item

# `+ 0` keeps the planner to the index by request. Many items may have made one request, so not all are read.
_SAME_REQUEST = """SELECT id, key, reply FROM calls WHERE hash = %(hash)s AND kind <> 'tool' AND (
    run_id + 0 = ANY(%(ancestors)s::bigint[])
    OR run_id + 0 = %(run)s AND (step, key, round) <> (%(step)s, %(key)s, %(round)s))"""


async def of_attempt(conn: Connection, run_id: int, item: Item) -> list[Row]:
    rows = await many(
        conn,
        """SELECT id, hash, reply FROM calls
        WHERE (run_id, step, position) = (%s, %s, %s) AND key = %s AND round = %s AND attempt = %s""",
        run_id, item.step, item.position, item.key, item.round, item.attempt,
    )  # fmt: skip
    return sorted(rows, key=lambda row: row["id"])  # here, so that the order cannot tempt the planner to another index


async def earlier_reply(
    conn: Connection, run_id: int, ancestors: list[int], item: Item, request_hash: str
) -> Row | None:
    """The newest reply to the same request in an earlier round or a run that this one was forked from."""
    return await maybe(
        conn,
        f"""SELECT reply FROM (({_SAME_REQUEST} AND key = %(key)s) UNION ALL ({_SAME_REQUEST} LIMIT 20)) same
        ORDER BY key = %(key)s DESC, id DESC LIMIT 1""",
        hash=request_hash, run=run_id, ancestors=ancestors, step=item.step, key=item.key, round=item.round,
    )  # fmt: skip


async def page(conn: Connection, run_id: int, step: str | None, key: str | None, after: int, limit: int) -> list[Row]:
    return await many(
        conn,
        """SELECT id, step, key, attempt, kind, purpose, model, input_tokens, output_tokens, cost_usd, seconds, reused,
            reply, created_at FROM calls
        WHERE run_id = %s AND id > %s AND kind <> 'choice'
          AND step = coalesce(%s, step) AND key = coalesce(%s, key) ORDER BY id LIMIT %s""",
        run_id, after, step, key, limit,
    )  # fmt: skip


async def totals(conn: Connection, run_id: int, step: str, since_round: int) -> Row:
    return await one(
        conn,
        """SELECT coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
            sum(cost_usd) AS cost_usd, coalesce(sum(seconds), 0) AS seconds
        FROM calls WHERE run_id = %s AND step = %s AND round >= %s AND kind = 'model' AND NOT reused""",
        run_id, step, since_round,
    )  # fmt: skip
