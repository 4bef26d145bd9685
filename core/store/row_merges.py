"""Merging a draft of an input into the dataset that a thread holds. A row keeps its position for life.

The steps of one merge share the temporary table `merging`, which has a line for each row that differs.
"""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Json

from . import datasets, files, inputs
from .database import Connection, change, many, one, plan_freely

_SIDE = "SELECT position, key, md5(coalesce(identity, key))::uuid AS id, md5(concat(value, blob))::uuid AS content"


@dataclass(frozen=True)
class Merged:
    """Positions."""

    new: list[int]
    changed: list[int]
    gone: list[int]
    renumbered: list[int]  # rows without keys of their own, whose number in the file is another now


async def inherit_identities(conn: Connection, run_id: int, draft: str, holder: int, name: str, column: str) -> None:
    """A row that is known by its content stays the same row through an edit, if this column's values are unique."""
    await plan_freely(conn)
    await change(
        conn,
        """WITH now AS MATERIALIZED (
            SELECT position, identity, value->>%(column)s AS id FROM input_rows(%(run)s, %(draft)s)
        ), was AS MATERIALIZED (
            SELECT identity, value->>%(column)s AS id, false AS gone FROM input_rows(%(holder)s, %(name)s)
            UNION ALL SELECT identity, value->>%(column)s, true FROM row_history
            WHERE run_id = %(holder)s AND name = %(name)s AND gone_at IS NOT NULL
        ), known AS (SELECT DISTINCT ON (id) id, identity FROM was WHERE identity IS NOT NULL ORDER BY id, gone)
        UPDATE dataset_rows r SET identity = known.identity FROM now JOIN known USING (id)
        WHERE dataset = (SELECT dataset FROM run_inputs WHERE run_id = %(run)s AND name = %(draft)s)
          AND r.position = now.position AND now.identity <> known.identity
          AND (SELECT count(DISTINCT id) = count(*) FROM now)
          AND (SELECT count(DISTINCT id) = count(*) FROM was WHERE NOT gone)""",
        run=run_id, draft=draft, holder=holder, name=name, column=column,
    )  # fmt: skip


async def date_rows(conn: Connection, run_id: int, name: str, holder: int, earlier: str, since: datetime) -> None:
    """For a fork's own dataset: a row is as old as the same one of its parent, and any other is new."""
    await plan_freely(conn)
    await change(
        conn,
        f"""UPDATE dataset_rows r SET since = CASE WHEN was.id IS NULL THEN %(since)s ELSE was.since END
        FROM ({_SIDE} FROM input_rows(%(run)s, %(name)s)) now
        LEFT JOIN ({_SIDE}, since FROM input_rows(%(holder)s, %(earlier)s)) was USING (id, content)
        WHERE dataset = (SELECT dataset FROM run_inputs WHERE run_id = %(run)s AND name = %(name)s)
          AND r.position = now.position AND (was.id IS NULL OR was.since IS NOT NULL)""",
        run=run_id, name=name, holder=holder, earlier=earlier, since=since,
    )  # fmt: skip


async def compare(conn: Connection, run_id: int, name: str, draft: str, *, whole: bool, base: str | None) -> list[str]:
    """Fills `merging`. A draft that is not `whole` only adds and replaces. With `base`, only what the draft has
    changed since that counts. Returns some keys of rows that the draft and the thread have changed differently.
    """
    await plan_freely(conn)
    await _begin(conn)
    await change(
        conn,
        f"""INSERT INTO merging
        SELECT was.position, now.position, CASE WHEN now.id IS NULL THEN 'gone' WHEN was.id IS NULL THEN 'new'
                WHEN was.content <> now.content THEN 'changed' ELSE 'renumbered' END,
            id, CASE WHEN %(whole)s THEN now.key ELSE was.key END, was.key, now.content, was.content
        FROM ({_SIDE} FROM input_rows(%(run)s, %(draft)s)) now
        FULL JOIN ({_SIDE} FROM input_rows(%(run)s, %(name)s)) was USING (id)
        WHERE CASE WHEN %(whole)s THEN (now.content, now.key) IS DISTINCT FROM (was.content, was.key)
            ELSE now.id IS NOT NULL AND now.content IS DISTINCT FROM was.content END""",
        run=run_id, name=name, draft=draft, whole=whole,
    )  # fmt: skip
    if base is None:
        return []
    collisions = await many(
        conn,
        f"""WITH seen AS MATERIALIZED (
            SELECT m.*, base.content AS base_content FROM merging m
            LEFT JOIN ({_SIDE} FROM input_rows(%(run)s, %(base)s)) base USING (id) WHERE kind <> 'renumbered'
        ), theirs AS (
            DELETE FROM merging WHERE id IN (SELECT id FROM seen WHERE content IS NOT DISTINCT FROM base_content))
        SELECT coalesce(key, old_key) AS key FROM seen
        WHERE content IS DISTINCT FROM base_content AND old_content IS DISTINCT FROM base_content ORDER BY 1 LIMIT 5""",
        run=run_id, base=base,
    )  # fmt: skip
    return [row["key"] for row in collisions]


