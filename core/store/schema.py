"""Brings a database up to this release. Any number of processes may do so at once."""

import time
from importlib.metadata import version
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from ... import migrations
from ..spec.errors import Unavailable
from ..spec.jsons import Row

_LOCK = 0x7065726475  # "perdu"
_FOLDER = Path(migrations.__file__).parent


def migrate(url: str) -> None:
    head = max(path.name.split("_")[0] for path in (_FOLDER / "versions").glob("*.py"))
    stamp = f"{head} {version('langgraph-checkpoint-postgres')}"
    try:
        with psycopg.Connection[Row].connect(url, autocommit=True, row_factory=dict_row, connect_timeout=5) as conn:
            conn.execute("SET search_path = perdure")
            if _stamp(conn) == stamp:
                return
            # Polled, since a session that waits for the lock would deadlock LangGraph's CREATE INDEX CONCURRENTLY.
            while conn.execute("SELECT pg_try_advisory_lock(%s) AS held", [_LOCK]).fetchone() != {"held": True}:
                time.sleep(0.1)
            found = _stamp(conn)
            if found[: len(head)] > head:
                raise Unavailable("A later release of Perdure has upgraded this database. Upgrade Perdure here too.")
            if found != stamp:
                _upgrade(url, conn, stamp)
    except psycopg.ProgrammingError as error:
        if error.sqlstate is None:  # libpq would quote the URL, password included
            raise Unavailable("PERDURE_DATABASE_URL is not like postgresql://user:password@host/name.") from None
        raise Unavailable(f"The database could not be set up: {error}") from None
    except psycopg.OperationalError as error:
        raise Unavailable(
            f"The database cannot be reached: {str(error).splitlines()[0]}. "
            "Start it, correct PERDURE_DATABASE_URL, or unset that to use a private database."
        ) from None


def _stamp(conn: psycopg.Connection[Row]) -> str:
    try:
        row = conn.execute("SELECT stamp FROM perdure.schema_stamp").fetchone()
    except psycopg.errors.UndefinedTable:
        return ""
    return row["stamp"] if row else ""


def _upgrade(url: str, conn: psycopg.Connection[Row], stamp: str) -> None:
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
        connection.exec_driver_sql("SET LOCAL search_path = perdure")
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(alembic, "head")
    PostgresSaver(conn).setup()
    PostgresStore(conn).setup()
    with conn.transaction():
        conn.execute("DELETE FROM schema_stamp")
        conn.execute("INSERT INTO schema_stamp VALUES (%s)", [stamp])
