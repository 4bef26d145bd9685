"""Audits: their samples, and what the table was when they were drawn."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Json, Jsonb

from ..spec.jsons import Row
from .database import Connection, change, many, maybe_record, one, records

_AUDITS = "SELECT id, step, seed, size, rows, answers, revision, round, author, created_at FROM audits"
_ANSWERED = "FROM items WHERE run_id = %(run)s AND step = %(step)s AND (status = 'failed' OR output IS NOT NULL)"


@dataclass(frozen=True)
class AuditRecord:
    id: int
    step: str
    seed: str
    size: int
    rows: int
    answers: dict[str, str]
    revision: int
    round: int
    author: str
    created_at: datetime


@dataclass(frozen=True)
class DrawnRow:
    position: int
    gold: Row | None


@dataclass(frozen=True)
class OwnAnswers:
    rows: int
    hashes: dict[str, str]  # by field


async def own_answers(conn: Connection, run_id: int, step: str, fields: list[str]) -> OwnAnswers:
    """Of the model's values, which no correction changes."""
    own = "CASE WHEN reviewed->name IS NULL THEN output->name ELSE reviewed->name->'own'->1 END"
    sql = f"""SELECT name, count(*) AS rows,
            sum(hashtextextended(position || ':' || coalesce(({own})::jsonb::text, 'null'), 0))::text AS hash
        FROM (SELECT position, output, reviewed {_ANSWERED}) i, unnest(%(fields)s::text[]) name GROUP BY name"""
    found = {row["name"]: row for row in await many(conn, sql, run=run_id, step=step, fields=fields)}
    rows = max((row["rows"] for row in found.values()), default=0)
    return OwnAnswers(rows, {name: found[name]["hash"] for name in fields if name in found})


async def rows_since(conn: Connection, run_id: int, origin: str, moment: datetime) -> int:
    """How many of an input's rows have come or changed since then."""
    sql = "SELECT count(*) AS n FROM input_rows(%s, %s) WHERE since > %s"
    return (await one(conn, sql, run_id, origin, moment))["n"]


async def draw(
    conn: Connection, run_id: int, step: str, seed: str, size: int, answers: OwnAnswers, item_round: int, author: str
) -> int:
    """Rows that an earlier audit with this seed had keep their gold."""
    row = await one(
        conn,
        f"""WITH audit AS (
            INSERT INTO audits (run_id, step, seed, size, rows, answers, revision, round, author)
            SELECT id, %(step)s, %(seed)s, %(size)s, %(rows)s, %(answers)s, revision, %(round)s, %(author)s
            FROM runs WHERE id = %(run)s RETURNING id
        ), drawn AS (
            SELECT position, row_number() OVER (ORDER BY md5(%(seed)s || position)) AS rank {_ANSWERED}
            ORDER BY rank LIMIT %(size)s
        ), stored AS (
            INSERT INTO audit_rows SELECT audit.id, rank, position, (
                SELECT gold FROM audits a JOIN audit_rows r ON (r.audit_id, r.rank) = (a.id, drawn.rank)
                WHERE (a.run_id, a.seed, r.position) = (%(run)s, %(seed)s, drawn.position) AND gold IS NOT NULL
                ORDER BY a.id DESC LIMIT 1)
            FROM audit, drawn)
        SELECT id FROM audit""",
        run=run_id, step=step, seed=seed, size=size, rows=answers.rows, answers=Json(answers.hashes),
        round=item_round, author=author,
    )  # fmt: skip
    return row["id"]


async def find(conn: Connection, run_id: int, audit_id: int) -> AuditRecord | None:
    return await maybe_record(conn, AuditRecord, _AUDITS + " WHERE (run_id, id) = (%s, %s)", run_id, audit_id)


async def newest(conn: Connection, run_id: int, step: str | None, before: int | None, limit: int) -> list[AuditRecord]:
    sql = f"""{_AUDITS} WHERE run_id = %(run)s AND (%(step)s::text IS NULL OR step = %(step)s)
        AND (%(before)s::bigint IS NULL OR id < %(before)s) ORDER BY id DESC LIMIT %(limit)s"""
    return await records(conn, AuditRecord, sql, run=run_id, step=step, before=before, limit=limit)


async def sample(conn: Connection, audit_id: int) -> list[DrawnRow]:
    sql = "SELECT position, gold FROM audit_rows WHERE audit_id = %s ORDER BY rank"
    return await records(conn, DrawnRow, sql, audit_id)


async def set_gold(conn: Connection, audit_id: int, by_position: dict[int, Row]) -> None:
    sql = """UPDATE audit_rows SET gold = %(gold)s -> position::text
        WHERE audit_id = %(audit)s AND %(gold)s ? position::text"""
    await change(conn, sql, audit=audit_id, gold=Jsonb({str(at): gold for at, gold in by_position.items()}))


async def erase_gold(conn: Connection, run_id: int, steps: list[str], positions: list[int]) -> None:
    sql = """UPDATE audit_rows SET gold = NULL WHERE position = ANY(%s::int[])
        AND audit_id IN (SELECT id FROM audits WHERE run_id = %s AND step = ANY(%s::text[]))"""
    await change(conn, sql, positions, run_id, steps)
