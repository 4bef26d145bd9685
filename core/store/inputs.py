"""The datasets that a run holds, by name. A list that an expression gave is kept under `@` and its step's id.

In SQL, `input_rows(run, name)` gives the rows of one.
"""

from ..spec.dataset_rows import dataset_row
from ..spec.jsons import Row
from . import datasets
from .database import Connection, change, many, maybe, one


async def create(conn: Connection, run_id: int, name: str, fingerprint: str | None = None) -> int:
    """An empty dataset, in place of any that had the name."""
    await remove(conn, run_id, [name])
    dataset = await datasets.create(conn, run_id, fingerprint)
    await change(conn, "INSERT INTO run_inputs VALUES (%s, %s, %s)", run_id, name, dataset)
    return dataset


async def dataset_of(conn: Connection, run_id: int, name: str) -> int | None:
    row = await maybe(conn, "SELECT dataset FROM run_inputs WHERE run_id = %s AND name = %s", run_id, name)
    return None if row is None else row["dataset"]


async def names(conn: Connection, run_id: int) -> list[str]:
    return [row["name"] for row in await many(conn, "SELECT name FROM run_inputs WHERE run_id = %s", run_id)]


async def add(conn: Connection, run_id: int, name: str, entries: list[Row]) -> None:
    await datasets.add_rows(conn, await create(conn, run_id, name), map(dataset_row, entries))


async def share(conn: Connection, holder: int, held_as: str, run_id: int, name: str) -> bool:
    """Let the run hold what `holder` does. False if that is nothing."""
    await remove(conn, run_id, [name])
    sql = """INSERT INTO run_inputs SELECT %s, %s, id FROM datasets
        WHERE id = (SELECT dataset FROM run_inputs WHERE run_id = %s AND name = %s) FOR KEY SHARE"""
    return await change(conn, sql, run_id, name, holder, held_as) == 1


async def is_shared(conn: Connection, run_id: int, name: str) -> bool:
    """Whether a fork, or the run under another name, holds the dataset too. Nobody can take it up meanwhile."""
    dataset = await dataset_of(conn, run_id, name)
    await change(conn, "SELECT FROM datasets WHERE id = %s FOR UPDATE", dataset)
    return await change(conn, "SELECT FROM run_inputs WHERE dataset = %s LIMIT 2", dataset) > 1


async def make_own(conn: Connection, run_id: int, name: str) -> int:
    """The dataset, ready to be changed: a copy if it is shared, and an empty one if there is none."""
    held = await dataset_of(conn, run_id, name)
    if held is None:
        return await create(conn, run_id, name)
    if not await is_shared(conn, run_id, name):
        await change(conn, "UPDATE datasets SET fingerprint = NULL WHERE id = %s", held)
        return held
    own = await create(conn, run_id, name)
    sql = """INSERT INTO dataset_rows SELECT %s, position, size, key, identity, value, shared, blob, since
        FROM dataset_rows WHERE dataset = %s"""
    await change(conn, sql, own, held)
    return own


async def copy_past(conn: Connection, run_id: int, name: str, revision: int, held_as: str) -> None:
    """The rows of an uploaded input as that revision left them, without those that have been erased since."""
    sql = """INSERT INTO dataset_rows (dataset, position, key, identity, value, blob, size)
        SELECT %s, position, key, identity, value, blob, size FROM input_rows_at(%s, %s, %s)"""
    await change(conn, sql, await create(conn, run_id, held_as), run_id, name, revision)


async def fingerprint(conn: Connection, run_id: int, name: str) -> str | None:
    sql = "SELECT fingerprint FROM datasets WHERE id = (SELECT dataset FROM run_inputs WHERE run_id = %s AND name = %s)"
    row = await maybe(conn, sql, run_id, name)
    return None if row is None else row["fingerprint"]


async def remove(conn: Connection, run_id: int, names: list[str] | None) -> None:
    """None stands for all of the run's."""
    sql = """DELETE FROM run_inputs WHERE run_id = %(run)s
        AND (%(names)s::text[] IS NULL OR name = ANY(%(names)s::text[])) RETURNING dataset"""
    if held := await many(conn, sql, run=run_id, names=names):
        await datasets.drop_unheld(conn, [row["dataset"] for row in held])


async def page(conn: Connection, run_id: int, name: str, after: int, limit: int, key: str | None = None) -> list[Row]:
    return await many(
        conn,
        """SELECT position, key, identity, value, blob FROM input_rows(%s, %s)
        WHERE position > %s AND key = coalesce(%s, key) ORDER BY position LIMIT %s""",
        run_id, name, after, key, limit,
    )  # fmt: skip


async def page_at(conn: Connection, run_id: int, name: str, after: int, limit: int, revision: int) -> list[Row]:
    """As that revision left them."""
    sql = "SELECT position, key, value, blob FROM input_rows_at(%s, %s, %s) WHERE position > %s"
    sql += " ORDER BY position LIMIT %s"
    return await many(conn, sql, run_id, name, revision, after, limit)


async def mean_sizes(conn: Connection, run_id: int, name: str, positions: list[int]) -> tuple[float, float]:
    """The bytes of a row at these positions, and of one at any other."""
    row = await one(
        conn,
        """SELECT coalesce(avg(size) FILTER (WHERE is_named), 0)::float8 AS named,
                  coalesce(avg(size) FILTER (WHERE NOT is_named), 0)::float8 AS other
        FROM (SELECT size, position IN (SELECT unnest(%s::int[])) AS is_named FROM input_rows(%s, %s)) rows""",
        positions, run_id, name,
    )  # fmt: skip
    return row["named"], row["other"]


async def has_unique_ids(conn: Connection, run_id: int, name: str, column: str | None) -> bool:
    sql = "SELECT count(DISTINCT value->>%s) = count(*) AS found FROM input_rows(%s, %s)"
    return column is not None and (await one(conn, sql, column, run_id, name))["found"]


async def blob_of(conn: Connection, run_id: int, key: str, name: str | None) -> str | None:
    """Of the file with that key, in the named input or else in the first that has one."""
    sql = """SELECT blob FROM run_inputs n, input_rows(n.run_id, n.name)
        WHERE run_id = %s AND key = %s AND name = coalesce(%s, name) AND blob > '' ORDER BY name LIMIT 1"""
    row = await maybe(conn, sql, run_id, key, name)
    return row["blob"] if row else None


async def changes(conn: Connection, run_id: int, name: str, earlier_run: int, earlier_name: str) -> Row:
    """How many rows are `new`, `changed` and `gone`. A row without a key of its own cannot change, only be replaced."""
    side = "SELECT md5(coalesce(identity, key))::uuid, md5(concat(value, blob))::uuid FROM input_rows(%s, %s)"
    return await one(
        conn,
        f"""WITH now (id, content) AS MATERIALIZED ({side}), was (id, content) AS MATERIALIZED ({side})
        SELECT count(*) FILTER (WHERE was.id IS NULL) AS new, count(*) FILTER (WHERE now.id IS NULL) AS gone,
            count(*) FILTER (WHERE was.content <> now.content) AS changed
        FROM now FULL JOIN was USING (id)""",
        run_id, name, earlier_run, earlier_name,
    )  # fmt: skip
