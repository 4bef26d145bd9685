"""What the API answers with. Fields may be added in later releases, and none is taken away."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, computed_field
from typing_extensions import TypedDict

from .accuracy import ItemDoubt
from .cells import CellState
from .failure_words import failure_in_words
from .list_cells import Gap, quotes_in
from .secret_headers import hide_secrets
from .states import ActionStatus, ApprovalKind, ApprovalStatus, ItemStatus, RevisionCause, RunStatus

T = TypeVar("T")
Shown = Annotated[T, AfterValidator(hide_secrets)]  # for whatever may hold a tool's arguments


class Page(BaseModel, Generic[T]):
    data: list[T]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Problem(BaseModel):
    title: str
    status: int
    code: str
    detail: str


class Upload(BaseModel):
    id: str
    name: str
    size: int


class Reason(BaseModel):
    code: str
    message: str


class Notice(BaseModel):
    code: str
    message: str


class StepProgress(BaseModel):
    id: str
    status: str
    action: str
    strategy: str
    depends_on: list[str]
    parent: str | None
    version: int
    total: int
    pending: int = 0
    running: int = 0
    waiting: int = 0
    succeeded: int = 0
    failed: int = 0
    skipped: int = 0
    rejected: int = 0
    unread: int = Field(default=0, description="Its items that were not given all of a file.")
    unreadable: int = Field(default=0, description="Its items that failed since their file could not be read at all.")
    input: str | None = Field(default=None, description="The one that its items came from.")
    gaps: int = Field(default=0, description="Its items with a list that is known to be incomplete.")
    cells: dict[str, int] = Field(default={}, description="The number of its cells in each state.")


class Spending(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


class Usage(Spending):
    by_model: dict[str, Spending] = {}
    seconds: float = Field(default=0, description="Working time.")
    unconfirmed_calls: int = Field(
        default=0, description="In flight, or lost in a crash; they count toward the budget."
    )
    unconfirmed_tokens: int = 0
    unconfirmed_cost_usd: float = 0
    lost_calls: int = Field(default=0, description="The part of the unconfirmed calls whose reply will never come.")
    lost_tokens: int = 0
    lost_cost_usd: float = 0


class Batch(BaseModel):
    """Requests that go to the provider's batch API together."""

    id: str | None = Field(description="The provider's, once it has the batch.")
    model: str
    status: str = Field(description="`gathering`, `sending`, and then the provider's.")
    requests: int
    finished: int
    since: datetime
    problem: str | None


class Artifact(BaseModel):
    name: str
    size: int
    version: int
    revision: int | None = Field(default=None, description="The one that wrote this version.")
    current: bool = Field(default=True, description="False while the item that wrote it has to run again, or failed.")


class SetAside(BaseModel):
    """A correction that an edit has made inapplicable. It applies again if the edit is undone."""

    step: str
    key: str
    field: str
    value: Any
    by: str
    reason: str


class Changes(BaseModel):
    """An input's items, beside those that it had before, or has in the run that was forked."""

    new: int
    changed: int
    gone: int


class Run(BaseModel):
    """A thread: one job, as it stands now."""

    thread_id: str
    revision: int = 1
    status: RunStatus
    reason: Reason | None
    pausing: bool = Field(default=False, description="A pause was asked for, and waits for the calls under way.")
    notices: list[Notice] = Field(default=[], description="What a person should know, although nothing failed.")
    set_aside: list[SetAside] = Field(default=[], description="The first 1,000.")
    goal: str
    deliverable: str | None
    success_criteria: list[str]
    constraints: list[str]
    inputs: dict[str, int] = Field(description="The number of items in each.")
    input_kinds: dict[str, Literal["files", "rows", "connection"]] = {}
    changes: dict[str, Changes] = Field(default={}, description="By input: what this revision or fork changed.")
    plan: Shown[dict[str, Any] | None]
    steps: list[StepProgress]
    usage: Usage = Field(description="Since the last night, or the last edit of the ended thread.")
    total_usage: Usage = Field(default_factory=Usage, description="Of all its revisions.")
    batches: list[Batch] = Field(default=[], description="Those that are not back yet.")
    budget: dict[str, int | float | None] = Field(description="The limits in force, defaults included.")
    seconds_left: float | None = Field(description="An estimate, from the items done so far.")
    result: Any
    artifacts: list[Artifact]
    forked_from: str | None
    forks: list[str] = Field(default=[], description="The first 100.")
    superseded_by: str | None = Field(default=None, description="The thread that an older release went on in.")
    on_trial: bool = Field(default=False, description="An edit is being tried on a few rows.")
    edited_at: datetime | None = Field(default=None, description="When this revision began.")
    changed_at: datetime | None = Field(default=None, description="The time of its newest event.")
    schedule: str | None = Field(default=None, description="The one that refreshes it.")
    pending_approvals: int = 0
    metadata: dict[str, Any]
    created_by: str
    created_at: datetime
    ended_at: datetime | None


class Revision(BaseModel):
    number: int
    cause: RevisionCause
    by: str
    changes: list[str]
    status: RunStatus
    reason: Reason | None
    usage: Usage = Field(description="What this revision alone has cost.")
    job: Shown[dict[str, Any]] = Field(description="As it was given, without its inputs.")
    created_at: datetime
    ended_at: datetime | None


