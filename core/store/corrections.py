"""People's work on cells. It is kept apart from the items, so that it outlasts whatever starts them over."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from psycopg.types.json import Json

from ..spec.cells import EntryVerdict
from ..spec.jsons import Row
from ..spec.resources.runs import SetAside
from .database import Connection, change, many, records, text_set
from .records import Correction

MOST_SHOWN = 1000
_COLUMNS = """step, identity, field, key, source, content, wording, state, value, own, author, set_aside, comment,
    quote, entries"""
_LOGGED = "step, identity, field, state, value, comment, quote, content, entries, author"
_LOG = f"INSERT INTO correction_log (run_id, {_LOGGED}, restored_by, made_at)"
_OF_ROW = "(run_id, step, md5(identity)) = (%(run)s, %(step)s, md5(%(identity)s))"


@dataclass(frozen=True)
class LoggedWord:
    """What a person said of a cell."""

    step: str
    identity: str
    field: str
    state: Literal["corrected", "confirmed", "reverted"]
    value: Any
    comment: str | None
    quote: Row | None
    author: str
    made_at: datetime
    revision: int | None
    content: dict[str, str] | None
    entries: list[EntryVerdict] | None
    restored_by: str | None


_WORDS = f"SELECT {_LOGGED}, restored_by, made_at, revision FROM correction_log"


def record(row: Row) -> Correction:
    return Correction(**{name: row[name] for name in Correction.__dataclass_fields__})


async def of_run(conn: Connection, run_id: int) -> list[Correction]:
    sql = "SELECT to_json(c) AS stored FROM corrections c WHERE run_id = %s AND NOT stranded"
    return [record(row["stored"]) for row in await many(conn, sql, run_id)]


async def fields(conn: Connection, run_id: int) -> set[tuple[str, str]]:
    """The steps and fields that have corrections which apply."""
    sql = "SELECT DISTINCT step, field FROM corrections WHERE run_id = %s AND set_aside IS NULL"
    return {(row["step"], row["field"]) for row in await many(conn, sql, run_id)}


async def add(conn: Connection, run_id: int, corrections: list[Correction], restored_by: str | None = None) -> None:
    """Each is logged, and takes the place of any earlier word on its cell."""
    await change(
        conn,
        f"""WITH new AS MATERIALIZED (
            SELECT *, coalesce(made_at, clock_timestamp()) AS at
            FROM json_populate_recordset(NULL::corrections, %(new)s)
        ), logged AS (
            {_LOG} SELECT %(run)s, {_LOGGED}, %(restored_by)s, at FROM new
        ), found AS (
            DELETE FROM corrections c USING new WHERE (c.run_id, c.step, md5(c.identity), md5(c.field), c.stranded)
                = (%(run)s, new.step, md5(new.identity), md5(new.field), true))
        INSERT INTO corrections (run_id, {_COLUMNS}, made_at)
        SELECT %(run)s, {_COLUMNS.replace("value", "coalesce(value, 'null')")}, at FROM new
        ON CONFLICT (run_id, step, md5(identity), md5(field), stranded) DO UPDATE
        SET ({_COLUMNS}, made_at) = (SELECT {_COLUMNS}, made_at FROM (SELECT excluded.*) e)""",
        run=run_id, new=Json(corrections), restored_by=restored_by,
    )  # fmt: skip


async def note_standing(conn: Connection, run_id: int, corrections: list[Correction]) -> None:
    """The `key` and `set_aside` of each."""
    await change(
        conn,
        """UPDATE corrections c SET key = new.key, set_aside = new.set_aside
        FROM json_populate_recordset(NULL::corrections, %s) new
        WHERE (c.run_id, c.step, md5(c.identity), md5(c.field), c.stranded)
            = (%s, new.step, md5(new.identity), md5(new.field), false)""",
        Json(corrections), run_id,
    )  # fmt: skip


async def revert(conn: Connection, run_id: int, step: str, identity: str, fields: list[str], author: str) -> None:
    await change(
        conn,
        f"""WITH gone AS (
            DELETE FROM corrections WHERE {_OF_ROW} AND field = ANY(%(fields)s::text[]) AND NOT stranded RETURNING *)
        INSERT INTO correction_log (run_id, step, identity, field, state, author, made_at)
        SELECT run_id, step, identity, field, 'reverted', %(author)s, clock_timestamp() FROM gone""",
        run=run_id, step=step, identity=identity, fields=fields, author=author,
    )  # fmt: skip


async def words_on(conn: Connection, run_id: int, step: str, identity: str) -> list[LoggedWord]:
    """Oldest first."""
    sql = f"{_WORDS} WHERE {_OF_ROW} ORDER BY made_at"
    return await records(conn, LoggedWord, sql, run=run_id, step=step, identity=identity)


async def last_words(conn: Connection, run_id: int) -> list[LoggedWord]:
    """The newest on each cell."""
    sql = f"""SELECT DISTINCT ON (step, identity, field) * FROM ({_WORDS} WHERE run_id = %s) words
        ORDER BY step, identity, field, made_at DESC"""
    return await records(conn, LoggedWord, sql, run_id)


async def copy(conn: Connection, source_run: int, run_id: int) -> None:
    await change(
        conn,
        f"""WITH logged AS (
            {_LOG} SELECT %(run)s, {_LOGGED}, restored_by, made_at
            FROM correction_log WHERE run_id = %(source)s)
        INSERT INTO corrections (run_id, {_COLUMNS}, made_at, stranded)
        SELECT %(run)s, {_COLUMNS}, made_at, stranded FROM corrections WHERE run_id = %(source)s""",
        run=run_id,
        source=source_run,
    )


async def move(conn: Connection, run_id: int, step: str, to_step: str) -> None:
    for table in ("corrections", "correction_log"):
        await change(conn, "UPDATE " + table + " SET step = %s WHERE run_id = %s AND step = %s", to_step, run_id, step)


async def rename(conn: Connection, run_id: int, step: str, field: str, new_name: str) -> None:
    """They replace any that were set aside under the new name, which stay in the log."""
    named = {"run": run_id, "step": step, "old": field, "new": new_name}
    sql = """DELETE FROM corrections WHERE (run_id, step, field) = (%(run)s, %(step)s, %(new)s)
        AND identity IN (SELECT identity FROM corrections WHERE (run_id, step, field) = (%(run)s, %(step)s, %(old)s))"""
    await change(conn, sql, **named)
    for table in ("corrections", "correction_log"):
        where = " SET field = %(new)s WHERE (run_id, step, field) = (%(run)s, %(step)s, %(old)s)"
        await change(conn, "UPDATE " + table + where, **named)


async def erase(conn: Connection, run_id: int, steps: list[str], identities: list[str]) -> None:
    rows = " WHERE run_id = %s AND step = ANY(%s::text[]) AND identity = ANY(%s::text[])"
    for table in ("corrections", "correction_log"):
        await change(conn, "DELETE FROM " + table + rows, run_id, steps, identities)


async def rows(conn: Connection, run_id: int, step: str, origin: str, identities: list[str]) -> dict[str, Row]:
    """The input's rows with these identities, each with the status of the step's item for it."""
    found = await many(
        conn,
        """SELECT coalesce(identity, key) AS identity, position, key, value, blob,
            (SELECT CASE WHEN status = 'skipped' AND output IS NOT NULL THEN 'failed' ELSE status END FROM items
             WHERE (run_id, step, position) = (%s, %s, o.position)) AS status
        FROM input_rows(%s, %s) o WHERE %s ? coalesce(identity, key)""",
        run_id, step, run_id, origin, text_set(identities),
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
