"""In the child: the rows of one query, and the tables that a database has."""

import re
from collections.abc import Iterator
from typing import IO

import sqlalchemy

from ..spec.jsons import Row
from ..tables.entries import Spooling
from ..tables.layout import unique_names
from ..tables.values import json_value
from .databases import Address
from .faults import refused
from .sessions import session

_BATCH_ROWS = 500
_LEADING = re.compile(r"(?:\s|\(|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_QUERY = re.compile(r"(?:select|with|values|table)\b", re.IGNORECASE)
# A read-only session does not stop these: MySQL runs what stands in such a comment, and a SELECT can write a file.
_MYSQL_ESCAPES = re.compile(r"/\*M?!|(?<![a-z_])(?:outfile|dumpfile)\b", re.IGNORECASE)


def spool_query(address: Address, sql: str, most: int, spooling: Spooling, *spools: IO[bytes]) -> Row:
    """One statement sees one state of the database, however long it takes. Returns the profile."""
    if not _QUERY.match(sql, _LEADING.match(sql).end()):  # pyright: ignore[reportOptionalMemberAccess]
        raise refused("`sql` can only read: give one SELECT, which may begin with WITH.")
    if address.kind == "mysql" and (escape := _MYSQL_ESCAPES.search(sql)):
        raise refused(f"`sql` can only read, so it may not hold `{escape[0]}`.")
    with session(address) as conn:
        # On PostgreSQL this declares a cursor, which takes one query and nothing that changes data.
        result = conn.exec_driver_sql(sql, execution_options={"stream_results": True, "no_parameters": True})
        if not result.returns_rows:
            raise refused("`sql` must give rows.")
        names = unique_names(result.keys())

        def batches() -> Iterator[list[Row]]:
            count = 0
            for rows in result.partitions(_BATCH_ROWS):
                if (count := count + len(rows)) > most:
                    raise refused(f"The query gives more than {most:,} rows. Narrow it, or raise `limits.max_rows`.")
                yield [dict(zip(names, map(json_value, row), strict=True)) for row in rows]

        return spooling.write(batches(), *spools) | {"columns": names}


def list_tables(address: Address, most: int) -> Row:
    """How many tables and views the default schema has, and the columns of the first."""
    with session(address) as conn:
        inspector = sqlalchemy.inspect(conn)
        names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
        columns = {name: [column["name"] for column in inspector.get_columns(name)] for name in names[:most]}
    return {"count": len(names), "first": [f"{name}({', '.join(found)})" for name, found in columns.items()]}
