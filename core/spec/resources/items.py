"""Items, their cells and their documents."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, BeforeValidator, Field, computed_field
from typing_extensions import TypedDict

from ..accuracy import ItemDoubt
from ..cells import CellState
from ..failure_words import failure_in_words
from ..list_cells import Gap, quotes_in
from ..states import ItemStatus
from .common import Page


class CellEvent(BaseModel):
    """A value of the model's or, with `by`, a person's word."""

    field: str
    state: CellState | Literal["reverted"]
    value: Any
    quote: str | None = None
    comment: str | None = None
    by: str | None = None
    at: datetime | None = None
    restored_by: str | None = Field(default=None, description="Who made this earlier word stand again, at that time.")
    revision: int | None


class ItemError(BaseModel):
    kind: str
    code: str
    message: str

    @computed_field(description="For a person. Some messages are advice to the model.")
    @property
    def in_words(self) -> str:
        return failure_in_words(self.code, self.message)


class CellStanding(TypedDict):
    state: CellState
    by: NotRequired[str]
    comment: NotRequired[str]
    claimed: NotRequired[Any]
    ocr: NotRequired[bool]
    taken_from: NotRequired[str]


class Unread(BaseModel):
    part: str
    reason: str


class ItemWait(BaseModel):
    kind: str = Field(description="Such as `person`, `signal`, `time` or `batch`.")
    signal: str | None
    until: datetime | None = Field(description="When it goes on at the latest.")


class Item(BaseModel):
    step: str
    key: str
    status: ItemStatus
    attempts: int
    version: int | None = Field(description="Of the step that made the result.")
    output: Any
    evidence: Annotated[dict[str, Any] | None, BeforeValidator(quotes_in)]
    error: ItemError | None
    cells: dict[str, CellStanding] = {}
    wait: ItemWait | None = None
    unread: Annotated[list[Unread], BeforeValidator(lambda parts: parts or [])] = Field(
        default=[], description="Each page, sheet or attachment that the model was not given."
    )
    gaps: list[Gap] = Field(default=[], description="Where its lists are known to be incomplete.")
    doubt: ItemDoubt | None = Field(default=None, description="With `order=doubt`: why it may be wrong.")
    input: Any = Field(default=None, description="The row, or the name of the file, that it came from.")


class PageBoxes(BaseModel):
    """Where a passage stands on its original page. A box is left, top, right and bottom, as shares of the page."""

    name: str = Field(description="Of the file that has the page, which may be an attachment.")
    enclosed: list[int] = Field(description="Leads the page route to that file.")
    page: int
    pages: int
    passage: list[tuple[float, float, float, float]] = Field(description="One for each line. None if it is not found.")
    values: list[tuple[float, float, float, float]]


class ItemPage(Page[Item]):
    total: int | None = Field(default=None, description="With `count`: the items that pass the filters.")


class ValueCount(BaseModel):
    value: Any
    count: int


class Facet(BaseModel):
    """A column's cells, counted."""

    field: str
    states: dict[str, int]
    values: list[ValueCount] = Field(description="The most frequent. A list counts for each of its entries.")


class Document(BaseModel):
    name: str
    text: str
    page_starts: list[int]
    ocr: list[tuple[int, int]] = Field(default=[], description="The spans that were recognised in pictures.")
