"""A thread, its revisions and its schedules."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..states import RevisionCause, RunStatus
from .common import Notice, Reason, Shown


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
