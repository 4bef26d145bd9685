"""The record of how a run came about."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..states import ItemStatus
from .common import Page, Shown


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
