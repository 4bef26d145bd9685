"""What a user's code finds around itself while it runs for an item."""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from ..spec.jsons import clean
from ..spec.tools import Args

if TYPE_CHECKING:
    from ..durable.attempt import Attempt
    from .bridge import Bridge
    from .calls import Calls
    from .checkpoint import ItemCheckpoint
    from .model_calls import ModelCalls
    from .tasks import Tasks
    from .tool_runs import ToolRuns


@dataclass(frozen=True)
class Session:
    attempt: "Attempt"  # read from the user's side, and changed only across the bridge
    bridge: "Bridge"
    calls: "Calls"
    model_calls: "ModelCalls"
    tool_runs: "ToolRuns"
    checkpoint: "ItemCheckpoint"
    tasks: "Tasks"


running: ContextVar[Session] = ContextVar("perdure_session")


def session_for(what: str) -> Session:
    if (session := running.get(None)) is None:
        raise RuntimeError(
            f"{what} works only in the code of a running step (`strategy: code`), and not in a tool. "
            "A thread that you start yourself needs `contextvars.copy_context().run`."
        )
    return session


def plain(value: object, fallback: Callable[[Any], Any] | None = None) -> Any:
    """As JSON that can be stored, and that shares nothing with what the code holds."""
    return clean(from_json(to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=fallback)))


def _arguments(args: Args | None) -> Args:
    given = plain({} if args is None else args)
    if not isinstance(given, dict):
        raise TypeError(f"A tool's arguments must be a dict, not {type(args).__name__}.")
    return given


async def use(name: str, args: Args | None = None) -> Any:
    """Call a tool that the step lists, through the job's grants, its approvals and the ledger.

    A node that runs again gets the same result, and repeats no action. Raises `Failure` if the tool fails, and
    `Rejected` if a person says no. While the call waits for a person, a time or a signal, the item holds no worker.
    """
    session, given = session_for("use()"), _arguments(args)
    task = session.tasks.current()
    return copy.deepcopy(await session.bridge.cross(task, lambda: session.calls.use(task, name, given)))


def use_sync(name: str, args: Args | None = None) -> Any:
    """`use`, for code that is not async."""
    session, given = session_for("use_sync()"), _arguments(args)
    task = session.tasks.current()
    return copy.deepcopy(session.bridge.cross_blocking(task, lambda: session.calls.use(task, name, given)))
