"""Whether this database is a restored one. A restart, a crash and a migration change none of the marks."""

import contextlib
from datetime import datetime
from typing import LiteralString

from psycopg import errors
from psycopg.types.json import Jsonb

from .database import Connection, change, maybe, one

PRIVATE_CLUSTER = "perdure-private"

_MARKS: dict[str, LiteralString] = {
    # A dump, or a database that was made from another as its template.
    "table": "SELECT 'origin'::regclass::oid::text AS mark",
    "database": "SELECT oid::text AS mark FROM pg_database WHERE datname = current_database()",
    "cluster": "SELECT system_identifier::text AS mark FROM pg_control_system()",
    # Point-in-time recovery, or a promoted replica.
    "timeline": "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) AS mark",
    # A copy of the files, if the role may see them. Only in the private server does nothing else touch their inodes.
    "folder": "SELECT setting AS mark FROM pg_settings WHERE name = 'data_directory'",
}
_OF_A_FILE: LiteralString = """SELECT extract(epoch FROM modification)::text AS written,
    CASE current_setting('cluster_name') WHEN %s THEN extract(epoch FROM change)::text END AS placed
    FROM pg_stat_file('PG_VERSION')"""
# What hosted servers answer for a function that they withhold.
_WITHHELD = (
    errors.InsufficientPrivilege,
    errors.FeatureNotSupported,
    errors.ObjectNotInPrerequisiteState,
    errors.UndefinedFile,
    errors.UndefinedFunction,
)


async def _marks(conn: Connection) -> dict[str, str]:
    """Those that this role may read. The connection is in no transaction, which a refusal would end."""
    marks = {}
    for name, sql in _MARKS.items():
        with contextlib.suppress(*_WITHHELD):
            row = await maybe(conn, sql)
            marks[name] = row and row["mark"]
    if conn.info.parameter_status("is_superuser") == "on":
        with contextlib.suppress(*_WITHHELD):
            marks |= await one(conn, _OF_A_FILE, PRIVATE_CLUSTER)
    return {name: mark for name, mark in marks.items() if mark}


async def restore_noticed_at(conn: Connection) -> datetime | None:
    """None unless the database is a restored one that no person has accepted yet."""
    marks, seen = await _marks(conn), await maybe(conn, "SELECT * FROM origin WHERE only_row")
    if seen and marks.items() <= seen["marks"].items():
        return seen["restore_noticed_at"]
    # The two merges differ only if a mark that both have has changed. One that is merely new shows no restore.
    sql = """INSERT INTO origin (marks) VALUES (%s) ON CONFLICT (only_row) DO UPDATE
        SET marks = origin.marks || excluded.marks,
            restore_noticed_at = CASE WHEN origin.marks || excluded.marks = excluded.marks || origin.marks
                THEN origin.restore_noticed_at ELSE now() END
        RETURNING restore_noticed_at"""
    return (await one(conn, sql, Jsonb(marks)))["restore_noticed_at"]


async def accept_restore(conn: Connection) -> bool:
    """False if there was none to accept."""
    if await restore_noticed_at(conn) is None:
        return False
    return await change(conn, "UPDATE origin SET restore_noticed_at = NULL WHERE only_row") == 1


async def was_ordered_since(conn: Connection, doubts: list[str], since: datetime) -> bool:
    """Whether a person has answered one of these with `redo` since then."""
    sql = """SELECT 1 FROM approvals WHERE subject = ANY(%s::text[]) AND status <> 'void' AND NOT retired
        AND kind = 'in_doubt' AND decision = 'redo' AND decided_at >= %s LIMIT 1"""
    return await maybe(conn, sql, doubts, since) is not None
