"""In the child: opening a user's database, and classifying its driver's errors."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from ..spec.errors import Failure
from .databases import Address
from .dialects import LOCK_SECONDS, mysql_engine, postgres_engine, sqlite_engine
from .faults import away, refused

_POSTGRES_AWAY = ("08", "40", "53300", "55P03", "57P")  # lost, deadlock, too many clients, lock timeout, shutdown
_POSTGRES_SAID_NO = re.compile("FATAL:|no password supplied|SSL was required|certificate|invalid .* value|service ")
_POSTGRES_NOT_YET = re.compile("the database system is|too many|slots are reserved|terminating connection")
_MYSQL_AWAY = (0, 1040, 1053, 1203, 1205, 1213, 1927, 2002, 2003, 2006, 2013)  # likewise
_TLS_REFUSED = re.compile(r"\[SSL: (?!UNEXPECTED_EOF)")  # which has the code of a server that is down


def _opening(address: Address, *, writing: bool) -> tuple[sqlalchemy.Engine, list[str]]:
    """The time zone stays the server's, so that `now()` and a date mean what they do in the user's own client."""
    if address.kind == "postgresql":
        settings = ["DateStyle = 'ISO'", "IntervalStyle = 'iso_8601'", f"lock_timeout = '{LOCK_SECONDS}s'"]
        return postgres_engine(address, writing=writing), [f"SET LOCAL {setting}" for setting in settings]
    if address.kind == "mysql":
        strict = "SET sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES')"  # or it would cut a long value silently
        return mysql_engine(address), [strict if writing else "SET SESSION TRANSACTION READ ONLY", "BEGIN"]
    return sqlite_engine(address, writing=writing), ["BEGIN IMMEDIATE" if writing else "BEGIN"]


@contextmanager
def _own_environment() -> Iterator[None]:
    """The child serves another connection next."""
    before = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def session(address: Address, *, writing: bool = False) -> Iterator[sqlalchemy.Connection]:
    """One transaction, which the caller commits. Unless `writing`, the database itself refuses any change."""
    try:
        with _own_environment():
            engine, statements = _opening(address, writing=writing)
            try:
                conn = engine.connect()
            except TypeError as error:
                raise refused(f"Its url has an option that the driver does not know: {error}") from None
        with conn:
            for statement in statements:
                conn.exec_driver_sql(statement)
            yield conn
    except DBAPIError as error:
        raise _away_or_refused(address, error.orig or error) from None


def _away_or_refused(address: Address, error: BaseException) -> Failure:
    cause, kind = str(error), type(error).__name__
    if address.kind == "sqlite":
        is_away = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    elif address.kind == "mysql":
        cause = str(error.args[-1]) or kind
        is_away = error.args[0] in _MYSQL_AWAY and not _TLS_REFUSED.search(cause)
    elif state := getattr(error, "sqlstate", None):
        is_away, cause = state.startswith(_POSTGRES_AWAY), cause.partition("\nLINE ")[0]
    else:  # while connecting, libpq gives words and no code
        said_no = _POSTGRES_SAID_NO.search(cause)
        is_lost = kind in ("OperationalError", "ConnectionTimeout", "InterfaceError")
        is_away = is_lost and (not said_no or _POSTGRES_NOT_YET.search(cause) is not None)
    return away(cause) if is_away else refused(cause)
