"""In the child: the rows of one query, and the tables that a database has."""

import contextlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any

import sqlalchemy

from ..spec.jsons import Row
from ..spec.references import tables_named
from ..spec.row_keys import key_column
from ..tables.layout import unique_names
from ..tables.spooling import Spooling
from ..tables.values import json_value
from .databases import Address
from .declared_types import declared_types
from .faults import refused
from .sessions import session

_BATCH_ROWS = 500
_LEADING = re.compile(r"(?:\s|\(|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_QUERY = re.compile(r"(?:select|with|values|table)\b", re.IGNORECASE)
# A read-only session does not stop these: MySQL runs what stands in such a comment, and a SELECT can write a file.
_MYSQL_ESCAPES = re.compile(r"/\*M?!|(?<![a-z_])(?:outfile|dumpfile)\b", re.IGNORECASE)


def spool_query(address: Address, sql: str, most: int, spooling: Spooling, lines: IO[bytes]) -> Row:
    """One statement sees one state of the database, however long it takes. Returns the profile."""
    if not _QUERY.match(sql, _LEADING.match(sql).end()):  # pyright: ignore[reportOptionalMemberAccess]
        raise refused("`sql` can only read: give one SELECT, which may begin with WITH.")
    escape = _MYSQL_ESCAPES.search(sql)
    if escape and address.kind == "mysql":
        raise refused(f"`sql` can only read, so it may not hold `{escape[0]}`.")
    with session(address) as conn:
        json_columns = _mariadb_json_columns(conn, sql) if address.kind == "mysql" else set()
        # On PostgreSQL this declares a cursor, which takes one query and nothing that changes data.
        result = conn.exec_driver_sql(sql, execution_options={"stream_results": True, "no_parameters": True})
        if not result.returns_rows:
            raise refused("`sql` must give rows.")
        names = unique_names(result.keys())
        described = list(result.cursor.description or ()) if result.cursor else []
        readers = {name: _parsed if name in json_columns else _value for name in names}.items()
        first_rows: list[Row] = []

        def batches() -> Iterator[list[Row]]:
            count = 0
            for rows in result.partitions(_BATCH_ROWS):
                count += len(rows)
                if count > most:
                    raise refused(f"The query gives more than {most:,} rows. Narrow it, or raise `limits.max_rows`.")
                batch = [{name: read(value) for (name, read), value in zip(readers, row, strict=True)} for row in rows]
                if not first_rows:
                    first_rows.extend(batch)
                yield batch

        profile = spooling.write(batches(), lines) | {"columns": names}
        types = dict(zip(names, declared_types(address.kind, conn, sql, described), strict=False))
    types |= dict.fromkeys(json_columns.intersection(names), "JSON")
    return profile | {"types": types, "key_column": spooling.key or key_column(first_rows)}


def _value(value: object) -> Any:
    """A moment is given in UTC, so that a row stays the same whatever the session's zone."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    return list(map(_value, value)) if isinstance(value, list) else json_value(value)


def _parsed(value: object) -> Any:
    with contextlib.suppress(ValueError):
        if isinstance(value, str):
            return json_value(json.loads(value))
    return _value(value)


def _mariadb_json_columns(conn: sqlalchemy.Connection, sql: str) -> set[str]:
    """Of the tables that the query names. There, JSON is text with a check, and the driver gets only the text."""
    if not getattr(conn.dialect, "is_mariadb", False):
        return set()
    checks = conn.exec_driver_sql(
        """SELECT table_name, constraint_name FROM information_schema.check_constraints
        WHERE constraint_schema = database() AND check_clause = concat('json_valid(`', constraint_name, '`)')"""
    )
    return {column for table, column in checks if tables_named(sql, [table])}


def list_tables(address: Address, most: int) -> Row:
    """How many tables and views the default schema has, and the columns of the first."""
    with session(address) as conn:
        inspector = sqlalchemy.inspect(conn)
        names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
        columns = {name: [column["name"] for column in inspector.get_columns(name)] for name in names[:most]}
    return {"count": len(names), "first": [f"{name}({', '.join(found)})" for name, found in columns.items()]}
