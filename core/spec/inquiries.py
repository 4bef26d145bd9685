"""What `query` and `ask` take and give."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from .cells import CellState
from .job import OutputField, Strict
from .jsons import Row
from .resources.runs import Spending

CaveatKind = Literal["unproven", "inferred", "empty", "unread", "failed", "unfinished"]


class TableSelect(Strict):
    sql: str = Field(min_length=1, max_length=50_000, description="One SELECT, in DuckDB's dialect.")
    revision: int | None = Field(default=None, ge=1, lt=2**31, description="Over the tables as that one left them.")


class SelectedRows(BaseModel):
    rows: list[Row]


class TableQuestion(Strict):
    question: str = Field(max_length=2000, pattern=r"\S")
    model: str | None = Field(default=None, max_length=500, description="By default the job's. It takes an operator.")


class Cite(BaseModel):
    """A cell that an answer rests on."""

    step: str
    key: str
    field: str
    value: Any
    state: CellState
    quote: str | None = None
    page: int | None = None
    file: str | None = Field(default=None, description="Where the row is made from several files.")


class Caveat(BaseModel):
    """Rows that an answer could not rely on."""

    step: str
    field: str | None = Field(description="Null where it concerns whole rows.")
    kind: CaveatKind
    rows: int
    message: str


class ColumnOffer(BaseModel):
    """A column that would answer the question. Nothing is added until a person does so."""

    step: str
    field: OutputField
    rows: int
    estimate: Spending = Field(description="Of filling it, judged by what the step's rows have cost so far.")


class TableAnswer(BaseModel):
    answer: str = Field(description="Each figure in it is taken from `rows` by code.")
    sql: str | None = Field(default=None, description="Null if no column holds what is asked.")
    rows: list[Row] = []
    cites: list[Cite] = []
    more_cites: int = Field(default=0, description="How many more cells it rests on than are listed.")
    caveats: list[Caveat] = []
    offer: ColumnOffer | None = None
    usage: Spending = Field(default_factory=Spending, description="What this answer cost.")