async def _begin(conn: Connection) -> None:
    await change(conn, "DROP TABLE IF EXISTS pg_temp.merging")
    sql = """CREATE TEMP TABLE merging (position int, drafted int, kind text, id uuid, key text, old_key text,
        content uuid, old_content uuid) ON COMMIT DROP"""
    await change(conn, sql)


# A row that returns gets its place back, and any other comes after all that there have ever been.
_PLACE_RETURNED = """WITH back AS (
        UPDATE row_history h SET gone_at = NULL, returned_in = (SELECT revision FROM runs WHERE id = %(run)s)
        FROM merging m
        WHERE run_id = %(run)s AND name = %(name)s AND gone_at IS NOT NULL AND kind = 'new'
          AND m.id = md5(coalesce(h.identity, h.key))::uuid
        RETURNING m.id, h.position, md5(concat(value, blob))::uuid AS content)
    UPDATE merging m SET position = back.position, old_content = back.content FROM back WHERE m.id = back.id"""
_PLACE_NEW = """UPDATE merging m SET position = placed.position FROM (
    SELECT id, row_number() OVER (ORDER BY drafted) + greatest(0,
        (SELECT max(position) FROM dataset_rows WHERE dataset = %(held)s),
        (SELECT max(position) FROM row_history WHERE run_id = %(run)s AND name = %(name)s)) AS position
    FROM merging WHERE position IS NULL) placed WHERE m.id = placed.id"""
_KEEP_HISTORY = """INSERT INTO row_history
    SELECT %(run)s, %(name)s, position, (SELECT revision FROM runs WHERE id = %(run)s), r.key, identity, value,
        blob, size, since, NULL, CASE kind WHEN 'gone' THEN %(since)s::timestamptz END
    FROM merging JOIN input_rows(%(run)s, %(name)s) r USING (position)
    ON CONFLICT (run_id, name, position, until) DO UPDATE SET gone_at = excluded.gone_at"""
_RENUMBER = """UPDATE dataset_rows r SET key = m.key FROM merging m
    WHERE dataset = %(held)s AND r.position = m.position AND kind = 'renumbered'"""
_TAKE_OUT = """UPDATE dataset_rows r SET dataset = %(spent)s FROM merging m
    WHERE dataset = %(held)s AND r.position = m.position AND kind IN ('changed', 'gone')"""
_PUT_IN = """INSERT INTO dataset_rows (dataset, position, key, identity, value, shared, blob, size, since)
    SELECT %(held)s, m.position, coalesce(m.key, CASE WHEN identity IS NULL THEN d.key ELSE m.position::text END),
        identity, value, shared, blob, size,
        CASE WHEN content IS DISTINCT FROM old_content THEN %(since)s::timestamptz END
    FROM merging m JOIN dataset_rows d ON dataset = %(draft)s AND d.position = drafted
    WHERE kind IN ('new', 'changed')"""


async def apply(conn: Connection, run_id: int, name: str, draft: str, since: datetime) -> Merged:
    """Make the changes that `compare` has found."""
    if not await change(conn, "SELECT FROM merging LIMIT 1"):
        return Merged([], [], [], [])
    named = {"run": run_id, "name": name, "since": since, "draft": await inputs.dataset_of(conn, run_id, draft)}
    named["held"] = await inputs.make_own(conn, run_id, name)
    # What is replaced goes by way of a dataset of its own, whose dropping frees what only those rows used.
    named["spent"] = await datasets.create(conn, run_id)
    for sql in (_PLACE_RETURNED, _PLACE_NEW, _KEEP_HISTORY, _RENUMBER, _TAKE_OUT, _PUT_IN):
        await change(conn, sql, **named)
    await datasets.drop_unheld(conn, [named["spent"]])
    rows = await many(conn, "SELECT kind, array_agg(position ORDER BY position) AS at FROM merging GROUP BY 1")
    found = {row["kind"]: row["at"] for row in rows}
    return Merged(found.get("new", []), found.get("changed", []), found.get("gone", []), found.get("renumbered", []))


async def take_over_source(conn: Connection, run_id: int, name: str, draft: str) -> None:
    """The dataset now stands for what the draft was read from, with the files that were fetched for it."""
    held, drafted = await inputs.dataset_of(conn, run_id, name), await inputs.dataset_of(conn, run_id, draft)
    if held == drafted or await inputs.is_shared(conn, run_id, name):
        return
    stale = await many(
        conn,
        """WITH stale AS (
            DELETE FROM fetched_files f WHERE dataset = %(held)s
                AND NOT EXISTS (SELECT FROM fetched_files WHERE dataset = %(draft)s AND stamp = f.stamp)
            RETURNING blob
        ), fresh AS (
            INSERT INTO fetched_files SELECT %(held)s, stamp, blob, size FROM fetched_files WHERE dataset = %(draft)s
            ON CONFLICT DO NOTHING
        ), marked AS (
            UPDATE datasets SET fingerprint = (SELECT fingerprint FROM datasets WHERE id = %(draft)s)
            WHERE id = %(held)s)
        SELECT blob FROM stale""",
        held=held,
        draft=drafted,
    )
    if stale:
        await files.sweep_blobs(conn, [row["blob"] for row in stale])


