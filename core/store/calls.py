"""The journal. A reply belongs to the lineage: every run of it may take it, also when its own run is deleted."""

from dataclasses import dataclass

from psycopg.types.json import Json

from ..spec.jsons import Row
from . import entries
from .database import Connection, change, many, maybe, one
from .entries import Entry, Kind
from .records import OpenItem, RunRecord


@dataclass(slots=True)
class CallRecord:
    step: str
    position: int
    key: str
    round: int
    attempt: int
    kind: Kind
    purpose: str
    hash: str
    reply: Row
    reused: bool = False
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    tier: str | None = None


# Part of the group commit.
RECORD_CALLS = """, journalled AS (
    INSERT INTO calls (run_id, lineage, revision, step, position, key, round, attempt, kind, purpose, hash, reply,
                       reused, model, input_tokens, output_tokens, cost_usd, seconds, tier)
    SELECT run.id, run.lineage::uuid, run.revision, c.* FROM run, json_to_recordset(%(calls)s) AS c (
        step text, position int, key text, round bigint, attempt int, kind text, purpose text, hash uuid, reply json,
        reused bool, model text, input_tokens int, output_tokens int, cost_usd float8, seconds real, tier text)
)"""


async def add(conn: Connection, run_id: int, calls: list[CallRecord]) -> None:
    """From outside the run's worker."""
    sql = "WITH run AS (SELECT id, lineage, revision FROM runs WHERE id = %(run)s)" + RECORD_CALLS + " SELECT"
    await change(conn, sql, run=run_id, calls=Json(calls))


async def of_attempt(conn: Connection, run_id: int, item: OpenItem) -> list[tuple[str, Entry]]:
    """Each entry with the hash of its request, in the order recorded."""
    sql = """SELECT id, hash, kind, reply FROM calls
        WHERE (run_id, step, position) = (%s, %s, %s) AND key = %s AND round = %s AND attempt = %s"""
    rows = await many(conn, sql, run_id, *item.place, item.key, item.round, item.attempt)
    rows.sort(key=lambda row: row["id"])  # here, so that the order cannot tempt the planner to another index
    return [(row["hash"].hex, entries.read(row["kind"], row["reply"])) for row in rows]


# Many items and runs may have made one request, so few are read.
_SAME_REQUEST = """SELECT id, run_id, key, kind, reply FROM calls
    WHERE lineage = %(lineage)s AND hash = %(hash)s AND kind <> 'tool'
      AND (run_id, step, key, round) <> (%(run)s, %(step)s, %(key)s, %(round)s)
      AND (%(redone_in)s = 0 OR round >= %(redone_in)s AND key = %(key)s AND NOT reused)"""
_SAME_ITEM = _SAME_REQUEST + " AND hashtext(key) = hashtext(%(key)s)"


async def earlier(conn: Connection, run: RunRecord, item: OpenItem, request_hash: str) -> Entry | None:
    """The answer to the same request in the lineage: the item's before another's, and the nearest run's first.

    An item that is being redone takes only what was bought for it since: any copy may be of an older answer.
    """
    row = await maybe(
        conn,
        f"""SELECT kind, reply FROM (
            ({_SAME_ITEM} ORDER BY run_id DESC, id DESC LIMIT 20) UNION ALL ({_SAME_REQUEST} LIMIT 20) UNION ALL
            ({_SAME_ITEM} AND (hashtext(key), run_id) <= (hashtext(%(key)s), %(run)s)
             ORDER BY run_id DESC, id DESC LIMIT 20)
        ) same
        ORDER BY key = %(key)s DESC, array_position(%(line)s::bigint[], run_id) DESC NULLS LAST, id DESC LIMIT 1""",
        lineage=run.lineage,
        hash=request_hash,
        run=run.id,
        line=[*run.ancestors, run.id],
        step=item.step,
        key=item.key,
        round=item.round,
        redone_in=item.redone_in,
    )
    return None if row is None else entries.read(row["kind"], row["reply"])


