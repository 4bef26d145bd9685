"""A table beside another, or beside gold."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ..cells import CellState
from .runs import Usage


class CellChange(BaseModel):
    step: str
    key: str
    field: str
    before: Any
    after: Any
    state_before: CellState | None
    state_after: CellState | None


class Diff(BaseModel):
    """What became of one run's cells in another."""

    compared: int
    changed: int
    changes: list[CellChange] = Field(description="The first `limit`.")
    differences: list[str] = Field(description="Steps, columns and rows that only one of the runs has.")
    usage_before: Usage
    usage_after: Usage


class Tally(BaseModel):
    right: int = 0
    wrong: int = 0
    missed: int = Field(default=0, description="Empty, where the gold has a value.")
    invented: int = Field(default=0, description="A value, where the gold has none.")
    rightly_empty: int = 0


class Mistake(BaseModel):
    key: str
    field: str
    verdict: Literal["wrong", "missed", "invented"]
    state: CellState
    value: Any = Field(description="Of an unproven cell, what the model claimed.")
    gold: Any


class Score(BaseModel):
    """The model's own values against gold, whatever people have put in their place."""

    step: str
    rows: int = Field(description="The gold rows that were scored.")
    unmatched: int = Field(description="Gold rows that name no item, or one that another row names too.")
    without_result: int = Field(description="Gold rows whose item has failed, was skipped or is not done.")
    total: Tally = Tally()
    by_field: dict[str, Tally] = {}
    by_state: dict[str, Tally] = {}
    right_but_unproven: int = Field(default=0, description="Unproven cells in which the model's claim was right.")
    mistakes: list[Mistake] = Field(default=[], description="The first 1,000.")
