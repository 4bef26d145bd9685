"""An answer in words. The model writes it with gaps, and code fills them from the rows, so no figure is a model's."""

import re
from typing import Any

from ...spec.errors import Failure
from ...spec.jsons import Row, clip, show

LISTED = 30  # of a column's values, where a gap names all of them

_GAP = re.compile(r"\{([^{}]*)\}")
_FIGURE = re.compile(
    r"\d+(?:[.,]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|twice|"
    r"(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty)|(?:dozen|hundred|thousand|million|billion)s?)\b",
    re.IGNORECASE,
)


def _spoken(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spoken, value))
    return "(empty)" if value is None else clip(show(value), 500)


def _listed(values: list[Any]) -> str:
    more = f" and {len(values) - LISTED:,} more" if len(values) > LISTED else ""
    return _spoken(values[:LISTED]) + more


def _filling(gap: str, rows: list[Row]) -> str:
    if gap == "#":
        return str(len(rows))
    number, _, column = gap.partition(".")
    if rows and column in rows[0]:
        if number == "*":
            return _listed([row[column] for row in rows])
        if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(rows):
            return _spoken(rows[int(number) - 1][column])
    columns = ", ".join(rows[0]) if rows else "none"
    raise Failure("parse", "no_such_gap", f"{{{gap}}} names nothing. Rows: {len(rows)}. Columns: {columns}.")


def _refuse_figures(text: str, question: str) -> None:
    """Those that the question itself has may be repeated."""
    asked = {figure.lower() for figure in _FIGURE.findall(question)}
    own = [figure for figure in _FIGURE.findall(text) if figure.lower() not in asked]
    if own:
        raise Failure("parse", "own_figure", f"'{own[0]}' is a figure of your own. Write a gap, or leave it out.")


def filled(wording: str, rows: list[Row], question: str) -> str:
    if not wording.strip():
        raise Failure("parse", "wrong_shape", "The answer is empty.")
    _refuse_figures(_GAP.sub(" ", wording), question)
    return _GAP.sub(lambda gap: _filling(gap[1], rows), wording.strip())


def plain_wording(rows: list[Row]) -> str:
    """For when the model gives none that can be used."""
    if len(rows) == 1:
        return "; ".join(f"{column}: {_spoken(value)}" for column, value in rows[0].items())
    return f"The query gave {len(rows):,} rows." if rows else "No row meets that."