async def earlier_reads(conn: Connection, run: RunRecord, item: OpenItem, request_hash: str) -> list[Entry]:
    """What the tool gave, each time that the item's last attempt of this night made the request."""
    rows = await many(
        conn,
        """WITH made AS MATERIALIZED (
            SELECT id, run_id, step, round, attempt, reply FROM calls
            WHERE lineage = %(lineage)s AND hash = %(hash)s AND hashtext(key) = hashtext(%(key)s) AND key = %(key)s
              AND run_id = ANY(%(line)s::bigint[]) AND (run_id, step, round) <> (%(run)s, %(step)s, %(round)s)
              AND kind = 'tool' AND created_at >= coalesce(%(night)s::timestamptz, '-infinity')
              AND round >= %(redone_in)s)
        SELECT reply FROM made WHERE (run_id, step, round, attempt) = (
            SELECT run_id, step, round, attempt FROM made ORDER BY step = %(step)s DESC, id DESC LIMIT 1)
        ORDER BY id""",
        lineage=run.lineage, hash=request_hash, line=[*run.ancestors, run.id], night=run.night_began, run=run.id,
        step=item.step, key=item.key, round=item.round, redone_in=item.redone_in,
    )  # fmt: skip
    return [entries.read("tool", row["reply"]) for row in rows]


async def claim(conn: Connection, run: RunRecord, lease_id: int, request_hash: str) -> bool:
    """Whether this run may make the request: no other of its lineage has it in flight, or is about to."""
    claimed = await change(
        conn,
        """INSERT INTO claims SELECT %(lineage)s, %(request)s, %(run)s, %(lease)s WHERE NOT EXISTS (
            SELECT FROM runs r JOIN reservations h ON (h.run_id, h.lease_id) = (r.id, r.lease_id)
            WHERE r.lineage = %(lineage)s AND r.id <> %(run)s AND h.request = %(request)s)
        ON CONFLICT (lineage, request) DO UPDATE SET run_id = excluded.run_id, lease_id = excluded.lease_id
        WHERE claims.run_id = excluded.run_id
           OR NOT EXISTS (SELECT FROM runs WHERE (id, lease_id) = (claims.run_id, claims.lease_id))""",
        lineage=run.lineage,
        request=request_hash,
        run=run.id,
        lease=lease_id,
    )
    return claimed == 1


async def unclaim(conn: Connection, run: RunRecord, request_hash: str) -> None:
    sql = "DELETE FROM claims WHERE (lineage, request, run_id) = (%s, %s, %s)"
    await change(conn, sql, run.lineage, request_hash, run.id)


async def page(conn: Connection, run_id: int, step: str | None, key: str | None, after: int, limit: int) -> list[Row]:
    return await many(
        conn,
        """SELECT id, step, key, attempt, kind, purpose, model, input_tokens, output_tokens, cost_usd, seconds, reused,
            tier, reply, revision, created_at FROM calls
        WHERE run_id = %(run)s AND id > %(after)s AND kind <> 'choice'
          AND (%(step)s::text IS NULL OR step = %(step)s) AND (%(key)s::text IS NULL OR key = %(key)s)
        ORDER BY id LIMIT %(limit)s""",
        run=run_id, after=after, step=step, key=key, limit=limit,
    )  # fmt: skip


_OF_ITEM = "FROM calls WHERE (run_id, step, position) = (%s, %s, %s) AND key = %s"


async def of_item(
    conn: Connection, run_id: int, step: str, position: int, key: str, after: int, limit: int
) -> list[Row]:
    """What a transcript shows, over all the item's attempts. `+ 0` keeps the planner to the index by item."""
    sql = f"""SELECT id, attempt, kind, purpose, reply, reused, created_at {_OF_ITEM} AND id + 0 > %s
        AND (kind <> 'choice' OR purpose IN ('message', 'answer')) ORDER BY id + 0 LIMIT %s"""
    return await many(conn, sql, run_id, step, position, key, after, limit)


async def messages_heard(conn: Connection, run_id: int, step: str, position: int, key: str) -> int:
    """The id of the newest message that the item's agent has read."""
    sql = f"""SELECT coalesce(max((reply->'value'->'messages'->-1->>'id')::bigint), 0) AS id {_OF_ITEM}
        AND kind = 'choice' AND purpose = 'message'"""
    return (await one(conn, sql, run_id, step, position, key))["id"]


@dataclass(frozen=True)
class ItemCost:
    """What an item has cost, on average."""

    input_tokens: float
    output_tokens: float
    seconds: float
    cost_by_tier: dict[str, float]

    @property
    def tokens(self) -> float:
        return self.input_tokens + self.output_tokens

    @property
    def cost_usd(self) -> float | None:
        return sum(self.cost_by_tier.values()) if self.cost_by_tier else None


