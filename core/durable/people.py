"""Asking a person. The question is a record, so asking again after a crash finds it, or its answer."""

from ..spec.errors import Failure, Waiting
from ..spec.jsons import Row
from ..spec.states import ApprovalKind
from ..store import approvals
from ..store.records import ApprovalRecord, OpenItem, Question
from .active import ActiveRun
from .questions import stands


async def ask(
    run: ActiveRun,
    kind: ApprovalKind,
    subject: str,
    request: Row,
    *,
    step: str | None = None,
    item: OpenItem | None = None,
    covers: str | None = None,
    from_code: bool = False,
) -> ApprovalRecord:
    """The decided approval. Until there is one this raises Waiting, with the item parked in the same transaction.

    `covers` is a hash of what the request only names. An approval that was given for something else does not count.
    """
    place = (*item.place, item.key) if item else (step, None, None)
    question = Question(kind, subject, request, *place, covers=covers, from_code=from_code)
    # A decision is final, so finding one needs no turn at the run's lock.
    approval = await run.lease.read(approvals.about, run.record.id, subject)
    if approval is None or approval.status != "decided" or not stands(approval, question):
        approval = await run.questions.put(question, item)
    if approval is None:
        raise Waiting
    if approval.status == "expired":
        raise Failure(
            "goal", "approval_expired", f"Nobody decided approval {approval.id} ({kind}) in time.", final=True
        )
    return approval
