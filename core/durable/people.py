"""Asking a person. The question is a record, so asking again after a crash finds it, or its answer."""

from typing import Literal

from ..spec.errors import Failure, Waiting
from ..spec.jsons import Row
from ..store import approvals, events, items
from ..store.database import Connection
from ..store.records import Item
from .active import ActiveRun

Kind = Literal["tool", "in_doubt", "plan", "pilot", "question"]


async def ask(
    run: ActiveRun, kind: Kind, subject: str, request: Row, *, step: str | None = None, item: Item | None = None
) -> Row:
    """The decided approval. Until there is one this raises Waiting, with the item marked in the same transaction."""
    place = {"step": item.step if item else step, "position": item and item.position, "key": item and item.key}

    async def find_or_add(conn: Connection) -> Row | None:
        approval = await approvals.about(conn, run.record.id, subject)
        if approval and approval["status"] != "pending":
            return approval
        if item and not await items.hold(conn, run.record.id, item):
            return None  # it has been started over, and will ask for itself
        if approval is None:
            question = place | {"subject": subject, "kind": kind, "request": request}
            number = await approvals.add(conn, run.record.id, question, run.record.job.approval_timeout_seconds)
            announced = {"id": number, "kind": kind, "step": place["step"], "key": place["key"]}
            await events.add(conn, run.record.id, "approval.requested", announced)
        return None

    approval = await run.lease.write("approval", find_or_add)
    if approval is None:
        raise Waiting
    if approval["status"] == "expired":
        message = f"Nobody decided approval {approval['id']} ({kind}) in time."
        raise Failure("goal", "approval_expired", message, final=True)
    return approval
