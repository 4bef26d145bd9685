"""A person's edit of one item: its form, whether it still fits the item, and what it says of each cell."""

from typing import Annotated, Any, Self

from pydantic import AwareDatetime, Field, model_validator

from ..spec.cells import WHOLE, Review, ReviewState, cell_names
from ..spec.errors import Conflict, Invalid
from ..spec.job import Strict
from ..spec.jsons import Row, clip, show
from ..spec.resources.lists import EntryEdit
from ..store.records import ItemRecord, StepRecord
from . import applicability
from .entry_edits import by_entry
from .entry_verdicts import list_fields, verdicts_on

Verdicts = dict[str, tuple[ReviewState, Any]]
_OF_ENTRIES: tuple[ReviewState, Any] = ("corrected", None)  # until the entries have been gone through


class CellEdit(Strict):
    step: str
    key: str
    output: Any = Field(default=None, description="Corrects the cells that it changes, and confirms the rest.")
    cells: Row = Field(default={}, description="New values, by field.")
    confirm: list[str] = Field(default=[], description="Accepts these cells, or what the model claimed for them.")
    revert: list[str] = Field(default=[], description="Gives these cells back to the model.")
    entries: dict[str, Annotated[list[EntryEdit], Field(min_length=1, max_length=1000)]] = Field(
        default={}, description="For a list: changes to single entries and gaps, in order."
    )
    restore: dict[str, AwareDatetime] = Field(
        default={}, description="By field, the `at` of a word in its history. That stands again, as its author's."
    )
    was: Row = Field(default={}, description="The values that you saw. If one is no longer there, the answer is 409.")
    was_cells: Row = Field(default={}, description="Likewise entries of `cells`, which a confirmation changes too.")

    comment: Annotated[str, Field(max_length=10_000)] | None = None
    quote: Annotated[str, Field(min_length=1, max_length=10_000)] | None = Field(
        default=None, description="The passage that says so. It must be in the item's document."
    )

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        named = [*self.cells, *set(self.confirm), *set(self.revert), *self.entries]
        if [bool(named), "output" in self.model_fields_set, bool(self.restore)].count(True) != 1:
            raise ValueError("give either output, or any of cells, confirm, revert and entries, or restore")
        if len(named) > len(set(named)):
            raise ValueError("a field can be in only one of cells, confirm, revert and entries")
        return self


def check_unchanged(item: ItemRecord, edit: CellEdit) -> None:
    for name, seen in edit.was.items():
        now = item.output if name == WHOLE else item.output.get(name) if isinstance(item.output, dict) else None
        if now != seen:
            by = item.cells.get(name, item.cells.get(WHOLE, {})).get("by")
            who = f"{by} has" if by else "The run has"
            raise Conflict(
                f"{who} changed '{name}' of '{item.key}' to {clip(show([now])[1:-1], 200)} meanwhile.", "changed"
            )
    for name, seen in edit.was_cells.items():
        cell = item.cells.get(name, {})
        if cell != (seen or {}):
            what = f"{cell['by']} has {cell['state']}" if "by" in cell else "The model has a new answer for"
            raise Conflict(f"{what} '{clip(name, 200)}' of '{item.key}' meanwhile.", "changed")


def reviews_in(step: StepRecord, item: ItemRecord, edit: CellEdit, author: str, quote: Row | None) -> dict[str, Review]:
    """For the cells that the edit corrects or confirms. `quote` is the edit's, with its place."""
    result, verdicts = item.result, _verdicts(step, item, edit) | dict.fromkeys(edit.entries, _OF_ENTRIES)
    reviews = {
        name: Review(state, value, author, result.own(name), quote=quote, comment=edit.comment)
        for name, (state, value) in verdicts.items()
    }
    for name, field in list_fields(step.spec).items():
        if name in reviews:
            reviews[name] = by_entry(field, result, reviews[name], edit.entries.get(name))
    return reviews


def _is_one_cell(step: StepRecord, item: ItemRecord) -> bool:
    """Whether its output is reviewed as a whole, under the name `WHOLE`."""
    return not cell_names(step.spec) or WHOLE in (item.reviewed or {})


def _values_given(step: StepRecord, item: ItemRecord, edit: CellEdit) -> Row:
    """By cell. Refuses an edit that names a field or a list which the step does not have."""
    names, is_whole = cell_names(step.spec), _is_one_cell(step, item)
    known = list(names or (item.output if isinstance(item.output, dict) else []))
    if is_whole:
        known.append(WHOLE)
    if unknown := [name for name in (*edit.cells, *edit.confirm, *edit.revert) if name not in known]:
        raise Invalid(f"The step '{step.id}' has no field '{clip(unknown[0], 200)}'. It has: {', '.join(known)}.")
    if others := [name for name in edit.entries if name not in list_fields(step.spec) or is_whole]:
        raise Invalid(f"The step '{step.id}' has no list '{clip(others[0], 200)}', so that has no entries.")
    values: Row = edit.cells
    if "output" in edit.model_fields_set:
        if problem := "it is null" if edit.output is None else applicability.misfit(step.spec, WHOLE, edit.output):
            raise Invalid(f"The output does not have the step's shape: {problem}.")
        by_cell = not is_whole and isinstance(edit.output, dict) and edit.output.keys() == set(names)
        values = dict(edit.output or {}) if by_cell else {WHOLE: edit.output}
    elif is_whole and values and WHOLE not in values:
        values = {WHOLE: (item.output or {}) | values}
    if not item.states and item.status == "failed" and WHOLE not in values and (not names or set(names) - set(values)):
        raise Invalid(f"The item '{item.key}' has failed and has no cells yet, so give them all: {', '.join(known)}.")
    return values


def _verdicts(step: StepRecord, item: ItemRecord, edit: CellEdit) -> Verdicts:
    """What the edit makes of each cell, without the cells that it leaves as they are."""
    result, is_whole, values = item.result, _is_one_cell(step, item), _values_given(step, item, edit)
    confirmed = {WHOLE if is_whole else name: result.cell(WHOLE if is_whole else name) for name in edit.confirm}
    values = {name: cell and cell.claim for name, cell in confirmed.items()} | values
    verdicts: Verdicts = {}
    for name, value in values.items():
        if problem := applicability.misfit(step.spec, name, value):
            raise Invalid(f"The value does not fit its field: {problem}.")
        cell = result.cell(name)
        is_same = cell is not None and cell.value == value
        confirms_the_rest = name in confirmed and bool(verdicts_on(result, name))
        if not (is_same and name in (item.reviewed or {})) or confirms_the_rest or edit.comment or edit.quote:
            stays_corrected = is_same and cell is not None and cell.state == "corrected"
            is_confirmed = (is_same or name in confirmed) and not stays_corrected
            verdicts[name] = ("confirmed" if is_confirmed else "corrected", value)
    return verdicts
