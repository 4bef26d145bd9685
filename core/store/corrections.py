"""People's work on cells. It is kept apart from the items, so that it outlasts whatever starts them over."""

from collections import defaultdict

from psycopg.types.json import Json

from ..spec.jsons import Row
from ..spec.resources import SetAside
from .database import Connection, change, many
from .records import Correction

MOST_SHOWN = 1000
_COLUMNS = "step, identity, field, key, source, content, wording, state, value, own, author, set_aside"


def record(row: Row) -> Correction:
    return Correction(**{name: row[name] for name in Correction.__dataclass_fields__})


async def of_run(conn: Connection, run_id: int) -> list[Correction]:
    return [record(row) for row in await many(conn, "SELECT * FROM corrections WHERE run_id = %s", run_id)]


async def fields(conn: Connection, run_id: int) -> set[tuple[str, str]]:
    """The steps and fields that have corrections which apply."""
    sql = "SELECT DISTINCT step, field FROM corrections WHERE run_id = %s AND set_aside IS NULL"
    return {(row["step"], row["field"]) for row in await many(conn, sql, run_id)}


async def put(conn: Connection, run_id: int, corrections: list[Correction]) -> None:
    await change(
        conn,
        f"""INSERT INTO corrections (run_id, {_COLUMNS})
        SELECT %s, step, identity, field, key, source, content, wording, state, coalesce(value, 'null'), own, author,
            set_aside FROM json_populate_recordset(NULL::corrections, %s)
        ON CONFLICT (run_id, step, md5(identity), md5(field)) DO UPDATE SET key = excluded.key,
            source = excluded.source, content = excluded.content, wording = excluded.wording, state = excluded.state,
            value = excluded.value, own = excluded.own, author = excluded.author, set_aside = excluded.set_aside""",
        run_id, Json(corrections),
    )  # fmt: skip


async def remove(conn: Connection, run_id: int, step: str, identity: str, fields: list[str]) -> None:
    sql = "DELETE FROM corrections WHERE (run_id, step, md5(identity)) = (%s, %s, md5(%s)) AND field = ANY(%s::text[])"
    await change(conn, sql, run_id, step, identity, fields)


async def copy(conn: Connection, source_run: int, run_id: int) -> None:
    sql = f"INSERT INTO corrections (run_id, {_COLUMNS}) SELECT %s, {_COLUMNS} FROM corrections WHERE run_id = %s"
    await change(conn, sql, run_id, source_run)


async def move(conn: Connection, run_id: int, step: str, to_step: str) -> None:
    await change(conn, "UPDATE corrections SET step = %s WHERE run_id = %s AND step = %s", to_step, run_id, step)


async def rows(conn: Connection, run_id: int, step: str, origin: str, identities: list[str]) -> dict[str, Row]:
    """The input's rows with these identities, each with the status of the step's item for it."""
    found = await many(
        conn,
        """SELECT coalesce(identity, key) AS identity, key, value, blob,
            (SELECT status FROM items WHERE (run_id, step, position) = (%s, %s, o.position)) AS status
        FROM input_rows(%s, %s) o WHERE %s::jsonb ? coalesce(identity, key)""",
        run_id, step, run_id, origin, Json(dict.fromkeys(identities)),
    )  # fmt: skip
    return {row["identity"]: row for row in found}


async def set_aside(conn: Connection, run_ids: list[int]) -> dict[int, list[SetAside]]:
    found: dict[int, list[SetAside]] = defaultdict(list)
    sql = """SELECT id, c.* FROM unnest(%s::bigint[]) id, LATERAL (
        SELECT step, key, field, value, author AS by, set_aside AS reason FROM corrections
        WHERE run_id = id AND set_aside IS NOT NULL ORDER BY state DESC, step, key, field LIMIT %s) c"""
    for row in await many(conn, sql, run_ids, MOST_SHOWN):
        found[row["id"]].append(SetAside(**row))
    return found
