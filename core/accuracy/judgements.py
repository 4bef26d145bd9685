"""What people's words on a cell say about the model's own value in it."""

from dataclasses import dataclass
from typing import Any

from ..cells.verdicts import NOT_SCORED, verdict_on
from ..spec.cells import WHOLE, Cell, Result
from ..spec.job import OutputField
from ..spec.jsons import Row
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


@dataclass(frozen=True)
class AuditedRow:
    """An item with the gold that an audit was given for it. Audits and tryouts both count by its rule."""

    item: ItemRecord
    gold: Row

    def truth(self, name: str) -> Truth | None:
        """A person's word outranks the gold."""
        gold = self.gold.get(name, NOT_SCORED)
        return truth_in(self.item.result, name) or (None if gold == NOT_SCORED else Truth(gold))

    def accepts(self, cell: Cell, field: OutputField) -> bool | None:
        """Whether that would be a right answer. None if nobody has said.

        Whatever a person had to change was not right, however slight. Elsewhere letter case, punctuation and the
        spelling of numbers and dates do not count.
        """
        if is_corrected(self.item.result, field.name):
            return cell.value == self.item.output[field.name]
        truth = self.truth(field.name)
        if truth is None:
            return None
        return cell.value == truth.value or verdict_on(cell.value, truth.value, field) in ("right", "rightly_empty")

    def is_right(self, field: OutputField) -> bool | None:
        """Of the model's own value. A cell that it failed to fill is wrong, with or without a person's word."""
        result, name = self.item.result, field.name
        own = result.own(name)
        if own and not own.is_outdated:
            return self.accepts(own, field)
        was_never_given = result.own(name, outdated_too=True) is None
        return False if was_never_given and (truth_in(result, name) or self.item.status == "failed") else None
