"""In the child: the SQL type for a new column, and the conversion of a value to an existing column's type."""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from sqlalchemy import types

from ..spec.connections import Kind

_USUAL = {"BIGINT": "BIGINT", "DOUBLE": "DOUBLE PRECISION", "BOOLEAN": "BOOLEAN", "DATE": "DATE"}
_TEXT = {"KEY": "TEXT", "VARCHAR": "TEXT"}
_TYPES: dict[Kind, dict[str, str]] = {
    "postgresql": _USUAL | _TEXT | {"TIMESTAMP": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMPTZ", "JSON": "JSONB"},
    "sqlite": _USUAL | _TEXT | {"TIMESTAMP": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMP", "JSON": "TEXT"},
    "mysql": _USUAL | {"TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "DATETIME(6)", "JSON": "JSON"}
    # The longest text that it can index, and compared exactly, or the keys `a` and `A` would be one.
    | {"KEY": "VARCHAR(768) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "VARCHAR": "LONGTEXT CHARACTER SET utf8mb4"},
}  # fmt: skip


def column_type(database: Kind, kind: str) -> str:
    """`kind` is KEY or a `SqlType`'s name. Lists and objects become JSON."""
    return _TYPES[database].get(kind, _TYPES[database]["JSON"])


_json = partial(json.dumps, ensure_ascii=False)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _integer(value: Any) -> int:
    if str(whole := int(value)) != value and whole != value:
        raise ValueError
    return whole


def _number(value: Any) -> Decimal:
    if not (number := Decimal(str(value))).is_finite():
        raise ValueError
    return number


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError
    return value


def _moment(value: Any, *, has_zone: bool) -> datetime:
    moment = datetime.fromisoformat(value)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo and not has_zone else moment


def _scalar(value: Any) -> Any:
    return _json(value) if isinstance(value, dict | list) else value


def _uuid(value: Any) -> UUID:
    return UUID(str(value))


def _checked(convert: Callable[[Any], Any], value: Any) -> Any:
    convert(value)
    return value


def converter(database: Kind, column: types.TypeEngine[Any]) -> Callable[[Any], Any]:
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
        case types.DateTime():
            convert = partial(_moment, has_zone=column.timezone)
        case types.Date():
            convert = date.fromisoformat
        case types.Uuid():
            convert = _uuid
        case _:
            return _scalar
    # SQLite has none of these types, so there the value is checked and then stored as it came.
    return partial(_checked, convert) if database == "sqlite" else convert
