"""Every change of state that there is: its name, the states that it may leave, and the one that it reaches.

The statements in `store/moves/` are guarded by this table, and no other statement changes a state.
"""

from dataclasses import dataclass
from typing import Any

from .states import ItemStatus, RunStatus, StepState, WaitKind


@dataclass(frozen=True)
class Move:
    leaves: tuple[str, ...]
    reaches: str

    @property
    def params(self) -> dict[str, Any]:
        return {"leaves": list(self.leaves), "reaches": self.reaches}


RUN: dict[RunStatus, Move] = {
    "running": Move(("queued",), "running"),
    "queued": Move(("queued", "running", "waiting", "paused", "succeeded", "partial", "failed", "cancelled"), "queued"),
    "waiting": Move(("running",), "waiting"),
    "paused": Move(("queued", "running", "waiting"), "paused"),
    "succeeded": Move(("running",), "succeeded"),
    "partial": Move(("running",), "partial"),
    "failed": Move(("running",), "failed"),
    "cancelled": Move(("queued", "running", "waiting", "paused"), "cancelled"),
}

STEP: dict[StepState, Move] = {
    "open": Move(("pending",), "open"),
    "review": Move(("open",), "review"),
    "done": Move(("open", "review"), "done"),
    "rejected": Move(("pending",), "rejected"),
    "skipped": Move(("pending",), "skipped"),
    "pending": Move(("review",), "pending"),
}
STEP_REOPEN = Move(("pending", "open", "review", "done", "rejected", "skipped"), "pending")

# A worker starts, parks and ends the items that it is at work on, and only in the round in which it took them.
ITEM_AT_WORK: tuple[ItemStatus, ...] = ("pending", "running")
ITEM_RELEASE = Move(("pending", "waiting"), "pending")
# Branches of one item can wait for several of these at once, and whichever ends first lets the item go on.
WAITS_SIDE_BY_SIDE: tuple[WaitKind, ...] = ("batch", "person", "signal", "time")
ITEM_SHELVE = Move(("running",), "pending")
ITEM_REJECT = Move(("pending",), "rejected")
ITEM_RETRY = Move(("failed",), "pending")
ITEM_REDO = Move(("failed", "succeeded"), "pending")
ITEM_OUTDATE = Move(("pending", "running", "waiting", "succeeded", "failed", "skipped", "rejected"), "pending")
ITEM_REVISE = Move(("pending", "running", "waiting", "failed", "skipped"), "pending")
ITEM_RESUBMIT = Move(("pending", "running", "waiting", "failed"), "pending")
ITEM_LEAVE_BEHIND = Move(("pending",), "skipped")  # the item that it follows has ended without a result
ITEM_RECOMBINE = Move(("pending", "running", "waiting", "succeeded", "failed"), "waiting")
ITEM_CORRECT = Move(("succeeded", "failed"), "succeeded")  # any other keeps its status

APPROVAL_DECIDE = Move(("pending",), "decided")
APPROVAL_EXPIRE = Move(("pending",), "expired")
APPROVAL_WITHDRAW = Move(("pending",), "void")

ACTION_BEGIN = Move(("begun", "not_done"), "begun")  # from `begun` only where sending again does no harm
ACTION_DONE = Move(("begun", "not_done"), "done")  # the receiver's word outranks an earlier guess
ACTION_NOT_DONE = Move(("begun",), "not_done")
ACTION_GIVE_UP = Move(("begun",), "begun")