class StepPreview(BaseModel):
    id: str
    kept: int = Field(description="Items that stay as they are.")
    redone: int = Field(description="Items that are new or start over.")
    asked: int = Field(
        description="Of those, how many may ask a model. An answer that is on record is not bought again."
    )
    tokens: int | None
    cost_usd: float | None


class EditPreview(BaseModel):
    """What an edit would do. The cost is an estimate, from what the steps' items have cost so far."""

    changes: list[str]
    steps: list[StepPreview]
    asked: int
    kept: int
    set_aside: list[SetAside]
    tokens: int
    cost_usd: float | None
    unknown: list[str] = Field(description="What these figures cannot take into account.")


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


class Document(BaseModel):
    name: str
    text: str
    page_starts: list[int]
    ocr: list[tuple[int, int]] = Field(default=[], description="The spans that were recognised in pictures.")


class Call(BaseModel):
    id: int
    step: str
    key: str
    attempt: int
    kind: Literal["model", "tool"]
    purpose: str
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    seconds: float | None
    tier: str | None = Field(default=None, description="The one that was billed.")
    reused: bool = Field(description="Taken from an earlier run or round, and not paid for again.")
    reply: Shown[Any]
    revision: int | None = None
    created_at: datetime


class ProposedCall(BaseModel):
    tool: str
    args: Shown[Any]


class TranscriptEntry(BaseModel):
    """A model's `turn`, a tool's `result`, a person's `message`, or their `answer` to a question."""

    id: int
    attempt: int
    kind: str
    purpose: str = Field(description="Of a turn: `turn`, or a call on the side, such as `summary` or `judge`.")
    text: str | None = None
    reasoning: str | None = None
    calls: list[ProposedCall] = []
    tool: str | None = None
    args: Shown[dict[str, Any] | None] = None
    result: Shown[Any] = None
    error: str | None = None
    question: str | None = None
    by: str | None = None
    reused: bool
    created_at: datetime


class UnreadMessage(BaseModel):
    text: str
    by: str


class Transcript(Page[TranscriptEntry]):
    status: ItemStatus = Field(description="The item's.")
    unread: list[UnreadMessage]


class ReceivedSignal(BaseModel):
    number: int
    name: str
    key: str | None
    id: str | None
    data: Any
    sent_by: str
    revision: int | None = None
    created_at: datetime


class Try(BaseModel):
    """One sending of an action."""

    number: int
    args: Shown[dict[str, Any]]
    status: ActionStatus
    result: Shown[Any]
    allowed_by: str
    settled_by: str | None = Field(description="With the status `begun`: who gave the action up.")
    cause: str | None = Field(default=None, description="Why a person was asked what became of it.")
    begun_at: datetime
    settled_at: datetime | None


class Action(BaseModel):
    id: int
    idempotency_key: str
    step: str
    key: str
    tool: str
    args: Shown[dict[str, Any]]
    status: ActionStatus = Field(description="`begun`: under way, or its outcome is unknown.")
    tries: int
    result: Shown[Any]
    allowed_by: str
    settled_by: str | None = Field(description="With the status `begun`: who gave the action up.")
    history: list[Try] = Field(description="Each try, oldest first.")
    created_at: datetime
    settled_at: datetime | None


class Approval(BaseModel):
    id: int
    thread_id: str
    goal: str = Field(default="", description="The start of its run's.")
    run_status: RunStatus | None = Field(default=None, description="While it is pending.")
    kind: ApprovalKind
    status: ApprovalStatus
    step: str | None
    key: str | None
    request: Shown[dict[str, Any]]
    decision: str | None
    args: Shown[dict[str, Any] | None]
    answer: str | None
    data: Any = Field(default=None, description="An answer in JSON, to an `interrupt`.")
    comment: str | None
    decided_by: str | None
    created_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None
    revision: int | None = None


class RunAfterDecision(Run):
    passed_over: list[Approval] = Field(description="Those that were no longer pending, and stay as they were.")


class PlanVersion(BaseModel):
    version: int
    plan: Shown[dict[str, Any]]
    author: str
    reason: str | None
    changes: dict[str, list[str]]
    created_at: datetime


class Note(BaseModel):
    id: int
    kind: Literal["replan", "decision", "difference", "recalled"]
    author: str
    step: str | None
    text: str


class Checkpoint(BaseModel):
    id: str
    parent_id: str | None
    step: int | None
    next: list[str]
    values: dict[str, Any]
    created_at: datetime


class Event(BaseModel):
    id: int
    type: str
    data: dict[str, Any]
    created_at: datetime


class Memory(BaseModel):
    id: str
    kind: str
    goal: str
    question: str | None = Field(default=None, description="What an answer was to. The planner is not shown it.")
    text: str
    thread_id: str
    created_at: datetime


class NewestRun(BaseModel):
    thread_id: str
    status: RunStatus
    reason: Reason | None


class Schedule(BaseModel):
    name: str
    cron: str
    time_zone: str
    job: Shown[dict[str, Any]] = Field(description="Without its inputs.")
    incremental: bool = False
    keep: int | None = None
    next_at: datetime
    last_at: datetime | None
    last_thread_id: str | None = Field(description="The run that it started then.")
    last_error: str | None = Field(description="Why it started none.")
    newest: NewestRun | None = Field(default=None, description="Its newest run, or the thread that it refreshes.")
    created_by: str
    created_at: datetime


class Identity(BaseModel):
    name: str
    workspace: str
    role: str
