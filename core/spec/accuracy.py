"""What the routes for audits, doubt and tryouts take and give."""

from datetime import datetime

from pydantic import BaseModel, Field

from .job import Strict
from .jsons import Row
from .states import RunStatus

LARGEST_AUDIT = 5000


class AuditRequest(Strict):
    step: str | None = Field(default=None, description="By default the last that fills fields for each item.")
    size: int = Field(default=60, ge=1, le=LARGEST_AUDIT, description="Rows to draw. A smaller table is taken whole.")
    fields: list[str] | None = Field(default=None, min_length=1, description="By default all.")


class AuditGold(Strict):
    rows: list[Row] = Field(description="A column names each item; the others are fields.")
    match: str | None = Field(default=None, description="The column that names the items, if that is unclear.")


class Share(BaseModel):
    """How many of the model's own values are right, in a sample and so in the table."""

    right: int
    of: int = Field(description="The sample's cells that have been judged.")
    low: float | None = Field(description="A 95% bound for the whole table. Unjudged cells count as wrong here.")
    high: float | None = Field(description="Likewise. Unjudged cells count as right here.")


class SearchMisses(BaseModel):
    """Rows whose match or duplicate was not among their candidates, so that no model could have chosen it."""

    missed: int
    of: int = Field(description="The sample's rows that have been judged.")
    low: float = Field(description="A 95% bound on their share of the whole table.")
    high: float = Field(description="Likewise. Unjudged rows count as missed here.")


class AuditedField(Share):
    sentence: str
    more_rows: int | None = Field(description="About how many more would narrow the bounds to `within` each way.")
    outdated: str | None = Field(description="Why the figure no longer holds for the table.")
    search: SearchMisses | None = Field(default=None, description="For `match` and `same_as`, once a row is judged.")


class Audit(BaseModel):
    id: int
    step: str
    size: int
    rows: int = Field(description="Of the table, when the sample was drawn.")
    reviewed: int = Field(description="Rows of the sample in which every audited cell has been judged.")
    keys: list[str] = Field(description="The sample, in the order in which to judge it.")
    open: dict[str, list[str]] = Field(description="By key, the fields that nobody has judged yet.")
    fields: dict[str, AuditedField]
    by: str
    revision: int
    created_at: datetime


class ItemDoubt(BaseModel):
    score: float = Field(description="From 0 to 1. It orders the rows, and is no probability.")
    field: str | None = Field(description="The cell to look at first.")
    reason: str


class ReaskRequest(Strict):
    step: str | None = Field(default=None, description="By default the last that fills fields for each item.")
    dry_run: bool = Field(default=False, description="Only say which rows it would ask for, and about what that costs.")


class Reasked(BaseModel):
    """The rows that are like corrected ones, and may have the same mistake."""

    step: str
    keys: list[str]
    tokens: int | None
    cost_usd: float | None


class TryoutRequest(Strict):
    step: str | None = Field(default=None, description="By default the last that fills fields for each item.")
    change: Row = Field(min_length=1, description="Options of the step to replace, such as `action` or `model`.")


class TryoutSide(BaseModel):
    right: int = 0
    wrong: int = 0
    audit: Share | None = Field(default=None, description="On the newest audit's sample. Only that has bounds.")


class TryoutField(BaseModel):
    today: TryoutSide
    tried: TryoutSide
    mended: int = Field(description="Wrong today, and right with the change.")
    broken: int = Field(description="Right today, and wrong with the change.")
    sentence: str


class RowCost(BaseModel):
    tokens: int
    cost_usd: float | None


class Tryout(BaseModel):
    """A change of one step, tried on the rows that people have judged."""

    id: str = Field(description="The thread id of the fork that asks them.")
    step: str
    change: Row
    status: RunStatus
    rows: int
    fields: dict[str, TryoutField]
    row_cost_today: RowCost | None
    row_cost_tried: RowCost | None
    rows_left: int = Field(description="What adopting the change would ask for.")
