"""In the child: opening a user's database, and classifying its driver's errors."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..spec.errors import Failure
from .databases import Address
from .faults import away, refused

_CONNECT_SECONDS = 10
_LOCK_SECONDS = 30
_POSTGRES_AWAY = ("08", "40", "53300", "55P03", "57P")  # lost, deadlock, too many clients, lock timeout, shutdown
_POSTGRES_NOT_YET = re.compile("the database system is|too many|slots are reserved|terminating connection")
_MYSQL_AWAY = (0, 1040, 1053, 1203, 1205, 1213, 1927, 2002, 2003, 2006, 2013)  # likewise


def _postgres(place: str, *, writing: bool) -> sqlalchemy.Engine:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    try:
        given: dict[str, Any] = conninfo_to_dict(f"postgresql://{place}")
    except psycopg.ProgrammingError:  # it would quote a part of the password
        raise refused(
            "Its url is not like postgresql://user:password@host/name. Percent-encode the password."
        ) from None
    usual = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 30, "application_name": "perdure connection"}

    def connect() -> Any:
        options: dict[str, Any] = usual | given | {"client_encoding": "utf8"}
        conn = psycopg.connect(**options, prepare_threshold=None)
        conn.read_only = not writing
        return conn

    return sqlalchemy.create_engine("postgresql+psycopg://", creator=connect, poolclass=sqlalchemy.NullPool)


def _mysql(place: str) -> sqlalchemy.Engine:
    try:
        url = sqlalchemy.make_url(f"mysql+pymysql://{place}")
    except (ArgumentError, ValueError):
        raise refused("Its url is not like mysql://user:password@host/name. Percent-encode the password.") from None
    options = {"connect_timeout": _CONNECT_SECONDS, "charset": "utf8mb4"}
    return sqlalchemy.create_engine(url, connect_args=options, poolclass=sqlalchemy.NullPool)


def _sqlite(path: str, *, writing: bool) -> sqlalchemy.Engine:
    if not writing and not os.path.isfile(path):
        raise refused(f"Its file, {Path(path).name}, does not exist.")

    def connect() -> sqlite3.Connection:
        uri = f"{Path(path).as_uri()}?mode={'rwc' if writing else 'ro'}"
        conn = sqlite3.connect(uri, uri=True, timeout=_LOCK_SECONDS, isolation_level=None)
        conn.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        return conn

    return sqlalchemy.create_engine("sqlite://", creator=connect, poolclass=sqlalchemy.NullPool)


@contextmanager
def session(address: Address, *, writing: bool = False) -> Iterator[sqlalchemy.Connection]:
    """One transaction, which the caller commits. Unless `writing`, the database itself refuses any change."""
    if address.kind == "postgresql":
        engine = _postgres(address.place, writing=writing)
        opening = ["SET LOCAL timezone = 'UTC'", f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'"]
    elif address.kind == "mysql":
        engine = _mysql(address.place)
        strict = "SET sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')"  # or it would cut a long value silently
        opening = [strict if writing else "SET SESSION TRANSACTION READ ONLY", "SET time_zone = '+00:00'", "BEGIN"]
    else:
        engine = _sqlite(address.place, writing=writing)
        opening = ["BEGIN IMMEDIATE" if writing else "BEGIN"]
    try:
        with engine.connect() as conn:
            for statement in opening:
                conn.exec_driver_sql(statement)
            yield conn
    except DBAPIError as error:
        raise _away_or_refused(address, error.orig or error) from None


def _away_or_refused(address: Address, error: BaseException) -> Failure:
    cause, kind = str(error), type(error).__name__
    if address.kind == "sqlite":
        is_away = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    elif address.kind == "mysql":
        is_away, cause = error.args[0] in _MYSQL_AWAY, str(error.args[-1]) or kind
    elif state := getattr(error, "sqlstate", None):
        is_away, cause = state.startswith(_POSTGRES_AWAY), cause.partition("\nLINE ")[0]
    else:  # while connecting, libpq gives words and no code
        said_no = re.search("FATAL:|no password supplied|SSL was required|certificate", cause)
        is_lost = kind in ("OperationalError", "ConnectionTimeout", "InterfaceError")
        is_away = is_lost and (not said_no or _POSTGRES_NOT_YET.search(cause) is not None)
    return away(cause) if is_away else refused(cause)
