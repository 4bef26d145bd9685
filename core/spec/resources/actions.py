"""Actions, and what people are asked."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from ..states import ActionStatus, ApprovalKind, ApprovalStatus, RunStatus
from .common import Shown
from .runs import Run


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
