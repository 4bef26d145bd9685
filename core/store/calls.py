"""Reading the journal. It is written by `fence.write_batch`."""

from ..records import Item, Row
from .database import Connection, many, maybe, one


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
        """WITH same AS MATERIALIZED (
            SELECT id, run_id, step, key, round, reply FROM calls WHERE hash = %(hash)s AND kind <> 'tool')
        SELECT reply FROM same WHERE run_id = ANY(%(ancestors)s::bigint[])
            OR run_id = %(run)s AND (step, key, round) <> (%(step)s, %(key)s, %(round)s)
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
        """SELECT count(*) AS calls, count(DISTINCT position) AS items, coalesce(sum(input_tokens), 0) AS input_tokens,
            coalesce(sum(output_tokens), 0) AS output_tokens, sum(cost_usd) AS cost_usd,
            coalesce(sum(seconds), 0) AS seconds
        FROM calls WHERE run_id = %s AND step = %s AND round >= %s AND kind = 'model' AND NOT reused""",
        run_id, step, since_round,
    )  # fmt: skip
