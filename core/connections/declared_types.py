"""In the child: the types that a database gives the columns of a query, in the words of `SqlType`."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy
from sqlalchemy.exc import DBAPIError

from ..spec.connections import Kind

_NAMES = {
    "BIGINT": "int2 int4 int8 int integer smallint bigint tinyint mediumint tiny short long int24 longlong year",
    "DOUBLE": "float4 float8 float real double",
    "NUMERIC": "numeric decimal newdecimal",
    "BOOLEAN": "bool boolean",
    "DATE": "date",
    "TIMESTAMP": "timestamp datetime",
    "TIMESTAMPTZ": "timestamptz",
    "JSON": "json jsonb",
    "VARCHAR": "text varchar bpchar char string var_string blob",
}
_BY_NAME = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_WRITTEN = re.compile(r"(\w*)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?")


def _type_of(name: str, precision: int | None = None, scale: int | None = None) -> str | None:
    kind = _BY_NAME.get(name.lower())
    if kind == "NUMERIC" and precision and 0 <= (scale or 0) <= precision:
        return f"NUMERIC({precision},{scale or 0})"
    return kind


def _in_postgres(column: Any) -> str | None:
    from psycopg.postgres import types

    known = types.get(column.type_code)
    if known is None:
        return None
    return "JSON" if column.type_code == known.array_oid else _type_of(known.name, column.precision, column.scale)


def _in_mysql(column: Sequence[Any]) -> str | None:
    from pymysql.constants import FIELD_TYPE

    _, code, _, _, length, scale, _ = column
    names = [name for name, value in vars(FIELD_TYPE).items() if value == code]
    digits = length - (2 if scale else 1)  # without the sign and the point
    return _type_of(names[0], digits, scale) if names else None


def _in_sqlite(conn: sqlalchemy.Connection, sql: str) -> list[str | None]:
    """Its driver tells no types, but a view does."""
    try:
        conn.exec_driver_sql(f"CREATE TEMP VIEW perdure_query AS {sql}")
        written = [_WRITTEN.match(row.type) for row in conn.exec_driver_sql("PRAGMA temp.table_info(perdure_query)")]
    except DBAPIError:
        return []
    return [each and _type_of(each[1], int(each[2] or 0), int(each[3] or 0)) for each in written]


def declared_types(kind: Kind, conn: sqlalchemy.Connection, sql: str, described: Sequence[Any]) -> list[str | None]:
    """`described` is the cursor's description."""
    if kind == "sqlite":
        return _in_sqlite(conn, sql)
    return list(map(_in_postgres if kind == "postgresql" else _in_mysql, described))
