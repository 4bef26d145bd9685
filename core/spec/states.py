"""The states of runs, steps, items, approvals and actions, and what stops a run or holds an item."""

from dataclasses import dataclass
from typing import Literal

from .jsons import Row

RunStatus = Literal["queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"]
ItemStatus = Literal["pending", "running", "waiting", "succeeded", "failed", "skipped", "rejected"]
StepState = Literal["pending", "open", "review", "done", "rejected", "skipped"]
ApprovalStatus = Literal["pending", "decided", "expired", "void"]
ApprovalKind = Literal["tool", "in_doubt", "plan", "pilot", "question"]
ActionStatus = Literal["begun", "done", "not_done"]
RevisionCause = Literal["start", "edit", "replan", "night", "fresh", "take_back"]
WaitKind = Literal["person", "children", "source", "retry_after", "destination", "time", "signal", "batch", "ocr"]

ENDED = ("succeeded", "partial", "failed", "cancelled")


@dataclass(frozen=True)
class Stop:
    """Why a worker lets go of a run, and the status that the run is left in."""

    status: RunStatus
    code: str | None = None
    message: str = ""
    sleep_seconds: float = 0

    @property
    def reason(self) -> Row | None:
        return {"code": self.code, "message": self.message} if self.code else None


PAUSED = Stop("paused", "requested", "A person paused the run.")


@dataclass(frozen=True)
class Wait:
    """What an item waits for. Meanwhile it holds no slot, and a run with nothing else to do holds no worker.

    It goes on, by replaying its attempt, when its `subject` is released or when `seconds` have passed.
    """

    kind: WaitKind
    subject: str | None = None
    reason: str | None = None  # set where nobody has to act; with `kind` as its code, it is why the run is `queued`
    seconds: float | None = None

    @property
    def status(self) -> ItemStatus:
        return "waiting" if self.kind in ("person", "children", "signal") else "pending"
