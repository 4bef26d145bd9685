"""The `wait` tool's arguments. It parks its item, so the waiting itself is in `durable/waits.py`."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from ..spec.tools import Args, NotDone, Tool, ToolCall, arguments, reads

MAX_SIGNAL_NAME = 200
LONGEST = timedelta(days=3650)


def _wrong(why: str) -> NotDone:
    return NotDone("bad_arguments", f"The arguments of 'wait' are wrong: {why}.", final=True)


@dataclass(frozen=True)
class Awaited:
    signal: str | None
    seconds: float | None
    until: datetime | None

    @classmethod
    def of(cls, args: Args) -> "Awaited":
        if sum(name in args for name in ("seconds", "until", "signal")) != 1:
            raise _wrong("give exactly one of seconds, until and signal")
        if "timeout_seconds" in args and "signal" not in args:
            raise _wrong("timeout_seconds goes with a signal")
        until = _moment(args["until"]) if "until" in args else None
        return cls(args.get("signal"), args.get("seconds", args.get("timeout_seconds")), until)

    def due(self, began: datetime) -> datetime | None:
        return self.until if self.seconds is None else began + timedelta(seconds=self.seconds)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise _wrong(f"until must be like 2030-01-31 or 2030-01-31T09:00+01:00, not {text[:80]!r}") from None
    if moment > datetime.now(UTC) + LONGEST:
        raise _wrong("until is more than ten years away")
    return moment


def _guard(args: Args, *_: object) -> None:
    Awaited.of(args)


async def _outside_an_item(_: ToolCall) -> NoReturn:
    raise NotDone("not_a_read", "Only a step can wait. A check cannot.", final=True)


_SECONDS = {"type": "number", "minimum": 0, "maximum": LONGEST.total_seconds()}

WAIT = Tool(
    "wait",
    "Wait, at no cost, for `seconds`, or `until` a time, or for the `signal` of that name from outside. A signal "
    "gives {data}, or {data: null, timed_out: true}.",
    arguments(
        {},
        {
            "seconds": _SECONDS,
            "until": {"type": "string", "description": "ISO 8601, UTC unless it says otherwise"},
            "signal": {"type": "string", "minLength": 1, "maxLength": MAX_SIGNAL_NAME},
            "timeout_seconds": _SECONDS,
        },
    ),
    _outside_an_item,
    needs_grant=False,
    acts=reads,
    guard=_guard,
)
