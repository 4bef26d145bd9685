"""Asking a person. The question is a record, so asking again after a crash finds it, or its answer."""

from ..spec.errors import Failure, Waiting
from ..spec.jsons import Row
from ..spec.states import ApprovalKind, Wait
from ..store import approvals, items
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves
from ..store.records import ApprovalRecord, Item, Question
from .active import ActiveRun


async def _park(conn: Connection, run_id: int, item: Item, wait: Wait) -> bool:
    if item.has_branches:
        return await item_moves.park_beside(conn, run_id, item, wait)
    return await item_moves.park(conn, run_id, item, wait) or await items.is_waiting(conn, run_id, item)


async def ask(
    run: ActiveRun,
    kind: ApprovalKind,
    subject: str,
    request: Row,
    *,
    step: str | None = None,
    item: Item | None = None,
    covers: str | None = None,
    from_code: bool = False,
) -> ApprovalRecord:
    """The decided approval. Until there is one this raises Waiting, with the item parked in the same transaction.

    `covers` is a hash of what the request only names. An approval that was given for something else does not count.
    """
    run_id, place = run.record.id, (*item.place, item.key) if item else (step, None, None)

    def stands(approval: ApprovalRecord) -> bool:
        return approval.covers in (None, covers) or approval.decision not in ("approve", "edit")

    async def find_or_add(conn: Connection) -> ApprovalRecord | None:
        approval = await approvals.about(conn, run_id, subject)
        if approval and not stands(approval):
            await approval_moves.retire(conn, approval.id)
            approval = None
        if approval and approval.status != "pending":
            return approval
        if item and not await _park(conn, run_id, item, Wait("person", subject)):
            return None  # it has been started over or released, and will ask for itself
        if approval is None:
            question = Question(kind, subject, request, *place, covers=covers, from_code=from_code)
            await approval_moves.ask(conn, run_id, question, run.record.job.approval_timeout_seconds)
        return None

    # A decision is final, so finding one needs no turn at the run's lock.
    approval = await run.lease.read(approvals.about, run_id, subject)
    if approval is None or approval.status != "decided" or not stands(approval):
        approval = await run.lease.write("approval", find_or_add)
    if approval is None:
        raise Waiting
    if approval.status == "expired":
        raise Failure(
            "goal", "approval_expired", f"Nobody decided approval {approval.id} ({kind}) in time.", final=True
        )
    return approval
