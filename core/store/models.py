"""What all workers share about a model: its pace, and what has been learned of its server."""

from datetime import timedelta

from psycopg.types.json import Json

from ..spec.jsons import Row
from .database import Connection, change, maybe, one


async def take_turn(conn: Connection, name: str, seconds: float) -> float:
    """Book `seconds` of a shared rate, and return how long to wait for them. A short gap may be made up."""
    row = await one(
        conn,
        """INSERT INTO paces VALUES (%(name)s, clock_timestamp() + %(share)s) ON CONFLICT (name)
        DO UPDATE SET next_at = greatest(paces.next_at, clock_timestamp() - interval '100 ms') + %(share)s
        RETURNING extract(epoch FROM next_at - %(share)s - clock_timestamp())::float8 AS wait""",
        name=name, share=timedelta(seconds=seconds),
    )  # fmt: skip
    return max(row["wait"], 0)


async def facts(conn: Connection, model: str) -> Row:
    """Facts lapse after a day, since servers are upgraded and reconfigured."""
    sql = "SELECT facts FROM model_facts WHERE model = %s AND learned_at > now() - interval '1 day'"
    row = await maybe(conn, sql, model)
    return row["facts"] if row else {}


async def learn(conn: Connection, model: str, learned: Row) -> None:
    await change(
        conn,
        """INSERT INTO model_facts VALUES (%s, %s)
        ON CONFLICT (model) DO UPDATE SET facts = excluded.facts, learned_at = now()""",
        model, Json(learned),
    )  # fmt: skip
