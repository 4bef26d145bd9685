"""Typed values, from a database, a Parquet file or a DataFrame, as JSON holds them."""

import math
from datetime import date, time
from decimal import Decimal
from typing import Any

from ..spec.long_decimals import fits_a_float


def json_value(value: Any) -> Any:
    """Nothing is rounded: a decimal that no float can hold becomes text. See `long_decimals`."""
    if value is None or type(value) in (str, int, bool):
        return value
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case Decimal():
            if not value.is_finite():
                return None
            if value.as_tuple().exponent == 0:
                return int(value)
            return float(value) if fits_a_float(value) else f"{value:f}"
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
        case list() | tuple():
            return [json_value(element) for element in value]
        case dict():
            return {str(json_value(key)): json_value(element) for key, element in value.items()}
    return json_value(value.tolist()) if hasattr(value, "tolist") else str(value)  # NumPy's values have `tolist`
