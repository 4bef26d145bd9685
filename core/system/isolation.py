"""Running a function in a child process, under limits of time and memory.

A child runs one function at a time and is kept for the next, since starting Python costs more than parsing most files.
It is killed when its caller is cancelled.

Reading files, computing, comparing rows, connecting and OCR each have a lane of their own, so that no query or scan
keeps a file waiting. In each lane the runs and workspaces take turns.
"""

import asyncio
import atexit
import os
import time
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import IO, Any, Literal
from weakref import WeakKeyDictionary

from ..child_process import Child, Stopped, request_for
from ..spec.errors import Failure, Unreadable
from .slots import FairSlots

Lane = Literal["reading", "computing", "connecting", "scanning", "comparing"]

MAX_CHILDREN = min(max(os.cpu_count() or 2, 2), 8)  # in a lane
SPARE_CHILDREN = 4  # beyond those, one each for owners that have none
WAITING_CHILDREN = 64  # the spare ones for connecting, where a child mostly waits for a user's database
_RETIRE_AFTER_SECONDS = 3  # a long call leaves a large heap behind, and beside it a new start costs little

# Whose turn the current task's calls take.
working_for: ContextVar[Hashable] = ContextVar("working_for", default=None)


# Scanners keep their models loaded, at a low priority. A child that reads files never sees a database's password.
# The libraries that compare rows would use up much of the memory that a file may take.
_general: list[Child] = []
_idle: dict[Lane, list[Child]] = {
    "reading": _general,
    "computing": _general,
    "scanning": [],
    "connecting": [],
    "comparing": [],
}
_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Lane, FairSlots]] = WeakKeyDictionary()


async def run_isolated(
    function: Callable[..., Any],
    *args: object,
    seconds: float,
    memory_bytes: int,
    files: Sequence[IO[bytes]] = (),
    lane: Lane = "reading",
) -> Any:
    """The JSON-shaped result of `function(*args, *files)`, which must be importable by its name.

    `files` are open files shared with the child, for data too large for a message. A `Failure` raised there is raised
    here; every other way of not returning is `Stopped`. The wait for a free child does not count against `seconds`.
    """
    lanes = _lanes.setdefault(asyncio.get_running_loop(), {})
    spare = WAITING_CHILDREN if lane == "connecting" else SPARE_CHILDREN
    async with lanes.setdefault(lane, FairSlots(MAX_CHILDREN, spare)).taken_by(working_for.get()):
        request = request_for(_with_failures_written, (function, *args), memory_bytes)
        idle = _idle[lane]
        child, began, reusable = _take_child(idle), time.monotonic(), False
        try:
            async with asyncio.timeout(seconds):
                reply = await child.ask(request, files)
            reusable = "crash" not in reply and (lane == "scanning" or time.monotonic() - began < _RETIRE_AFTER_SECONDS)
        except TimeoutError:
            raise Stopped("time") from None
        except ConnectionError:
            raise await asyncio.to_thread(child.why_ended) from None
        finally:
            if reusable and len(idle) < MAX_CHILDREN + SPARE_CHILDREN:
                idle.append(child)
            else:
                child.kill()
                await asyncio.shield(asyncio.to_thread(child.end))
    if "crash" in reply:
        raise Stopped("crash", reply["crash"])
    match reply["result"]:
        case {"unreadable": [code, message]}:
            raise Unreadable(code, message)
        case {"failure": [kind, code, message, final]}:
            raise Failure(kind, code, message, final=final)
    return reply["result"]["value"]


def _take_child(idle: list[Child]) -> Child:
    while idle:
        child = idle.pop()
        if child.process.poll() is None:
            return child
        child.end()
    return Child()


@atexit.register
def _end_idle_children() -> None:
    for idle in _idle.values():
        while idle:
            idle.pop().end()


def _with_failures_written(function: Callable[..., Any], *args: object) -> dict[str, Any]:
    try:
        return {"value": function(*args)}
    except Unreadable as error:
        return {"unreadable": [error.code, str(error)]}
    except Failure as error:
        return {"failure": [error.kind, error.code, str(error), error.final]}