async def duplicate_key(conn: Connection, run_id: int, name: str) -> str | None:
    await plan_freely(conn)
    found = await many(conn, "SELECT key FROM input_rows(%s, %s) GROUP BY 1 HAVING count(*) > 1 LIMIT 1", run_id, name)
    return found[0]["key"] if found else None


async def count(conn: Connection, run_id: int, name: str) -> int:
    return (await one(conn, "SELECT count(*) AS n FROM input_rows(%s, %s)", run_id, name))["n"]


async def first_revision_with(conn: Connection, run_id: int, name: str, keys: list[str]) -> int:
    """The revision that brought the oldest of these rows, or 0 if the thread began with one."""
    await plan_freely(conn)
    sql = """WITH named AS MATERIALIZED (
            SELECT position, since FROM input_rows(%(run)s, %(name)s) WHERE key = ANY(%(keys)s::text[])
            UNION ALL SELECT position, since FROM row_history
            WHERE run_id = %(run)s AND name = %(name)s AND key = ANY(%(keys)s::text[]) AND gone_at IS NOT NULL
        ), ever AS (
            SELECT since FROM named UNION ALL SELECT since FROM row_history
            WHERE run_id = %(run)s AND name = %(name)s AND position IN (SELECT position FROM named))
        SELECT coalesce(max(number), 0) AS number FROM revisions
        WHERE run_id = %(run)s AND created_at <= (SELECT min(coalesce(since, '-infinity')) FROM ever)"""
    return (await one(conn, sql, run=run_id, name=name, keys=keys))["number"]


@dataclass(frozen=True)
class Erased:
    position: int
    key: str
    identity: str


async def erase(conn: Connection, run_id: int, name: str, keys: list[str]) -> list[Erased]:
    """These rows, present or gone, with all that they have been."""
    await plan_freely(conn)
    named = {"run": run_id, "name": name, "keys": keys, "held": await inputs.make_own(conn, run_id, name)}
    named["spent"] = await datasets.create(conn, run_id)
    found = await many(
        conn,
        """WITH present AS (
            UPDATE dataset_rows SET dataset = %(spent)s WHERE dataset = %(held)s AND key = ANY(%(keys)s::text[])
            RETURNING position, key, identity, blob
        ), fetched AS (
            UPDATE fetched_files SET dataset = %(spent)s
            WHERE dataset = %(held)s AND blob IN (SELECT blob FROM present))
        SELECT position, key, coalesce(identity, key) AS identity FROM (
            SELECT position, key, identity FROM present UNION SELECT position, key, identity FROM row_history
            WHERE run_id = %(run)s AND name = %(name)s AND key = ANY(%(keys)s::text[]) AND gone_at IS NOT NULL
              AND key NOT IN (SELECT key FROM present)) erased""",
        **named,
    )
    named["positions"] = [row["position"] for row in found]
    past = await many(
        conn,
        """DELETE FROM row_history WHERE run_id = %(run)s AND name = %(name)s AND position = ANY(%(positions)s::int[])
        RETURNING blob""",
        **named,
    )
    # That it was there stays known, so that a row which comes in its stead is not taken for one that has never acted.
    sql = """INSERT INTO row_history (run_id, name, position, until, key, identity, size, gone_at)
        SELECT DISTINCT ON (position) %s, %s, position, 0, key, nullif(identity, key), 0, clock_timestamp()
        FROM json_to_recordset(%s) AS e (position int, key text, identity text)"""
    await change(conn, sql, run_id, name, Json(found))
    await datasets.drop_unheld(conn, [named["spent"]])
    await files.sweep_blobs(conn, [row["blob"] for row in past if row["blob"]])
    return [Erased(**row) for row in found]


async def erased_identities(conn: Connection, run_id: int) -> dict[str, set[str]]:
    """By input, of the rows that were erased and have not been added again."""
    sql = """SELECT name, array_agg(coalesce(identity, key)) AS identities FROM row_history
        WHERE run_id = %s AND until = 0 AND gone_at IS NOT NULL GROUP BY name"""
    return {row["name"]: set(row["identities"]) for row in await many(conn, sql, run_id)}


async def erase_archived(conn: Connection, run_id: int, names: list[str], first_revision: int) -> None:
    """What `archive` has kept of these lists, from that revision on."""
    sql = "DELETE FROM row_history WHERE run_id = %s AND name = ANY(%s::text[]) AND until > %s"
    await change(conn, sql, run_id, names, first_revision)


async def archive(conn: Connection, run_id: int, names: list[str]) -> None:
    """Before these datasets are dropped whole: earlier revisions' items still need their rows."""
    await change(
        conn,
        """INSERT INTO row_history SELECT id, name, position, revision, key, identity, value, blob, size, since
        FROM runs, unnest(%s::text[]) name, input_rows(id, name) WHERE id = %s AND revision > 1
        ON CONFLICT DO NOTHING""",
        names, run_id,
    )  # fmt: skip
