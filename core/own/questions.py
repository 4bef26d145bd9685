"""A graph's interrupts as questions to a person.

A question is known by its item's content, its value and its occurrence, so a retry or a fork finds the answer.
"""

from typing import Any

from ..durable import people
from ..durable.attempt import Attempt
from ..spec.errors import Failure, Rejected, Waiting
from ..spec.jsons import Row, clip, digest, encode, show, too_deep
from ..spec.states import Wait
from ..spec.tool_reviews import ToolReview
from ..store import approvals
from ..store.entries import Chosen
from ..store.moves import approval_moves
from .checkpoint import Asked
from .occurrences import Occurrences
from .session import plain

MAX_QUESTION_BYTES = 1_000_000


class GraphQuestions:
    def __init__(self, attempt: Attempt, occurrences: Occurrences) -> None:
        self._attempt, self._occurrences = attempt, occurrences
        self._given: set[str] = set()

    async def _described(self, asked: Asked) -> tuple[str, Row]:
        """Its subject, and the request that people see."""
        item, settings = self._attempt.item, self._attempt.run.services.settings
        value = plain(asked.value, fallback=str)
        if too_deep(value) or len(encode(value)) > MAX_QUESTION_BYTES:
            message = f"The value of an interrupt is over {MAX_QUESTION_BYTES:,} bytes or nests too deeply."
            raise Failure("input", "too_large", message, final=True)
        value = settings.redact(value)
        words = value.get("question", value) if isinstance(value, dict) else value
        if review := ToolReview.of({"value": value}):
            words = f"May the agent run {', '.join(review.names)}?"
        request = {"question": clip(show(words), 2000), "value": value}
        if asked.schema:
            request["schema"] = asked.schema
        key = digest("interrupt", value, asked.schema)
        claim = await self._occurrences.claim(key, asked.task, asked.nth)
        return digest(item.step, item.identity, item.input, item.blob, key, claim["n"]), request

    async def answers(self, open_questions: list[Asked]) -> dict[str, Any]:
        """The answers given so far, by the id of their interrupt. Parks nothing."""
        run, item, journal, found = self._attempt.run, self._attempt.item, self._attempt.journal, {}
        for asked in open_questions:
            subject, request = await self._described(asked)
            approval = await run.lease.read(approvals.about, run.record.id, subject)
            if approval is None or approval.status != "decided":
                continue
            review = ToolReview.of(request)
            if approval.decision == "reject" and not (review and "reject" in review.decisions):
                raise Rejected(f"{approval.decided_by} rejected the question. {approval.comment or ''}".strip())
            if subject in self._given:
                message = (
                    "The graph did not take the answer to its interrupt. Is it in a subgraph with checkpointer=False?"
                )
                raise Failure("logic", "code_failed", message, final=True)
            self._given.add(subject)
            if (approval.position, approval.key) != (item.position, item.key):
                await run.lease.write_shared(approval_moves.place_answer, approval.id, item.position)
            answer = approval.answer if approval.data is None else approval.data
            if review:
                said = {name: getattr(approval, name) for name in ("args", "answer", "data", "comment")}
                answer = review.resume(approval.decision or "", **said)
            found[asked.id] = answer
            if not journal.peek(subject):  # for the transcript
                told = {"question": request["question"], "answer": answer, "by": approval.decided_by}
                journal.put("answer", subject, Chosen(told))
        return found

    async def ask(self, open_questions: list[Asked], *, is_parked: bool = False) -> None:
        """All at once. Raises Waiting, unless each has been decided by now and no other branch has parked the item."""
        run, item, has_new_answer = self._attempt.run, self._attempt.item, False
        for asked in open_questions:
            subject, request = await self._described(asked)
            try:
                await people.ask(run, "question", subject, request, item=item, from_code=True)
            except Waiting:
                is_parked = True
            else:
                has_new_answer = has_new_answer or subject not in self._given
        if is_parked and has_new_answer:  # it came before the item was parked, and so has released nothing
            await run.park(item, Wait("time", seconds=0))
        if is_parked:
            raise Waiting
