"""Brings a database up to this release. Any number of processes may do so at once."""

import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from ... import migrations
from ..spec.errors import Unavailable
from ..spec.jsons import Row
from .disk import FULL_CODE, FULL_MESSAGE, is_full_disk

_LOCK = 0x7065726475  # "perdu"
_FOLDER = Path(migrations.__file__).parent
_TRANSACTION_MODE = (
    "PERDURE_DATABASE_URL leads to a pooler in transaction mode, such as PgBouncer, which moves a client from one "
    "session to another. Perdure keeps settings, locks and prepared statements in its sessions. Use the database's "
    "direct URL, or a pool in session mode (pool_mode = session). Hosted databases offer one of the two."
)


def migrate(url: str, upgrade_runs: Callable[[], None] = lambda: None) -> None:
    """`upgrade_runs` is called where stored runs need more than SQL can do, before the database counts as upgraded."""
    head = max(path.name.split("_")[0] for path in (_FOLDER / "versions").glob("*.py"))
    stamp = f"{head} {version('langgraph-checkpoint-postgres')}"
    try:
        with psycopg.Connection[Row].connect(url, autocommit=True, row_factory=dict_row, connect_timeout=5) as conn:
            if _shares_sessions(url, conn):
                raise Unavailable(_TRANSACTION_MODE)
            conn.execute("SET search_path = perdure; SET statement_timeout = 0")
            if _stamp(conn) == stamp:
                return
            # Polled, since a session that waits for the lock would deadlock LangGraph's CREATE INDEX CONCURRENTLY.
            while conn.execute("SELECT pg_try_advisory_lock(%s) AS held", [_LOCK]).fetchone() != {"held": True}:
                time.sleep(0.1)
            found = _stamp(conn)
            if found[: len(head)] > head:
                raise Unavailable("A later release of Perdure has upgraded this database. Upgrade Perdure here too.")
            if found != stamp:
                _upgrade(url, conn, stamp, upgrade_runs)
    except psycopg.ProgrammingError as error:
        if error.sqlstate is None:  # libpq would quote the URL, password included
            raise Unavailable("PERDURE_DATABASE_URL is not like postgresql://user:password@host/name.") from None
        raise Unavailable(f"The database could not be set up: {error}") from None
    except psycopg.OperationalError as error:
        if is_full_disk(error):
            raise Unavailable(FULL_MESSAGE, FULL_CODE) from None
        raise Unavailable(
            f"The database cannot be reached: {str(error).splitlines()[0]}. "
            "Start it, correct PERDURE_DATABASE_URL, or unset that to use a private database."
        ) from None


def _shares_sessions(url: str, conn: psycopg.Connection[Row]) -> bool:
    """A pool that reuses its newest session gives two clients the same one. One that rotates gives a client two."""

    def session_of(client: psycopg.Connection[Row]) -> int:
        (row,) = client.execute("SELECT pg_backend_pid() AS pid", prepare=False)
        return row["pid"]

    first = session_of(conn)
    if first == conn.info.backend_pid:  # a pooler announces a number of its own
        return False
    with psycopg.Connection[Row].connect(url, autocommit=True, row_factory=dict_row, connect_timeout=5) as other:
        for _ in range(3):
            if session_of(conn) != first or session_of(other) == first:
                return True
    return False


def _stamp(conn: psycopg.Connection[Row]) -> str:
    try:
        row = conn.execute("SELECT stamp FROM perdure.schema_stamp").fetchone()
    except psycopg.errors.UndefinedTable:
        return ""
    return row["stamp"] if row else ""


def _upgrade(url: str, conn: psycopg.Connection[Row], stamp: str, upgrade_runs: Callable[[], None]) -> None:
    import sqlalchemy
    from alembic import command, config
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.store.postgres import PostgresStore

    if conn.execute("SELECT to_regnamespace('perdure') AS found").fetchone() == {"found": None}:
        conn.execute("CREATE SCHEMA perdure")
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=sqlalchemy.NullPool
    )
    with engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL search_path = perdure; SET LOCAL statement_timeout = 0")
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(alembic, "head")
    PostgresSaver(conn).setup()
    PostgresStore(conn).setup()
    if conn.execute("SELECT 1 FROM runs WHERE lacks_cells LIMIT 1").fetchone():
        upgrade_runs()
    with conn.transaction():
        conn.execute("DELETE FROM schema_stamp")
        conn.execute("INSERT INTO schema_stamp VALUES (%s)", [stamp])
