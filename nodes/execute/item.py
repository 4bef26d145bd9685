"""One item from its first attempt to its outcome."""

import contextlib
from dataclasses import replace

import structlog

from ...core.cells import applicability
from ...core.cells.entry_verdicts import overrule
from ...core.documents.text import DocumentText
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.durable.attempt import Attempt, Outcome
from ...core.durable.deadline import deadline
from ...core.durable.window import Slot
from ...core.proof.moved_quotes import in_place
from ...core.spec.backoff import backoff
from ...core.spec.cells import WHOLE, Result, Review, cell_names
from ...core.spec.errors import Failure, Interruption, Rejected, Waiting
from ...core.spec.job import Step
from ...core.spec.jsons import clip
from ...core.spec.states import ItemStatus, Wait
from ...core.spec.tools import NotDone
from ...core.store.moves.item_progress import Progress
from ...core.store.records import OpenItem
from ...core.system import telemetry
from .result_checks import check

LONGEST_BACKOFF = 300
LONGEST_NAP = 40  # back-offs; for a longer wait the item gives up its slot
LONGEST_WAIT = 10 * 365 * 86_400

log = structlog.get_logger()


def _result_of(outcome: Outcome, spec: Step) -> Result:
    if outcome.states is None:
        return Result.plain(outcome.output, cell_names(spec), outcome.evidence)
    return Result(outcome.output, outcome.evidence, outcome.states)


