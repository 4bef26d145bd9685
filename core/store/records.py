"""The rows that the engine thinks in."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

from ..spec.cells import CellState, EntryVerdict, Result, ReviewState, rests_on_ocr
from ..spec.errors import WrittenFailure
from ..spec.failure_words import failure_in_words
from ..spec.job import Brief, Budget, Job, Step
from ..spec.jsons import Row
from ..spec.list_cells import Gap, gaps_in
from ..spec.row_keys import id_of, identity_if_numbered, key_in
from ..spec.states import ActionStatus, ApprovalKind, ApprovalStatus, ItemStatus, RunStatus, StepState
from ..spec.tools import Entry

PlanAuthor = Literal["caller", "model", "person", "parent"]  # parent: a model wrote it for the run that was forked

NoteKind = Literal["replan", "decision", "difference", "recalled"]
ReplanAsker = Literal["person", "supervisor", "final_check"]
ReplanScope = Literal["step", "all"]
Place = tuple[str, int]  # of an item: its step and position

DEFAULT_WORKSPACE = "default"
SCHEDULED = "schedule "  # with the schedule's name, the `job_name` of its runs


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
    lease_id: int | None
    queue: str
    attached_to: int | None
    wake: int
    pause_requested: bool
    takeovers: int
    restarts: int
    accepted: bool
    last_event: int
    created_by: str
    created_at: datetime
    ended_at: datetime | None
    revision: int
    edited_in: int  # the last revision that changed the job itself; 0 for none
    day: date
    night_began: datetime | None  # what was read, answered or signalled before this is out of date
    approved_plan: int
    on_trial: bool
    final_check: Row | None  # `verdict` and `reason`, and the work that it was `of`
    given: dict[str, Row]  # see `edits/given_jobs.py`
    earlier_usage: Row
    superseded_by: int | None
    code: dict[str, str] | None  # the version of each of the user's own tools and steps that it may use

    @property
    def checkpoint_thread(self) -> str:
        return self.thread_id if self.workspace == DEFAULT_WORKSPACE else f"{self.workspace}/{self.thread_id}"

    @property
    def shown_check(self) -> Row:
        """For the approval of a step that has waited for the final check."""
        verdict = self.final_check
        return {"final_check": {"verdict": verdict["verdict"], "reason": verdict["reason"]}} if verdict else {}

    @property
    def awaits_plan_approval(self) -> bool:
        return self.job.approve_plan and self.approved_plan < self.plan_version

    @cached_property
    def today(self) -> str:
        return self.day.isoformat()


@dataclass(frozen=True)
class Vitals:
    """What a worker reads of its run on every look. It is cheap, however large the run."""

    wake: int = 0
    plan_version: int = 0
    steps: int = 0
    next_wake: float | None = None  # in how many seconds a parked item is due
    has_company: bool = False  # another run of its lineage has not ended
    has_forks: bool = False
    awaits_batch: bool = False


@dataclass(frozen=True)
class PilotStanding:
    end: int  # the last position of the pilot
    unfinished: int
    has_more: bool  # there are items beyond it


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
    basis: str | None  # see `edits/staleness.py`
    shared: str | None  # a hash of what other steps gave all its items
    pilot: int | None  # how many items it may do before a person has seen them
    pilot_from: int  # the first round that counts for that
    pilot_standing: PilotStanding | None
    awaits_source: bool  # some of its items wait for those that they follow
    reviews: int
    result_reviewed: bool
    parent: str | None
    parent_position: int | None
    parent_attempt: str | None
    stamp: int  # grows with each change of the row
    counts_stamp: int  # likewise of its counts, from the same sequence
    asking: bool  # it waits for a person as a whole, not through one of its items
    counts: dict[str, int]

    @classmethod
    def of_past(cls, position: int, spec: Step, counts: dict[str, int]) -> "StepRecord":
        """A step of an earlier revision, of which no more is kept."""
        known: Row = dict.fromkeys(cls.__dataclass_fields__)
        known |= {"id": spec.id, "position": position, "spec": spec, "state": "done", "counts": counts}
        known |= {"stamp": 0, "counts_stamp": 0}
        return cls(**known)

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


@dataclass(frozen=True, slots=True)
class Correction:
    step: str
    identity: str
    field: str
    key: str
    source: str
    content: dict[str, str]
    wording: str
    state: ReviewState
    value: Any
    own: list[Any] | None
    author: str
    set_aside: str | None = None
    comment: str | None = None
    quote: Row | None = None
    made_at: str | None = None  # None until it is stored
    entries: list[EntryVerdict] | None = None


@dataclass(slots=True)
class OpenItem:
    step: str
    position: int
    key: str
    round: int
    reuse: bool = False
    redone_in: int = 0  # the round in which a person had it asked anew: it reuses nothing older
    keeps_cells: bool = False  # it asks anew, but only for the cells that it lacks
    attempts: int = 0
    earlier: int = 0
    failures: int = 0
    error: WrittenFailure | None = None
    hint: str | None = None
    identity: str = ""  # what action keys and corrections know it by
    input: Any = None
    blob: str | None = None  # the input is a file with this content
    since: datetime | None = None  # when an edit brought its row, or last changed it
    source_output: Any = None
    batch_leader: int | None = None
    corrections: tuple[Correction, ...] = ()
    has_branches: bool = False  # set while it is at work: it may then wait for several things at once
    # Of its file, or else as they are for the item that it follows:
    reading: str | None = None  # the text that it was given, where that is kept
    unread: list[Row] | None = None
    ocr: bool = False  # some of that text was recognised in pictures

    @property
    def place(self) -> Place:
        return self.step, self.position

    @property
    def label(self) -> str | None:
        """What a model knows it by: its key, unless that is only a position. A computed row goes by its `id`."""
        is_computed_with_id = self.identity == id_of(self.input) and self.key == key_in(self.input, "key")
        return self.identity if self.identity == self.key or is_computed_with_id else None

    @property
    def attempt(self) -> int:
        """The number of the attempt that is under way or next."""
        return self.earlier + self.failures + 1

    @property
    def attempt_order(self) -> int:
        """Higher than that of every earlier attempt at its row, in any run."""
        return self.round * 10_000 + self.attempt % 10_000


def attempt_name(item_round: int, attempt: int) -> str:
    """How a child step names the attempt that it belongs to."""
    return f"{item_round}:{attempt}"


@dataclass(slots=True)
class ItemRecord:
    """An item as it is stored, with the input that it came from."""

    step: str
    position: int
    key: str
    status: ItemStatus
    attempts: int
    version: int | None
    output: Any
    evidence: Row | None
    error: WrittenFailure | None
    identity: str
    input: Any
    blob: str | None
    states: dict[str, CellState] | None
    reviewed: Row | None
    wait: Row | None
    reading: str | None
    unread: list[Row] | None
    ocr: bool

    @property
    def result(self) -> Result:
        return Result(self.output, self.evidence, self.states, self.reviewed)

    @property
    def cells(self) -> dict[str, Row]:
        cells = self.result.cells
        for name, cell in cells.items():
            if self.ocr and rests_on_ocr(cell["state"], (self.evidence or {}).get(name)):
                cell["ocr"] = True
        return cells

    @property
    def gaps(self) -> list[Gap]:
        return gaps_in(self.evidence)

    @property
    def is_in_table(self) -> bool:
        """One that has started over keeps its cells until it has new ones."""
        return self.status in ("succeeded", "failed") or self.output is not None

    @property
    def entry(self) -> Entry:
        failure = self.error if self.status == "failed" else None
        error = failure and failure_in_words(failure["code"], failure["message"])
        identity = identity_if_numbered(self.key, self.identity, self.input)
        return Entry(self.key, self.output, self.input, self.evidence, error, self.cells, self.unread, identity)


@dataclass(frozen=True)
class FailureGroup:
    """The failed items of a step that share an error code, by the first of them."""

    key: str
    error: WrittenFailure
    items: int


@dataclass(frozen=True)
class Question:
    kind: ApprovalKind
    subject: str  # derived from what is asked, so that asking again finds the answer
    request: Row
    step: str | None = None
    position: int | None = None
    key: str | None = None
    covers: str | None = None
    from_code: bool = False  # an `interrupt`: its answer may be JSON, and is the item's alone


@dataclass(frozen=True, kw_only=True)
class ApprovalRecord(Question):
    id: int
    run_id: int
    thread_id: str
    status: ApprovalStatus
    decision: str | None
    args: Row | None
    answer: str | None
    data: Any
    comment: str | None
    decided_by: str | None
    created_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None
    revision: int | None


@dataclass(frozen=True, slots=True)
class Effect:
    """An action in the ledger, as of its newest try."""

    key: str
    identity: str
    tool: str
    proposal: str  # a hash of the arguments before any edit
    contents: str | None
    run_id: int
    step: str
    item_key: str
    args: Row
    tries: int
    allowed_by: str
    id: int = 0
    status: ActionStatus = "begun"
    result: Any = None
    settled_by: str | None = None
    send_again: bool = False  # a person has said so
    sent_in: int = 0  # the `attempt_order` of the attempt that sent it
    found_in: dict[str, int] = field(default_factory=dict)  # and, by run, of the last one that found it done
    tried_at: datetime | None = None

    @property
    def is_given_up(self) -> bool:
        return self.status == "begun" and self.settled_by is not None

    @property
    def doubt(self) -> str:
        """The subject of the question whether this try happened."""
        return f"{self.key}:{self.tries}"


@dataclass(frozen=True)
class NoteRecord:
    id: int
    kind: NoteKind
    author: str
    step: str | None
    text: str


@dataclass(frozen=True)
class ReplanRequest(NoteRecord):
    asked_by: ReplanAsker
    scope: ReplanScope
    open: bool
