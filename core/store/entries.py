"""What the journal holds. Its stored spellings are read and written here alone."""

from dataclasses import dataclass
from typing import Any, Literal

from ..spec.errors import WrittenFailure
from ..spec.jsons import Row

Kind = Literal["model", "tool", "choice"]


@dataclass(frozen=True, slots=True)
class Replied:
    reply: Row


@dataclass(frozen=True, slots=True)
class Overlong:
    """The request did not fit. Recorded, so that a replay splits the text at the same places."""

    room: int
    window: int


@dataclass(frozen=True, slots=True)
class Chosen:
    value: Any


@dataclass(frozen=True, slots=True)
class ToolReturned:
    args: Row
    result: Any
    version: str | None = None  # of the source of a user's own tool


@dataclass(frozen=True, slots=True)
class ToolFailed:
    args: Row
    error: WrittenFailure
    not_done: bool
    retry_after: float | None


@dataclass(frozen=True, slots=True)
class ToolRejected:
    args: Row
    reason: str


Entry = Replied | Overlong | Chosen | ToolReturned | ToolFailed | ToolRejected


def spell(entry: Entry) -> tuple[Kind, Row]:
    match entry:
        case Replied(reply):
            return "model", reply
        case Overlong(room, window):
            return "choice", {"room": room, "window": window}
        case Chosen(value):
            return "choice", {"value": value}
        case ToolReturned(args, result, version):
            return "tool", {"result": result, "args": args} | ({"version": version} if version else {})
        case ToolFailed(args, error, not_done, retry_after):
            return "tool", {"error": error, "not_done": not_done, "wait": retry_after, "args": args}
        case ToolRejected(args, reason):
            return "tool", {"rejected": reason, "args": args}


def read(kind: Kind, stored: Row) -> Entry:
    match kind, stored:
        case "model", _:
            return Replied(stored)
        case "choice", {"room": room, "window": window}:
            return Overlong(room, window)
        case "choice", _:
            return Chosen(stored["value"])
        case "tool", {"rejected": reason}:
            return ToolRejected(stored["args"], reason)
        case "tool", {"error": error}:
            return ToolFailed(stored["args"], error, stored["not_done"], stored["wait"] or None)
        case _:
            return ToolReturned(stored["args"], stored["result"], stored.get("version"))