class Work:
    def __init__(self, run: ActiveRun, slot: Slot, item: OpenItem) -> None:
        self.run, self.step, self.item, self.settled = run, slot.step, item, slot.settled
        self.begun: Attempt | None = None
        self._is_parked = self._is_skipped = False
        self._document: DocumentText | None = None
        self._reviews: dict[str, Review] | None = None

    async def begin_in_batch(self) -> bool:
        """Begin the item's first attempt, if a batch can answer for it. False if it is skipped, or waits for OCR."""
        if not self.item.failures and not await self._is_settled_by_people():
            try:
                self.begun = await self._begin()
                self._is_skipped = self.begun is None
            except Waiting:
                self._is_parked = True
            except Failure:
                pass  # it will meet that again on its own
        return not (self._is_skipped or self._is_parked)

    def join(self, leader: int) -> None:
        self.item.batch_leader = leader
        self._put("running")

    async def see_through(self) -> None:
        item = self.item
        if self._is_parked:
            return None
        if self._is_skipped:
            return await self._end("skipped")
        if await self._is_settled_by_people():
            wanted = await self._is_wanted()
            return await self._end("succeeded", self._overruled(Result())) if wanted else await self._end("skipped")
        while True:
            spent = item.failures >= self.step.spec.most_attempts or (item.error and item.error["final"])
            if spent and self._have_people_given_all:  # the model was asked only to be measured
                item.error = None
                return await self._end("succeeded", self._overruled(Result()))
            if spent and not await self._ask_for_help():
                return await self._end("failed", self._overruled(Result()) if self._reviews else None)
            try:
                result = await self._try()
            except Rejected as rejection:
                item.error = {"kind": "goal", "code": "rejected", "message": str(rejection), "final": True}
                return await self._end("rejected")
            except Failure as failure:
                await self._note(failure)
            else:
                item.error = None
                return await self._end("skipped" if result is None else "succeeded", result)

    async def _is_settled_by_people(self) -> bool:
        """Whether they have given every cell, so that there is no work to do."""
        if self._reviews is None and self.item.corrections:
            snapshot, step = self.run.snapshot, self.step.record
            content = await self.run.lease.read(applicability.content_of, snapshot, step, self.item)
            self._reviews = applicability.standing(snapshot, step, self.item, content)
        spec, reviews = self.step.spec, self._reviews or {}
        has_work = any(review.leaves_work(spec, may_reuse=self.item.reuse) for review in reviews.values())
        return WHOLE in reviews or (not has_work and self._have_people_given_all)

    @property
    def _have_people_given_all(self) -> bool:
        reviews, reads_on = self._reviews or {}, self.step.spec.is_one_call
        given = {name for name, review in reviews.items() if review.is_whole or not reads_on}
        return bool(given) and given >= set(cell_names(self.step.spec))

    async def _is_wanted(self) -> bool:
        with contextlib.suppress(Failure):  # such as the unreadable file that they filled in for
            if self.step.spec.where is not None or (self.item.blob and self.step.spec.quotes):
                return await self._prepare(Attempt(self.run, self.step, self.item))
        return True

    async def _prepare(self, attempt: Attempt) -> bool:
        is_wanted = await attempt.prepare()
        self._document = attempt.document
        return is_wanted

    def _overruled(self, result: Result) -> Result:
        reviews, names = self._reviews or {}, cell_names(self.step.spec)
        if reviews and self.step.spec.quotes:
            result.evidence = result.evidence or {}
        standing = [WHOLE] if WHOLE in reviews else [name for name in names if name in reviews]
        if standing:
            overrule(self.step.spec, result, {name: self._in_place(reviews[name]) for name in standing})
        if reviews and WHOLE not in reviews:
            result.output = {name: result.output[name] for name in names if name in result.output} | result.output
        return result

    def _in_place(self, review: Review) -> Review:
        """They may have seen another reading of the file."""
        if not (self._document and review.own):
            return review
        own = replace(review.own, evidence=in_place(self._document, review.own.evidence))
        return replace(review, own=own, entries=in_place(self._document, review.entries))

    async def _begin(self) -> Attempt | None:
        """None if `where` skips the item."""
        self.run.signal.proceed()
        item = self.item
        attempt = Attempt(self.run, self.step, item)
        attempt.reviews = self._reviews or {}
        if item.attempts == item.attempt:
            await attempt.journal.load()
        item.attempts = item.attempt
        self._put("running")
        return attempt if await self._prepare(attempt) else None

    async def _try(self) -> Result | None:
        try:
            async with deadline(self.step.spec.timeout_seconds or self.run.services.settings.item_timeout):
                attempt, self.begun = self.begun or await self._begin(), None
                if attempt is None:
                    return None
                outcome = await self.step.strategy.run(attempt)
                result = self._overruled(_result_of(outcome, self.step.spec))
                await check(attempt, outcome, result)
                if outcome.keep:
                    outcome.keep()
                return result
        except (Failure, Rejected, Interruption):
            raise
        except Exception as error:  # a fault of ours fails this item, and no other
            log.exception("item_crashed", step=self.item.step, key=self.item.key)
            message = self.run.services.settings.redact(f"Perdure itself failed on this item: {error!r}")
            raise Failure("tool", "internal", clip(message, 500), final=True) from error

    async def _note(self, failure: Failure) -> None:
        item = self.item
        item.failures += 1
        item.error = failure.written()
        self._put("running")
        if failure.kind == "tool" and not failure.final and item.failures < self.step.spec.most_attempts:
            pause = backoff(self.run.services.settings.backoff_seconds, item.failures, LONGEST_BACKOFF, jitter=True)
            asked = failure.retry_after if isinstance(failure, NotDone) else None
            seconds = min(max(pause, asked or 0), LONGEST_WAIT)
            if seconds > LONGEST_NAP * self.run.services.settings.backoff_seconds:
                reason = f"'{clip(item.key, 100)}' is tried again after {seconds:,.0f} s: {clip(str(failure), 300)}"
                await self.run.park(item, Wait("retry_after", None, reason, seconds))
            await self.run.signal.sleep(seconds)

    async def _ask_for_help(self) -> bool:
        """Whether a person has given the item a hint and new attempts."""
        item = self.item
        if self.step.spec.on_failure != "ask" or not item.error or item.error["code"] == "approval_expired":
            return False
        request = {"question": f"'{item.key}' has failed. Give a hint to try again, or reject.", "error": item.error}
        subject = f"failure of {item.step} at {item.position}, round {item.round}, attempt {item.attempt}"
        try:
            decided = await people.ask(self.run, "question", subject, request, item=item)
        except Waiting:
            self.settled(item, "waiting")  # it counts toward the failures in a row
            raise
        except Failure as expired:
            item.error = expired.written()
            return False
        if decided.decision == "reject":
            return False
        item.earlier, item.failures, item.error, item.hint = item.earlier + item.failures, 0, None, decided.answer
        return True

    def _put(self, status: ItemStatus, result: Result | None = None) -> None:
        progress = Progress.of(self.item, status, version=self.step.record.version)
        if result:
            progress.output, progress.evidence = result.output, result.evidence
            progress.states, progress.reviewed = result.states, result.reviewed
            progress.followers = self.step.followers if status == "succeeded" else None
        self.run.lease.put_item("item_start" if status == "running" else "item_outcome", progress)

    async def _end(self, status: ItemStatus, result: Result | None = None) -> None:
        try:
            await self._record(status, result)
        except Failure as failure:
            self.item.error, status = failure.written(), "failed"
            await self._record(status, None)
        telemetry.ITEMS.labels(status).inc()
        self.settled(self.item, status)
        if status == "failed" and self.step.spec.on_failure == "abort":
            self.run.signal.notify()

    async def _record(self, status: ItemStatus, result: Result | None) -> None:
        if self.step.spec.tool_names:
            await self.step.ledger(self.run, self.item).leave_no_doubt()
        self._put(status, result)
        await self.run.lease.flush(self.item)
