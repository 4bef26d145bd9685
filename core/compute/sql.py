"""One SELECT over rows that are already read, run by DuckDB in a child process that reaches no file or network."""

import asyncio
import json
import math
import tempfile
from collections.abc import AsyncIterable, Iterator, Mapping
from contextlib import ExitStack
from datetime import date, time
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any

from ..spec.errors import Failure
from ..spec.jsons import encode
from ..spec.limits import FileLimits
from ..system.isolation import Stopped, run_isolated
from ..tables.layout import unique_names
from ..tables.sql_types import SqlType, quoted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Tables = Mapping[str, AsyncIterable[dict[str, Any]]]
Examples = Mapping[str, dict[str, Any]]

MAX_ROWS = 100_000  # of a result that is held in memory
_BATCH_ROWS = 1000
_COLUMNS_SHOWN = 60


async def spool_query(
    sql: str, tables: Tables, limits: FileLimits, max_rows: int, examples: Examples, result: IO[bytes]
) -> int:
    """Writes JSON-shaped rows, in the same order for the same input, and counts them.

    A `Failure` tells a model how to mend its query. A table's example row gives the type of each column that holds no
    value.
    """
    named = {name: examples.get(name, {}) for name in tables}
    seconds, memory = limits.parse_seconds, limits.parse_memory_bytes
    with ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in tables]
        for rows, spool in zip(tables.values(), spools, strict=True):
            await _spool(rows, spool)
        try:
            return await run_isolated(
                _query,
                sql,
                named,
                max_rows,
                memory,
                seconds=seconds,
                memory_bytes=memory,
                files=[result, *spools],
                lane="computing",
            )
        except Stopped as stopped:
            if stopped.reason == "crash":
                raise Failure("tool", "query_failed", f"The query crashed ({stopped}). Write it another way.") from None
            spent = f"{seconds:g} seconds" if stopped.reason == "time" else f"{memory:,} bytes of memory"
            message = f"The query needs more than {spent}. Check its joins, and filter or aggregate earlier."
            raise Failure("tool", "query_too_costly", message) from None


async def _spool(rows: AsyncIterable[dict[str, Any]], spool: IO[bytes]) -> None:
    def write(batch: list[dict[str, Any]]) -> None:
        spool.write(encode(batch) + b"\n")
        spool.flush()

    batch = []
    async for row in rows:
        batch.append(row)
        if len(batch) == _BATCH_ROWS:
            await asyncio.to_thread(write, batch)
            batch = []
    await asyncio.to_thread(write, batch)


def spooled_rows(spool: IO[bytes]) -> Iterator[dict[str, Any]]:
    """Each line is a JSON array of rows."""
    spool.seek(0)
    return (row for batch in spool for row in json.loads(batch))


def _load(database: "DuckDBPyConnection", name: str, example: dict[str, Any], spool: IO[bytes]) -> str:
    """Makes the table, and describes it."""
    table = SqlType()
    for row in spooled_rows(spool):
        table.see(row)
    if example:
        known = {column for column, part in table.parts.items() if part.kinds}
        table.see({column: value for column, value in ({"key": ""} | example).items() if column not in known})
    if not table.parts:
        database.execute(f"CREATE TABLE {quoted(name)} (key VARCHAR)")
        return f"{quoted(name)} has no rows, and so no known columns"
    # Columns travel under their positions, since SQL refuses names that are empty or differ only in case.
    positions = {key: str(position) for position, key in enumerate(table.parts)}
    types = {positions[key]: part.spelled({"NUMERIC": "DOUBLE"}) for key, part in table.parts.items()}
    names = dict(zip(types, map(quoted, unique_names(table.parts)), strict=True))
    longest = 1 << 20
    with tempfile.TemporaryFile() as lines:
        for row in spooled_rows(spool):
            line = encode({positions[key]: value for key, value in row.items()}) + b"\n"
            longest = max(longest, lines.write(line))
        lines.flush()
        lines.seek(0)
        selected = ", ".join(f'"{position}" AS {column}' for position, column in names.items())
        source = "read_json(?, format = 'newline_delimited', columns = ?, maximum_object_size = ?)"
        parameters = [f"/dev/fd/{lines.fileno()}", types, longest]
        database.execute(f"CREATE TABLE {quoted(name)} AS SELECT {selected} FROM {source}", parameters)
    described = [f"{column} {types[position][:300]}" for position, column in names.items()]
    shown = described if len(described) <= _COLUMNS_SHOWN else [*described[:_COLUMNS_SHOWN], "..."]
    return f"{quoted(name)}({', '.join(shown)})"


