"""One item from its first attempt to its outcome."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import structlog

from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.durable.attempt import Attempt, OpenStep, Outcome, Strategy
from ...core.durable.deadline import deadline
from ...core.durable.window import Settled
from ...core.spec.errors import Failure, Interruption, Rejected, Waiting
from ...core.spec.jsons import clip
from ...core.spec.states import ItemStatus
from ...core.spec.tools import NotDone
from ...core.store.records import Item
from ...core.system import telemetry
from .checking import check

LONGEST_BACKOFF = 300

log = structlog.get_logger()


@dataclass(frozen=True)
class Strategies:
    by_name: Mapping[str, Strategy]
    share_out: Callable[[list[Attempt]], Awaitable[None]]

    async def work(self, run: ActiveRun, step: OpenStep, taken: list[Item], settled: Settled) -> None:
        works = [_Work(run, step, item, self.by_name[step.spec.strategy], settled) for item in taken]
        if step.spec.batch == 1:
            await works[0].see_through()
            return
        firsts = [await work.for_batch() for work in works]
        await self.share_out([attempt for attempt in firsts if attempt])
        outcomes = await asyncio.gather(*(work.see_through() for work in works), return_exceptions=True)
        for error in sorted(filter(None, outcomes), key=lambda error: isinstance(error, Waiting)):
            raise error


@dataclass
class _Work:
    run: ActiveRun
    step: OpenStep
    item: Item
    strategy: Strategy
    settled: Settled
    begun: Attempt | None = None

    async def for_batch(self) -> Attempt | None:
        """The item's first attempt, begun, if a batch can answer for it."""
        if self.item.failures or self.item.correction is not None:
            return None
        try:
            self.begun = await self._begin()
        except Failure:
            return None  # it will meet that again on its own
        return self.begun

    async def see_through(self) -> None:
        item = self.item
        if item.correction is not None:
            return await self._end("succeeded", Outcome(**item.correction))
        while True:
            spent = item.failures >= self.step.spec.max_attempts or (item.error and item.error["final"])
            if spent and not await self._ask_for_help():
                return await self._end("failed")
            try:
                outcome = await self._try()
            except Rejected as rejection:
                item.error = {"kind": "goal", "code": "rejected", "message": str(rejection), "final": True}
                return await self._end("rejected")
            except Failure as failure:
                await self._note(failure)
            else:
                item.error = None
                return await self._end("skipped" if outcome is None else "succeeded", outcome)

    async def _begin(self) -> Attempt | None:
        """None if `where` skips the item."""
        self.run.proceed()
        item = self.item
        attempt = Attempt(self.run, self.step, item)
        if item.attempts == item.attempt:
            await attempt.journal.load()
        item.attempts = item.attempt
        self._put("running")
        return attempt if await attempt.prepare() else None

    async def _try(self) -> Outcome | None:
        try:
            async with deadline(self.step.spec.timeout_seconds or self.run.services.settings.item_timeout):
                attempt, self.begun = self.begun or await self._begin(), None
                if attempt is None:
                    return None
                outcome = await self.strategy(attempt)
                await check(attempt, outcome)
                return outcome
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
        if failure.kind == "tool" and not failure.final and item.failures < self.step.spec.max_attempts:
            backoff = self.run.services.settings.backoff_seconds * 2**item.failures * random.uniform(0.5, 1)
            asked = failure.retry_after if isinstance(failure, NotDone) else None
            await self.run.sleep(min(max(backoff, asked or 0), LONGEST_BACKOFF))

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
        if decided["decision"] == "reject":
            return False
        item.earlier, item.failures, item.error, item.hint = item.earlier + item.failures, 0, None, decided["answer"]
        return True

    def _put(self, status: ItemStatus, outcome: Outcome | None = None) -> None:
        item = self.item
        row = {
            "step": item.step, "position": item.position, "key": item.key, "round": item.round, "status": status,
            "attempts": item.attempts, "earlier": item.earlier, "failures": item.failures, "error": item.error,
            "hint": item.hint, "version": self.step.record.version,
        }  # fmt: skip
        if outcome:
            row |= {"output": outcome.output, "evidence": outcome.evidence, "followers": self.step.followers}
        self.run.lease.put_item("item_start" if status == "running" else "item_outcome", row)

    async def _end(self, status: ItemStatus, outcome: Outcome | None = None) -> None:
        if self.step.spec.tool_names:
            try:
                await self.step.ledger(self.run, self.item).leave_no_doubt()
            except Failure as failure:
                status, outcome, self.item.error = "failed", None, failure.written()
        self._put(status, outcome)
        await self.run.lease.flush()
        telemetry.ITEMS.labels(status).inc()
        self.settled(self.item, status)
        if status == "failed" and self.step.spec.on_failure == "abort":
            self.run.changed.set()
