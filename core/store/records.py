"""The rows that the engine thinks in: a run, its steps and their items."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from ..spec.job import Brief, Budget, Job, Step
from ..spec.jsons import Row
from ..spec.states import ItemStatus, RunStatus, StepState

PlanAuthor = Literal["caller", "model", "person", "parent"]  # parent: a model wrote it for the run that was forked

DEFAULT_WORKSPACE = "default"


@dataclass
class RunRecord:
    id: int
    workspace: str
    thread_id: str
    lineage: str
    ancestors: list[int]
    parent: str | None
    job_name: str | None
    job: Job
    request_hash: str
    file_ids: list[str]
    profile: dict[str, Row]
    budget: Budget
    brief: Brief | None
    plan: Row | None
    plan_version: int
    plan_author: PlanAuthor | None
    status: RunStatus
    reason: Row | None
    result: Any
    usage: Row
    job_id: int | None
    queue: str
    attached_to: int | None
    batch: int
    wake: int
    pause_requested: bool
    takeovers: int
    restarts: int
    last_event: int
    created_by: str
    created_at: datetime
    ended_at: datetime | None

    @property
    def checkpoint_thread(self) -> str:
        return self.thread_id if self.workspace == DEFAULT_WORKSPACE else f"{self.workspace}/{self.thread_id}"

    @cached_property
    def today(self) -> str:
        return self.created_at.date().isoformat()


@dataclass
class StepRecord:
    id: str  # a child's id is its path: `research/draft`
    position: int
    spec: Step
    version: int
    round: int
    state: StepState
    reuse: bool
    trusted: bool
    confirmed: bool
    piloted: bool
    reviews: int
    result_reviewed: bool
    parent: str | None
    parent_position: int | None
    parent_attempt: str | None
    asking: bool  # it waits for a person as a whole, not through one of its items
    counts: dict[str, int]

    def count(self, *statuses: ItemStatus) -> int:
        return sum(self.counts.get(status, 0) for status in statuses)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def settled(self) -> bool:
        return self.state in ("done", "rejected", "skipped")

    @property
    def status(self) -> str:
        """As users see it."""
        if self.state == "done":
            if self.count("failed"):
                return "partial" if self.count("succeeded") else "failed"
            return "succeeded"
        if self.asking:
            return "waiting"
        if self.state in ("open", "review"):
            return "waiting" if self.count("waiting") and not self.count("pending", "running") else "running"
        return self.state


@dataclass(slots=True)
class Item:
    step: str
    position: int
    key: str
    round: int
    reuse: bool = False
    attempts: int = 0
    earlier: int = 0
    failures: int = 0
    error: Row | None = None
    hint: str | None = None
    identity: str = ""  # what action keys and corrections know it by
    input: Any = None
    blob: str | None = None  # the input is a file with this content
    source_output: Any = None
    correction: Row | None = None  # a person's `output`, with its `evidence`

    @property
    def attempt(self) -> int:
        """The number of the attempt that is under way or next."""
        return self.earlier + self.failures + 1