def _query(
    sql: str,
    examples: dict[str, dict[str, Any]],
    max_rows: int,
    memory_bytes: int,
    result: IO[bytes],
    *spools: IO[bytes],
) -> int:
    import duckdb

    settings = {
        "threads": 1,  # so that rows without an ORDER BY, and sums of floats, come out the same every time
        "memory_limit": f"{memory_bytes // 2}B",
        "temp_directory": "",
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    tables: list[str] = []
    with duckdb.connect(config=settings) as database:
        try:
            database.execute("SET TimeZone = 'UTC'")
            tables += (
                _load(database, name, examples[name], spool) for name, spool in zip(examples, spools, strict=True)
            )
            for name in (name for name in examples if "." in name):  # a step's list, so that it needs no quotes
                step, field = map(quoted, name.split(".", 1))
                database.execute(f"CREATE SCHEMA IF NOT EXISTS {step}")
                database.execute(f"CREATE VIEW IF NOT EXISTS memory.{step}.{field} AS FROM memory.main.{quoted(name)}")
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
            if [statement.type for statement in database.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                message = "Send exactly one SELECT. It may begin with WITH; a PIVOT must list its values with IN (...)."
                raise Failure("tool", "query_not_select", message)
            count = 0
            for rows in _fetch(database, sql, max_rows + 1):
                count += len(rows)
                result.write(encode(rows) + b"\n")
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            message = f"{str(error)[:1500]}\n\nTables: {'; '.join(tables) or 'none that the query names exists'}"
            raise Failure("tool", "query_failed", message) from None
    if count > max_rows:
        message = f"The result has more than {max_rows:,} rows. Aggregate or filter it, or add a LIMIT."
        raise Failure("tool", "query_too_large", message)
    return count


def _fetch(database: "DuckDBPyConnection", sql: str, count: int) -> Iterator[list[dict[str, Any]]]:
    from duckdb import token_type, tokenize

    # The query becomes a subquery, where a closing semicolon is an error.
    encoded = sql.encode()  # tokens are placed in bytes
    ends = (at for at, kind in tokenize(sql) if kind == token_type.operator and encoded.startswith(b";", at))
    result = database.sql(encoded[: next(ends, None)].decode())
    # Python would need pytz for the first, and would turn a month into 30 days in the second.
    casts = {"TIMESTAMP WITH TIME ZONE": "strftime(#{}, '%Y-%m-%dT%H:%M:%S+00:00')", "INTERVAL": "#{}::VARCHAR"}
    selected = (casts.get(str(kind), "#{}").format(position) for position, kind in enumerate(result.types, 1))
    result.project(", ".join(selected)).limit(count).create_view("the result")  # only a statement gives rows in batches
    columns, statement = unique_names(result.columns), database.execute('FROM "the result"')
    while rows := statement.fetchmany(_BATCH_ROWS):
        yield [dict(zip(columns, map(_json_shaped, row), strict=True)) for row in rows]


def _json_shaped(value: object) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():  # 15 digits, as in a spreadsheet: 0.1 + 0.2 is 0.3
            return float(f"{value:.15g}") if math.isfinite(value) else None
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return [_json_shaped(element) for element in value]
        case dict():
            return {str(_json_shaped(key)): _json_shaped(element) for key, element in value.items()}
    return str(value)
