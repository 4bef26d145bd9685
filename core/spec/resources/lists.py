"""A list's entries as the API gives and takes them."""

import re
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ..cells import CellState
from ..job import Strict
from ..list_cells import Gap

_NEW_ID = re.compile(r"[\w+-]{1,100}", re.ASCII)


class EntryRow(BaseModel):
    id: str
    state: CellState
    value: Any = Field(description="Of an unproven entry, what the model claimed. It is not in the list.")
    by: str | None = None
    claimed: Any = Field(default=None, description="The model's value, if a person has changed it.")
    flag: str | None = Field(default=None, description="Why it is unproven.")
    quote: str | None = Field(default=None, description="Its quote, or else its line.")
    start: int | None = None
    end: int | None = None
    page: int | None = None
    file: str | None = Field(default=None, description="Where the row is made from several files.")
    ocr: bool = False


class DroppedEntry(BaseModel):
    id: str
    verdict: Literal["removed", "dismissed"]
    value: Any = Field(description="The entry, or the text of the gap.")
    by: str


class EntryList(BaseModel):
    entries: list[EntryRow]
    gaps: list[Gap]
    dropped: list[DroppedEntry] = Field(description="The entries that people removed, and the gaps they dismissed.")


class EntryEdit(Strict):
    op: Literal["change", "confirm", "remove", "add", "fill", "dismiss", "revert", "restore"]
    id: str | None = Field(
        default=None,
        description="Of the entry, or for `fill` and `dismiss` of the gap. An `add` with a new one is safe to repeat.",
    )
    value: Any = Field(default=None, description="For `change`, an object needs only the fields that change.")
    after: str | None = Field(default=None, description="For `add`: the entry that it follows. By default the last.")
    was: Any = Field(default=None, description="The value that you saw. If it is no longer there, the answer is 409.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.id is None and self.op != "add":
            raise ValueError("every `op` but `add` needs an `id`")
        if self.id is not None and self.op == "add" and not _NEW_ID.fullmatch(self.id):
            raise ValueError("the `id` of an `add` is 1 to 100 letters, digits, `_`, `+` and `-`")
        if (self.value is not None) != (self.op in ("change", "add", "fill")):
            raise ValueError("`change`, `add` and `fill` need a `value`, and no other `op` takes one")
        return self
