"""Parquet files, through DuckDB."""

import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..spec.errors import Unreadable
from ..spec.jsons import Row
from ..spec.limits import FileLimits
from .layout import unique_names
from .parsing import past_limit
from .values import json_value

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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
