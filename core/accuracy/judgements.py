"""What people's words on a cell say about the model's own value in it."""

from dataclasses import dataclass
from typing import Any

from ..cells.verdicts import verdict_on
from ..spec.cells import WHOLE, Cell, Result
from ..spec.job import OutputField
from ..store.records import ItemRecord


@dataclass(frozen=True, slots=True)
class Truth:
    value: Any


def truth_in(result: Result, name: str) -> Truth | None:
    """None until a person has judged all of the cell."""
    reviews = result.reviewed or {}
    review = reviews.get(WHOLE) or reviews.get(name)
    if review is None or not isinstance(result.output, dict):
        return None
    entries = review.get("entries")
    if entries and all(verdict["id"] != WHOLE for verdict in entries):
        return None
    return Truth(result.output.get(name))


def is_corrected(result: Result, name: str) -> bool:
    """Also where just one entry of a list is."""
    review = (result.reviewed or {}).get(name)
    if review and review.get("entries"):
        return any(verdict["verdict"] in ("corrected", "removed") for verdict in review["entries"])
    return (result.states or {}).get(name) == "corrected"


def agrees(cell: Cell, truth: Truth, field: OutputField) -> bool:
    """Letter case, punctuation and the spelling of numbers and dates do not count."""
    return cell.value == truth.value or verdict_on(cell.value, truth.value, field) in ("right", "rightly_empty")


def is_right(item: ItemRecord, field: OutputField, gold: Truth | None = None) -> bool | None:
    """None if that is not known. A cell that the model failed to fill is wrong, with or without a person's word."""
    result, name = item.result, field.name
    truth, own = truth_in(result, name), result.own(name)
    if own is None or own.is_outdated:
        was_never_given = result.own(name, outdated_too=True) is None and (truth or item.status == "failed")
        return False if was_never_given else None
    if is_corrected(result, name):  # whatever a person had to change was not right, however slight
        return own.value == result.output[name]
    known = truth or gold
    return None if known is None else agrees(own, known, field)
