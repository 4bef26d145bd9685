"""How much each row of a table is to be doubted, and why. No model is asked: one's own confidence is worth little.

Each sign has a weight from 0 to 1. A row's signs add up as independent chances would, and the heaviest is its reason.
"""

import contextlib
import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from ..likeness.neighbours import Neighbour, Neighbours
from ..spec.cells import CellState
from ..spec.job import OutputField
from ..spec.jsons import clip, show

OUTLIER = 4  # robust standard deviations from the median
FEWEST_FOR_OUTLIERS = 10
ROWS_FOR_EACH_LABEL = 5  # free text counts as labels if its values repeat that often
LIKE_ENOUGH = 0.25  # for a correction in one row to say something about another


class Sign(NamedTuple):
    weight: float
    field: str | None
    reason: str


class WeighedCell(NamedTuple):
    state: CellState
    value: Any  # hashable: a list is held as a hash
    is_judged: bool
    rejected: Any = None  # in a corrected cell, what the model had said


@dataclass(frozen=True, slots=True)
class WeighedRow:
    position: int
    key: str
    cells: dict[str, WeighedCell]
    signs: Sequence[Sign]  # those that the row shows by itself

    @property
    def is_corrected(self) -> bool:
        return any(cell.state == "corrected" for cell in self.cells.values())


class Doubt(NamedTuple):
    position: int
    score: float
    strongest: Sign | None


def is_label(field: OutputField, rows: Sequence[WeighedRow]) -> bool:
    if field.type not in ("string", "boolean", "integer"):
        return False
    values = [row.cells[field.name].value for row in rows if field.name in row.cells]
    is_text_that_repeats = field.type == "string" and len(set(values)) * ROWS_FOR_EACH_LABEL <= len(values)
    return bool(field.choices) or field.type == "boolean" or is_text_that_repeats


def ranked(rows: Sequence[WeighedRow], fields: Sequence[OutputField], like: Neighbours | None) -> list[Doubt]:
    """The most doubtful first. Among equals, those that people have not judged, in the table's order."""
    labels = {field.name for field in fields if is_label(field, rows)}
    ranges = {field.name: _usual_range(field, rows) for field in fields if field.name not in labels}
    doubts, is_done = [], {}
    for at, row in enumerate(rows):
        signs = list(row.signs)
        unjudged = {name: cell for name, cell in row.cells.items() if not cell.is_judged}
        neighbours = like[at] if like and unjudged else []
        for name, cell in unjudged.items():
            others = [(each, rows[each.index]) for each in neighbours if name in rows[each.index].cells]
            disagreement = _disagreement(name, cell, others) if name in labels else None
            outlier = _outlier(name, cell, ranges.get(name))
            signs += filter(None, [disagreement, outlier, _like_a_mistake(name, cell, others)])
        score = 1 - math.prod(1 - sign.weight for sign in signs)
        doubts.append(Doubt(row.position, round(score, 4), max(signs, key=lambda sign: sign.weight, default=None)))
        is_done[row.position] = not unjudged
    return sorted(doubts, key=lambda doubt: (-doubt.score, is_done[doubt.position]))


def _shown(value: object) -> str:
    return "nothing" if value is None else f"“{clip(show(value), 60)}”"


def _disagreement(name: str, cell: WeighedCell, others: list[tuple[Neighbour, WeighedRow]]) -> Sign | None:
    """The nearer a row, the more its label counts."""
    votes: dict[Hashable, float] = defaultdict(float)
    for neighbour, row in others:
        votes[row.cells[name].value] += neighbour.likeness**2
    total, agreeing = sum(votes.values()), votes.pop(cell.value, 0)
    if not any(votes.values()):
        return None
    rival = max(votes, key=votes.__getitem__)
    # One rival that outvotes it is worse than as many votes spread over several.
    share = (2 * (total - agreeing) + votes[rival]) / (3 * total)
    differing = sum(row.cells[name].value != cell.value for _, row in others)
    reason = f"{differing} of {len(others)} like rows have another value, mostly {_shown(rival)}"
    return Sign(share * (0.2 if cell.state == "proven" else 0.85), name, reason)


def casts_doubt(other: WeighedCell, cell: WeighedCell, likeness: float) -> bool:
    """Whether a person has corrected a row that is like this cell's, and to another value than it has."""
    return other.state == "corrected" and other.value != cell.value and likeness >= LIKE_ENOUGH


def _like_a_mistake(name: str, cell: WeighedCell, others: list[tuple[Neighbour, WeighedRow]]) -> Sign | None:
    signs = []
    for neighbour, row in others:
        other = row.cells[name]
        if casts_doubt(other, cell, neighbour.likeness):
            weight = 0.5 + 0.45 * neighbour.likeness if other.rejected == cell.value else 0.4 * neighbour.likeness
            signs.append(Sign(weight, name, f"like row {clip(row.key, 60)}, which a person corrected"))
    return max(signs, default=None)


def _magnitude(value: object) -> float | None:
    """Amounts are compared by their order of magnitude, and dates by their year."""
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(value, int | float):
            return math.asinh(value)
        if isinstance(value, str):
            return date.fromisoformat(value).toordinal() / 365
    return None


def _usual_range(field: OutputField, rows: Sequence[WeighedRow]) -> tuple[float, float] | None:
    if field.type not in ("number", "integer", "date"):
        return None
    magnitudes = (_magnitude(row.cells[field.name].value) for row in rows if field.name in row.cells)
    known = [each for each in magnitudes if each is not None]
    if len(known) < FEWEST_FOR_OUTLIERS:
        return None
    middle = statistics.median(known)
    deviation = 1.48 * statistics.median(abs(each - middle) for each in known)
    reach = OUTLIER * max(deviation, 0.4)
    return middle - reach, middle + reach


def _outlier(name: str, cell: WeighedCell, usual: tuple[float, float] | None) -> Sign | None:
    magnitude = _magnitude(cell.value) if usual else None
    if usual is None or magnitude is None or usual[0] <= magnitude <= usual[1]:
        return None
    words = ("earlier", "later") if isinstance(cell.value, str) else ("smaller", "larger")
    return Sign(0.5, name, f"far {words[magnitude > usual[1]]} than in most rows")
