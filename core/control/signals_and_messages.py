"""Telling a run something while it works: a signal for its waits, or a message for its agents.

Each function takes the run under its row lock.
"""

import json
from typing import Annotated, Any

from pydantic import Field

from ..runs.snapshot import find_step, load_snapshot
from ..runs.status import wake
from ..services import Services
from ..spec.errors import Conflict, Invalid, TooLarge
from ..spec.job import Strict
from ..spec.jsons import encode, too_deep
from ..spec.states import ENDED
from ..store import events, messages, signals
from ..store.database import Connection
from ..store.moves import wait_moves
from ..store.records import RunRecord
from ..tools.wait import MAX_SIGNAL_NAME
from .access import Principal
from .transcripts import find_item

MAX_DATA_BYTES = 1_000_000
MAX_MESSAGES = 1000  # to one step

Key = Annotated[str, Field(min_length=1, max_length=10_000)]


class Signal(Strict):
    name: Annotated[str, Field(min_length=1, max_length=MAX_SIGNAL_NAME)]
    key: Key | None = Field(default=None, description="The item's. Without it, the signal is for every item.")
    data: Any = None
    id: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None, description="A signal with an id that the run has had is ignored."
    )


class Message(Strict):
    step: str
    key: Key | None = Field(default=None, description="The item's. Without it, the message is for every item.")
    text: Annotated[str, Field(min_length=1, max_length=4000, pattern=r"\S")]


def check_data(data: object) -> None:
    if too_deep(data):
        raise Invalid("`data` nests too deeply.")
    if len(encode(data)) > MAX_DATA_BYTES:
        raise TooLarge(f"`data` is larger than the limit of {MAX_DATA_BYTES:,} bytes.")
    try:
        json.dumps(data, allow_nan=False)
    except ValueError:
        raise Invalid("`data` holds NaN or Infinity, which JSON does not have.") from None


async def send_signal(conn: Connection, run: RunRecord, who: Principal, signal: Signal) -> None:
    check_data(signal.data)
    if signal.id and await signals.is_known(conn, run.id, signal.id):
        return
    if run.status in ("succeeded", "cancelled"):  # any other can still be retried
        raise Conflict(f"The run '{run.thread_id}' has ended as {run.status}, so nothing in it waits for a signal.")
    await signals.add(conn, run.id, signal.name, signal.key, signal.data, signal.id, who.name)
    await events.add(conn, run.id, "signal.received", {"name": signal.name, "key": signal.key, "by": who.name})
    listeners = await signals.listeners(conn, run.id, signal.name, signal.key)
    if listeners and await wait_moves.release_beside(conn, run.id, listeners):
        await wake(conn, run)


async def send_message(conn: Connection, services: Services, run: RunRecord, who: Principal, message: Message) -> None:
    snapshot = await load_snapshot(conn, run.id)
    step = find_step(snapshot, message.step)
    if not services.strategies[step.spec.strategy].listens:
        agents = " or ".join(name for name, strategy in services.strategies.items() if strategy.listens)
        raise Invalid(
            f"The step '{step.id}' is a {step.spec.strategy}. Only a step of strategy {agents} reads messages."
        )
    instead = "To have it done again, retry it with a `hint`."
    if run.status in ENDED or step.settled:
        raise Conflict(f"The step '{step.id}' has ended, so no agent would read this. {instead}")
    if message.key and step.state != "pending":
        item = await find_item(conn, snapshot, step, message.key)
        if item.status not in ("pending", "running", "waiting"):
            raise Conflict(f"The item '{item.key}' has ended, so no agent would read this. {instead}")
    if await messages.count(conn, run.id, step.id) >= MAX_MESSAGES:
        raise Conflict(f"The step '{step.id}' has had {MAX_MESSAGES:,} messages, which is the limit.")
    origin = snapshot.origin(step)
    rows = origin if origin in run.profile else None
    await messages.add(conn, run.id, step.id, message.key, rows, message.text, who.name)
    await events.add(conn, run.id, "message.sent", {"step": step.id, "key": message.key, "by": who.name})
