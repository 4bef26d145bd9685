"""DataFrames in and out. Neither pandas nor Polars is imported until a caller asks for it."""

import gzip
import os
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import narwhals
from narwhals.dependencies import is_pandas_like_dataframe

from ..core.exports import result_table
from ..core.spec.jsons import Row, encode
from ..core.tables.layout import unique_names
from ..core.tables.sql_types import SqlType
from ..core.tables.values import json_value

if TYPE_CHECKING:
    import pandas
    import polars

_BATCH_ROWS = 10_000


def with_files(job: Row, folder: Path) -> Row:
    """The job with each DataFrame saved in the folder, and named as a job file would name it."""
    inputs = job.get("inputs")
    if not isinstance(inputs, Mapping):
        return job
    return job | {"inputs": {name: _input(given, folder / str(at)) for at, (name, given) in enumerate(inputs.items())}}


def _input(given: Any, folder: Path) -> Any:
    source = dict(given) if isinstance(given, Mapping) else {"items": given}
    for kind in ("items", "rows"):
        if (frame := _as_frame(source.get(kind))) is not None:
            del source[kind]
            return source | ({"rows": _save(frame, folder)} if len(frame) else {"items": []})
    return {part: _plain(value) for part, value in source.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [os.fspath(each) if isinstance(each, os.PathLike) else json_value(_nulled(each)) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _nulled(value: Any) -> Any:
    """With None for pandas' NaT and NA, which `to_dict("records")` leaves in, and which would become text."""
    if isinstance(value, dict):
        return {name: _nulled(part) for name, part in value.items()}
    return None if type(value).__name__ in ("NaTType", "NAType") else value


def _as_frame(value: Any) -> narwhals.DataFrame[Any] | None:
    native: Any = value.to_frame() if hasattr(value, "to_frame") else value
    if is_pandas_like_dataframe(native):
        levels = [level for level in native.index.names if level is not None and level not in native.columns]
        native = native.reset_index(levels) if levels else native
        native = native.set_axis(unique_names(map(str, native.columns)), axis="columns")
    frame = narwhals.from_native(native, pass_through=True)
    frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
    return frame if isinstance(frame, narwhals.DataFrame) else None


def _save(frame: narwhals.DataFrame[Any], folder: Path) -> str:
    folder.mkdir()
    days = {column.name for column in frame.iter_columns() if _holds_days(column)}
    with gzip.GzipFile(path := folder / "frame.jsonl.gz", "wb", 1, mtime=0) as file:
        for start in range(0, len(frame), _BATCH_ROWS):
            columns = [_values(column, days) for column in frame[start : start + _BATCH_ROWS].iter_columns()]
            rows = (dict(zip(frame.columns, row, strict=True)) for row in zip(*columns, strict=True))
            file.write(b"".join(encode(row) + b"\n" for row in rows))
    return str(path)


def _holds_days(column: narwhals.Series[Any]) -> bool:
    """pandas has no type for a date, and keeps one as its midnight."""
    is_naive = isinstance(column.dtype, narwhals.Datetime) and column.dtype.time_zone is None
    return is_naive and all(moment.time() == time() for moment in column.drop_nulls())


def _values(column: narwhals.Series[Any], days: set[str]) -> Iterator[Any]:
    if column.dtype == narwhals.Float32:  # or 0.1 would be 0.10000000149
        column = column.cast(narwhals.String).cast(narwhals.Float64)
    for value, is_missing in zip(column.to_list(), column.is_null().to_list(), strict=True):
        plain = None if is_missing else json_value(value.date() if column.name in days else value)
        # One missing value turns a pandas column of integers into floats, which must not make every row a new one.
        yield int(plain) if isinstance(plain, float) and plain.is_integer() and abs(plain) <= 2**53 else plain


class Table:
    """Rows, each a dict, with `date`s, `datetime`s, and None for what is missing.

    It is no list, since Polars would then guess each column's type from the first hundred rows.
    """

    def __init__(self, columns: list[str], rows: list[Row]) -> None:
        self.columns, self.rows = columns, rows

    @classmethod
    def of(cls, table: result_table.ResultTable) -> "Table":
        header = table.header
        made = cls(header, [dict(zip(header, row, strict=True)) for row in table.rows()])
        for name in header[1:]:
            kind = SqlType()
            for row in made:
                kind.see(None if isinstance(row[name], date) else row[name])
            if kind.kinds in ({"TIMESTAMP"}, {"TIMESTAMPTZ"}):
                for row in made:
                    row[name] = row[name] and datetime.fromisoformat(row[name])
        return made

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __eq__(self, other: object) -> bool:
        return self.rows == (other.rows if isinstance(other, Table) else other)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.columns)}>"

    def to_pandas(self) -> "pandas.DataFrame":
        """With nullable types, so that an integer stays one beside a missing value, and with dates as datetime64."""
        import pandas

        frame = pandas.DataFrame(self.rows, columns=self.columns, dtype=object)
        for name in self.columns:
            if first := next((row[name] for row in self if isinstance(row[name], date)), None):
                frame[name] = pandas.to_datetime(frame[name], utc=getattr(first, "tzinfo", None) is not None)
            elif {type(row[name]) for row in self} - {int, type(None)} == {float}:  # also if all of them are whole
                frame[name] = frame[name].astype("Float64")
            else:
                frame[name] = frame[name].convert_dtypes()
        return frame

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self.rows, schema=self.columns, infer_schema_length=None)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_polars().__arrow_c_stream__(requested_schema)
