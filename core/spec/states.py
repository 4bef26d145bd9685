"""The states of runs, steps and items."""

from dataclasses import dataclass
from typing import Literal

from .jsons import Row

RunStatus = Literal["queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"]
ItemStatus = Literal["pending", "running", "waiting", "succeeded", "failed", "skipped", "rejected"]
StepState = Literal["pending", "open", "review", "done", "rejected", "skipped"]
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
