"""Errors, sorted by who acts next: the caller, the model or the retry loop, a person, or another worker."""

from typing import Literal, TypedDict

from .states import Wait

FailureKind = Literal["tool", "parse", "logic", "goal", "input"]


class Refusal(Exception):
    """The caller asked for something that cannot be done. The message names the cause and the fix."""

    code = "invalid"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class Invalid(Refusal):
    """A job, a decision or a setting is wrong in itself."""


class NotFound(Refusal):
    code = "not_found"


class Conflict(Refusal):
    """The request is well formed, but the present state forbids it."""

    code = "conflict"


class TooLarge(Refusal):
    code = "too_large"


class Unavailable(Refusal):
    """Something that Perdure depends on, such as the database or the model server, cannot be reached or started."""

    code = "unavailable"


class WrittenFailure(TypedDict):
    """A `Failure` as it is stored."""

    kind: FailureKind
    code: str
    message: str
    final: bool


class Failure(Exception):
    """One attempt at an item went wrong. Unless it is `final`, the next attempt is told why."""

    def __init__(self, kind: FailureKind, code: str, message: str, *, final: bool = False) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.code = code
        self.final = final

    def written(self) -> WrittenFailure:
        return {"kind": self.kind, "code": self.code, "message": str(self), "final": self.final}


class Unreadable(Failure):
    """A file gives no text or no table. Trying again cannot help."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__("input", code, message, final=True)


class Interruption(BaseException):
    """Work stops here and goes on later, from the journal. Like cancellation, it passes `except Exception`."""


class Halted(Interruption):
    """The worker is letting go of the run, or draining it for a replan."""


class Waiting(Interruption):
    """The item has been parked, or the step or the run has asked a person."""


class Deferred(Waiting):
    """The item has been parked until a batch is back. Its other requests may still go into that batch."""

    def __init__(self, wait: Wait) -> None:
        self.wait = wait


class LeaseLost(Interruption):
    """The run was cancelled or belongs to another worker."""


class Rejected(Exception):
    """A person said no, which is no failure."""


class TooLong(Failure):
    """A prompt does not fit the model's window. Whoever can split it catches this."""

    def __init__(self, weight: int, room: int, complaint: str | None = None) -> None:
        message = (
            f"The prompt is about {weight:,} tokens, and the model's window leaves room for {room:,}. "
            "Shorten the step's own text or `context`, or use a model with a larger window."
        )
        message = (
            f"The model server rejected the request, perhaps for its length. {complaint}" if complaint else message
        )
        super().__init__("input", "too_long", message, final=True)
        self.weight, self.room = weight, room
