"""In the child: the SQL type for a new column, and the conversion of a value to an existing column's type."""

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import types

from ..spec.connections import Kind

_USUAL = {"BIGINT": "BIGINT", "DOUBLE": "DOUBLE PRECISION", "BOOLEAN": "BOOLEAN", "DATE": "DATE"}
_USUAL |= {"KEY": "TEXT", "VARCHAR": "TEXT", "TIMESTAMP": "TIMESTAMP", "NUMERIC": "NUMERIC"}
_TYPES: dict[Kind, dict[str, str]] = {
    "postgresql": _USUAL | {"TIMESTAMPTZ": "TIMESTAMPTZ", "JSON": "JSONB", "HUGEINT": "NUMERIC"},
    "sqlite": _USUAL | {"TIMESTAMPTZ": "TIMESTAMP", "JSON": "TEXT", "HUGEINT": "TEXT"},
    "mysql": _USUAL | {"TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "DATETIME(6)", "JSON": "JSON"}
    | {"NUMERIC": "DECIMAL(65,30)", "HUGEINT": "DECIMAL(65,20)"}
    # The longest text that it can index, and compared exactly, or the keys `a` and `A` would be one.
    | {"KEY": "VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "VARCHAR": "LONGTEXT CHARACTER SET utf8mb4"},
}  # fmt: skip
_SIZED_NUMERIC = re.compile(r"NUMERIC\((\d+),(\d+)\)")
_MOST_DIGITS, _MOST_DECIMALS = 65, 30  # in MySQL, which takes the fewest
_ENDLESS = ("infinity", "-infinity")


def column_type(database: Kind, kind: str) -> str:
    """`kind` is KEY or what `SqlType` gives. Lists and objects become JSON."""
    if sized := _SIZED_NUMERIC.fullmatch(kind):
        fits = int(sized[1]) <= _MOST_DIGITS and int(sized[2]) <= _MOST_DECIMALS
        return kind if fits else _TYPES[database]["NUMERIC"]
    return _TYPES[database].get(kind, _TYPES[database]["JSON"])


_json = partial(json.dumps, ensure_ascii=False)


def _text(value: object) -> str:
    return value if isinstance(value, str) else _json(value)


def _integer(value: Any) -> int:
    whole = int(value)
    if str(whole) != value and whole != value:
        raise ValueError
    return whole


def _number(value: object) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite():
        raise ValueError
    return number


def _boolean(value: object) -> bool:
    if value not in (True, False):  # SQLite and MySQL give 1 and 0
        raise ValueError
    return bool(value)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def _moment(value: Any, *, place: Callable[[datetime], datetime]) -> datetime:
    """`place` is for a moment that names its zone."""
    moment = datetime.fromisoformat(value)
    return place(moment) if moment.tzinfo else moment


def _or_endless(convert: Callable[[Any], Any], value: object) -> Any:
    return value if value in _ENDLESS else convert(value)


def _scalar(value: object) -> Any:
    return _json(value) if isinstance(value, dict | list) else value


def _uuid(value: object) -> UUID:
    return UUID(str(value))


def _checked(convert: Callable[[Any], Any], value: object) -> Any:
    convert(value)
    if isinstance(value, int) and abs(value) >= 2**63:
        raise OverflowError
    return value


def converter(
    database: Kind, column: types.TypeEngine[Any], in_session_zone: Callable[[datetime], datetime]
) -> Callable[[Any], Any]:
    """It raises ValueError, TypeError or ArithmeticError for a value that the column cannot hold."""
    convert: Callable[[Any], Any]
    match column:
        case types.JSON():
            return _json
        case types.String():
            return _text
        case types.Boolean():
            return _boolean
        case types.Integer():
            return _integer
        case types.Float():
            return lambda value: float(_number(value))
        case types.ARRAY():
            return lambda value: value if isinstance(value, list) else [value]
        case types.Numeric():
            convert = _number
        case types.TIMESTAMP() if database == "mysql":  # it reads a time as one of the session's zone
            convert = partial(_moment, place=in_session_zone)
        case types.DateTime():
            convert = partial(_moment, place=(lambda moment: moment) if column.timezone else _in_utc)
        case types.Date():
            convert = date.fromisoformat
        case types.Uuid():
            convert = _uuid
        case _:
            return _scalar
    if database == "postgresql" and isinstance(column, types.Date | types.DateTime):
        return partial(_or_endless, convert)
    # SQLite has none of these types, so there the value is checked and then stored as it came.
    return partial(_checked, convert) if database == "sqlite" else convert
