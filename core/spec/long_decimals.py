"""Decimals with more digits than a float holds. They are stored as text, so that none is lost, and count as numbers."""

import re
from decimal import Decimal
from typing import Any

_DECIMAL = re.compile(r"-?(?:0|[1-9]\d*)\.\d+", re.ASCII)
_FLOAT_DIGITS = 15


def fits_a_float(number: Decimal) -> bool:
    return Decimal(repr(float(number))) == number


def is_long_decimal(value: object) -> bool:
    if not isinstance(value, str) or len(value) <= _FLOAT_DIGITS or not _DECIMAL.fullmatch(value):
        return False
    return not fits_a_float(Decimal(value))


def with_numbers(value: Any) -> Any:
    """For comparing and computing: each is the nearest float."""
    if isinstance(value, dict):
        return {name: with_numbers(part) for name, part in value.items()}
    if isinstance(value, list):
        return [with_numbers(part) for part in value]
    return float(value) if is_long_decimal(value) else value