async def item_cost(conn: Connection, run_id: int, step: str, since_round: int = 0) -> ItemCost | None:
    """Of up to 200 items, each in the last round from this one on in which it was paid for. None if none was."""
    rows = await many(
        conn,
        """WITH paid AS MATERIALIZED (
            SELECT position, round, tier, input_tokens, output_tokens, seconds, cost_usd FROM calls
            WHERE run_id = %(run)s AND step = %(step)s AND round >= %(round)s AND kind = 'model' AND NOT reused
              AND position <= (SELECT max(position) FROM (
                SELECT DISTINCT position FROM calls WHERE run_id = %(run)s AND step = %(step)s AND round >= %(round)s
                ORDER BY position LIMIT 200) some_items))
        SELECT coalesce(tier, 'standard') AS tier, sum(input_tokens) AS input_tokens,
            sum(output_tokens) AS output_tokens, sum(seconds) AS seconds, sum(cost_usd) AS cost_usd,
            (SELECT count(*) FROM items WHERE run_id = %(run)s AND step = %(step)s AND status <> 'skipped'
                AND position = ANY(ARRAY(SELECT position FROM paid UNION SELECT position FROM calls
                    WHERE run_id = %(run)s AND step = %(step)s AND round >= %(round)s AND purpose = 'share'
                      AND NOT reused AND position <= (SELECT max(position) + 200 FROM paid)))) AS items
        FROM paid WHERE (position, round) IN (SELECT position, max(round) FROM paid GROUP BY 1) GROUP BY 1""",
        run=run_id, step=step, round=since_round,
    )  # fmt: skip
    if not rows:
        return None
    count = max(rows[0]["items"], 1)

    def mean(name: str) -> float:
        return sum(row[name] or 0 for row in rows) / count

    costs = {row["tier"]: row["cost_usd"] / count for row in rows if row["cost_usd"] is not None}
    return ItemCost(mean("input_tokens"), mean("output_tokens"), mean("seconds"), costs)


async def erase(conn: Connection, run_id: int, steps: list[str], positions: list[int]) -> None:
    sql = "DELETE FROM calls WHERE run_id = %s AND step = ANY(%s::text[]) AND position = ANY(%s::int[])"
    await change(conn, sql, run_id, steps, positions)


async def erase_tool_results(conn: Connection, run_id: int, steps: list[str], tools: list[str]) -> None:
    sql = "DELETE FROM calls WHERE run_id = %s AND step = ANY(%s::text[]) AND kind = 'tool'"
    await change(conn, sql + " AND purpose = ANY(%s::text[])", run_id, steps, tools)


async def renumber(conn: Connection, run_id: int, step: str, positions: list[int]) -> None:
    """After the keys of these items have changed."""
    sql = """UPDATE calls c SET key = (SELECT key FROM items i WHERE (i.run_id, i.step, i.position)
            = (c.run_id, c.step, c.position))
        WHERE run_id = %s AND step = %s AND position = ANY(%s::int[]) AND EXISTS (
            SELECT FROM items i WHERE (i.run_id, i.step, i.position) = (c.run_id, c.step, c.position) OFFSET 0)"""
    await change(conn, sql, run_id, step, positions)


async def replies_by_model(conn: Connection, run_id: int, step: str) -> dict[str, Row]:
    """Of a step with its subplans' steps: how many it bought outside batches, and the output tokens of the longest."""
    sql = """SELECT model, count(*) FILTER (WHERE tier IS DISTINCT FROM 'batch') AS ordinary,
            coalesce(max(output_tokens), 0) AS longest
        FROM calls WHERE run_id = %(run)s AND kind = 'model' AND NOT reused
          AND (step = %(step)s OR starts_with(step, %(step)s || '/') OR starts_with(step, %(step)s || '['))
        GROUP BY model"""
    return {row["model"]: row for row in await many(conn, sql, run=run_id, step=step)}


async def has_reply(conn: Connection, run_id: int, step: str, position: int) -> bool:
    """Whether a model has had a part in the item."""
    sql = "SELECT 1 FROM calls WHERE (run_id, step, position) = (%s, %s, %s) AND kind = 'model' LIMIT 1"
    return await maybe(conn, sql, run_id, step, position) is not None
