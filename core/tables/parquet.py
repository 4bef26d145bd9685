"""Parquet files, through DuckDB."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ..spec.errors import Unreadable
from ..spec.jsons import Row, encode
from ..spec.limits import FileLimits
from ..spec.tabular import Rows
from ..system.parser_process import past_limit
from .layout import unique_names
from .sql_types import SqlType, quoted
from .values import json_value

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_GROUP_ROWS, _GROUP_BYTES = 122_880, 4 << 20  # a group of rows is held in memory until it is whole
_EXACT = {"HUGEINT": "VARCHAR", "NUMERIC": "VARCHAR"}  # DuckDB would write them as floats
# Python would need pytz for the first, and would turn a month into 30 days in the second.
_CASTS = {
    "TIMESTAMP WITH TIME ZONE": "replace(#{}::TIMESTAMP::VARCHAR, ' ', 'T') || '+00:00'",
    "INTERVAL": "#{}::VARCHAR",
    "FLOAT": "#{}::VARCHAR::DOUBLE",  # or 0.1 would be 0.10000000149
}


def _connect() -> "DuckDBPyConnection":
    import duckdb

    off = dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False)
    database = duckdb.connect(config={"threads": 1, "temp_directory": "", **off})
    database.execute("SET TimeZone = 'UTC'")
    return database


def parquet_rows(name: str, content: bytes, limits: FileLimits) -> Iterator[Row]:
    import duckdb

    with tempfile.TemporaryFile() as file, _connect() as database:
        file.write(content)
        file.flush()
        del content
        path = f"/dev/fd/{file.fileno()}"
        try:
            table = database.read_parquet(path)
            if len(table.columns) > limits.max_columns:
                raise past_limit(name, limits, "max_columns", "has more than {} columns")
            casts = (_CASTS.get(str(kind), "#{}").format(at) for at, kind in enumerate(table.types, 1))
            names, selected = (
                unique_names(table.columns),
                database.execute(f"SELECT {', '.join(casts)} FROM read_parquet(?)", [path]),
            )
            while rows := selected.fetchmany(1000):
                yield from (dict(zip(names, map(json_value, row), strict=True)) for row in rows)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(path, name)[:300]
            raise Unreadable("corrupt", f"{name} cannot be read as Parquet ({cause}). Export it again.") from None


def write_parquet(columns: Sequence[str], rows: Rows, into: IO[bytes]) -> None:
    """Each column gets the narrowest type that holds its values. Text that only looks like a date stays text."""
    import duckdb

    kinds, dated, longest = [SqlType() for _ in columns], set[int](), 1 << 20
    count = 0
    with tempfile.TemporaryDirectory() as folder, _connect() as database:
        lines, result = Path(folder, "rows"), Path(folder, "result")
        with lines.open("wb") as file:
            for row in rows:
                record, count = {}, count + 1
                for at, value in enumerate(row):
                    if isinstance(value, date):
                        dated.add(at)
                    kinds[at].see(record.setdefault(str(at), value.isoformat() if isinstance(value, date) else value))
                longest = max(longest, file.write(encode(record) + b"\n"))
        types = {
            str(at): "VARCHAR" if kind.kinds == {"DATE"} and at not in dated else kind.spelled(_EXACT)
            for at, kind in enumerate(kinds)
        }
        selected = ", ".join(f'"{at}" AS {quoted(name)}' for at, name in enumerate(unique_names(columns)))
        source = "read_json($1, format = 'newline_delimited', columns = $2, maximum_object_size = $3)"
        try:
            group = min(count * _GROUP_BYTES // (lines.stat().st_size + 1) + 1, _GROUP_ROWS)
            options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {group}"
            copy = f"COPY (SELECT {selected} FROM {source}) TO $4 ({options})"
            database.execute(copy, [str(lines), types, longest, str(result)])
        except duckdb.Error as error:
            raise ValueError(f"The rows cannot be written as Parquet: {str(error).splitlines()[0][:300]}") from None
        with result.open("rb") as written:
            shutil.copyfileobj(written, into)
