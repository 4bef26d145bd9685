"""The actions of one attempt: each is decided, allowed, recorded as intended, sent, and its outcome made sure of."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

from ...runs import doubts
from ...spec.backoff import backoff
from ...spec.errors import Failure, Halted, Rejected, Waiting
from ...spec.job import Grant
from ...spec.jsons import Row, digest
from ...spec.states import Wait
from ...spec.tools import Args, NotDone, Survey, Tool, ToolCall, Unreachable
from ...store import approvals, items
from ...store.moves import action_moves, approval_moves
from ...store.moves.action_moves import Settlement
from ...store.pulses import pulse_of
from ...store.records import Effect
from ...system import telemetry
from ...tools.invocation import check_credential, run_tool
from .. import people
from ..deadline import clock_stopped
from ..inputs.step_data import StoredData
from ..probes import has_happened
from . import restores
from .precedents import Precedents
from .verdicts import Ask, Done, GivenUp, InDoubt, Proposal, Send, SendAgain, decide_after_survey, is_ours

# Both are multiples of the setting `backoff_seconds`.
REST = 20  # what a failing host is given to recover, and a slow one to finish
LONGEST_REST = 600  # between tries at a receiver that is away
_DAY = 86_400


def is_assumed(result: object) -> bool:
    """The action happened, as a check or a person found, but its own answer was lost."""
    return isinstance(result, dict) and result.keys() == {"confirmed_by"}


@dataclass(frozen=True)
class _Try:
    """One sending of an action: the one on record, or the next."""

    tool: Tool
    call: ToolCall
    effect: Effect
    follows_doubt: bool = False  # the try before it has an unknown outcome
    edited_in: int | None = None  # the approval
    is_owed: bool = False  # a person wants it sent again, and no attempt of the item will come back to it

    @classmethod
    def of(cls, tool: Tool, call: ToolCall, effect: Effect) -> "_Try":
        return cls(tool, replace(call, args=effect.args, idempotency_key=effect.key), effect)

    @property
    def host(self) -> str:
        return self.tool.destination(self.call.args) or self.tool.name

    @property
    def is_idempotent(self) -> bool:
        return self.tool.idempotent or self.call.grant.idempotent

    @property
    def is_under_way(self) -> bool:
        """It was given up, but its code cannot be stopped."""
        return self.tool.under_way(self.effect.key)


class Ledger:
    def __init__(self, past: Precedents) -> None:
        self._past, self._run, self._step, self._item = past, past.run, past.step, past.item
        self._done: Counter[tuple[str, str]] = Counter()
        self.sent: dict[tuple[str, str], Args] = {}  # by tool and proposal: a person may have edited the arguments
        self.beside: set[tuple[str, str]] = set()  # see `Proposal`

    @property
    def has_acted(self) -> bool:
        return self._done.total() > 0

    def count(self, tool_name: str, args: Args) -> None:
        self._done[tool_name, digest(args)] += 1

    async def was_begun(self, tool_name: str, args: Args) -> bool:
        recorded = await self._past.of_item(tool_name)
        return any(effect.proposal == digest(args) and effect.status != "not_done" for effect in recorded)

    async def perform(self, tool: Tool, call: ToolCall) -> Any:
        """The result of the action, whether it is done now or was before."""
        patient_until = time.monotonic() + call.settings.tool_timeout
        while True:
            proposal = await self._propose(tool, call)
            survey = await self._survey(tool, call)
            past = await self._past.of_proposal(tool.name, proposal.hash)
            match decide_after_survey(proposal, past, survey):
                case Done(effect):
                    await self._note_found(effect, proposal)
                    self.sent[tool.name, proposal.hash] = effect.args
                    return effect.result
                case GivenUp(effect):
                    raise Rejected(f"{effect.settled_by} gave up this action, whose outcome is unknown.")
                case InDoubt(effect) if time.monotonic() < patient_until and await self._may_be_under_way(effect):
                    with clock_stopped():
                        await self._run.signal.sleep(call.settings.backoff_seconds)
                    continue
                case InDoubt(effect) if await self._needs_an_answer(last := _Try.of(tool, call, effect)):
                    await self._resolve(last, None)
                    continue
                case InDoubt(effect) | SendAgain(effect):
                    following = self._again(_Try.of(tool, call, effect))
                case Send(key, tries, allowed_by):
                    following = self._new(tool, call, proposal, key, tries, allowed_by)
                case Ask() as verdict:
                    following = await self._approved(tool, call, proposal, verdict, survey)
            self.sent[tool.name, proposal.hash] = following.call.args
            if await self._begin(following) and (sent := await self._send(following)):
                return sent.result

    async def leave_no_doubt(self) -> None:
        """Before the item ends. After a crash or a replan it may not have come back to an action that it had begun."""
        tools, grants = self._run.services.toolbox.tools, self._run.record.job.tools
        for name in self._step.spec.tool_names:
            if name in tools and name in grants:
                await self.tie_up(tools[name], grants[name])

    async def tie_up(self, tool: Tool, grant: Grant) -> None:
        """Settle the item's actions of unknown outcome with this tool, and send those that a person wants again."""
        if tool.idempotent or grant.idempotent:
            return
        run = self._run
        call = ToolCall({}, grant, run.services.settings, StoredData(run, self._step, self._item, may_wait=False))
        for effect in await self._past.of_item(tool.name):
            if is_ours(effect, self._step.id, run.snapshot.steps):
                await self._tie_up(_Try.of(tool, call, effect))

    async def _tie_up(self, last: _Try) -> None:
        if last.effect.status == "begun" and not last.effect.is_given_up:
            if await self._resolve(last, None):  # the ledger has moved on, perhaps by a person's word
                await self.tie_up(last.tool, last.call.grant)
        elif last.effect.send_again and await self._begin(following := self._again(last)):
            await self._send(replace(following, is_owed=True))

    async def _note_found(self, effect: Effect, proposal: Proposal) -> None:
        """So that the next attempt is compared with this one. A tool step's own last action needs no note."""
        if not (proposal.is_only_action and effect.run_id == proposal.run_id and not effect.found_in):
            await self._run.lease.write_shared(action_moves.note_found, effect.key, proposal.run_id, proposal.attempt)

    async def _propose(self, tool: Tool, call: ToolCall) -> Proposal:
        step = self._step
        return Proposal(
            lineage=self._run.record.lineage,
            identity=self._item.identity,
            step=step.id,
            tool=tool.name,
            hash=digest(call.args),
            contents=await tool.contents(call) if tool.contents else None,
            grant=call.grant,
            trusted=step.trusted,
            as_written=step.trusted and step.spec.tool is not None,
            done_before=self._done,
            beside=self.beside,
            overwrites=tool.overwrites,
            night_began=None if self._item.identity else self._run.record.night_began,
            attempt=self._item.attempt_order,
            is_only_action=step.spec.tool is not None,
            ancestors=self._run.record.ancestors,
            forked_at=self._run.record.created_at,
            run_id=self._run.record.id,
        )

    async def _survey(self, tool: Tool, call: ToolCall) -> Survey:
        try:
            return await tool.survey(call) if tool.survey else Survey()
        except Unreachable as away:
            seconds = REST * call.settings.backoff_seconds
            await self._run.park(self._item, Wait("retry_after", None, f"{str(away).rstrip('.')}.", seconds))

    def _new(self, tool: Tool, call: ToolCall, proposal: Proposal, key: str, tries: int, allowed_by: str) -> _Try:
        what = proposal.identity, tool.name, proposal.hash, proposal.contents
        where = self._run.record.id, self._item.step, self._item.key
        effect = Effect(key, *what, *where, call.args, tries + 1, allowed_by, sent_in=proposal.attempt)
        return _Try(tool, replace(call, idempotency_key=key, contents=proposal.contents), effect)

    def _again(self, last: _Try) -> _Try:
        was = last.effect
        ordered_by = was.settled_by if was.send_again and is_assumed(was.result) else None  # a person's `redo`
        allowed_by = ordered_by or was.allowed_by
        step, attempt = self._item.step, self._item.attempt_order
        effect = replace(was, step=step, tries=was.tries + 1, allowed_by=allowed_by, status="begun", sent_in=attempt)
        return replace(last, effect=effect, follows_doubt=was.status == "begun")

    async def _approved(self, tool: Tool, call: ToolCall, proposal: Proposal, verdict: Ask, survey: Survey) -> _Try:
        request: Row = {"tool": tool.name, "args": call.args} | self._run.record.shown_check
        subject = digest(
            self._step.id, proposal.identity, tool.name, proposal.hash, self._done[tool.name, proposal.hash]
        )
        if earlier := verdict.earlier:  # an approval given before that was done does not cover this
            request["already_done"] = {field: getattr(earlier, field) for field in ("step", "tool", "args", "status")}
            subject = digest(subject, earlier.key)
        if tool.overwrites:  # each writing is asked about on its own
            subject = digest(subject, verdict.key)
        if tool.preview:
            request["preview"] = await tool.preview(call)
        covers = proposal.contents
        if survey.concerns:
            request["concerns"] = list(survey.concerns.values())
            covers = digest(covers, sorted(survey.concerns))
            call = replace(call, accepted=frozenset(survey.concerns))
        decided = await people.ask(self._run, "tool", subject, request, item=self._item, covers=covers)
        if decided.decision == "reject":
            raise Rejected(f"{decided.decided_by} rejected this action. {decided.comment or ''}".strip())
        call = call if decided.args is None else replace(call, args=decided.args)
        following = self._new(tool, call, proposal, verdict.key, verdict.tries, decided.decided_by or "")
        if decided.args is None:
            return following
        contents = await tool.contents(call) if tool.contents else None
        return replace(following, call=replace(following.call, contents=contents), edited_in=decided.id)

    async def _may_be_under_way(self, effect: Effect) -> bool:
        """A run and its fork can work at once, and a check made now would miss what the other is sending."""
        if effect.run_id == self._run.record.id or await self._run.lease.read(approvals.is_in_question, effect.doubt):
            return False
        other = await self._run.lease.read(pulse_of, effect.run_id)
        return other is not None and other.status == "running"

    async def _needs_an_answer(self, last: _Try) -> bool:
        """An idempotent action is simply sent again, unless a person has already been asked about it."""
        return not last.is_idempotent or await self._run.lease.read(approvals.is_in_question, last.effect.doubt)

    async def _begin(self, following: _Try) -> bool:
        """Put the try on record. False if the ledger has moved on meanwhile, and the action must be decided anew."""
        run, item, rpm = self._run, self._item, following.call.grant.rpm
        check_credential(run.services.settings, following.call.grant, run.record.workspace)

        async def unless_closed() -> None:
            if not run.hosts.admits(following.host, tried_before=following.effect.tries > 1):
                await run.park(item, Wait("destination", following.host))

        if rpm:
            await unless_closed()
            with clock_stopped():
                await run.pace_tool(following.tool.name, rpm)
        run.signal.proceed()
        await unless_closed()
        if await run.lease.begin_action(item, following.effect):
            return await restores.may_send(run, item, following.effect)
        if not await run.lease.read(items.is_current, run.record.id, item):
            raise Halted  # a person has started the item over
        return False

    async def _send(self, this: _Try) -> Settlement | None:
        """None unless the receiver answered that it is done."""
        run, name = self._run, this.tool.name
        await run.lease.confirm()
        try:
            # The item's deadline would cancel the call and treat no doubt. As the tool's own, it ends in a Failure.
            with clock_stopped() as seconds_left, telemetry.tool_span(name, run.record.thread_id):
                result = await run_tool(this.tool, this.call, seconds_left)
        except Failure as failure:
            is_still_owed = this.is_owed and not failure.final
            if isinstance(failure, Unreachable) or (isinstance(failure, NotDone) and is_still_owed):
                await self._wait_for_receiver(this, failure)
            # A refusal now says nothing about an earlier try whose outcome is unknown.
            if isinstance(failure, NotDone) and not this.follows_doubt:
                telemetry.ACTIONS.labels(name, "not_done").inc()
                await self._settle(this, "not_done", failure.written(), "receiver")
                if failure.final and this.edited_in:  # or every retry would send the same mistake
                    await run.lease.write("approval", approval_moves.retire, this.edited_in)
                raise
            telemetry.ACTIONS.labels(name, "unknown").inc()
            with clock_stopped():
                await self._after_unknown(this, failure)
            return None
        telemetry.ACTIONS.labels(name, "done").inc()
        if run.hosts.answered(this.host):
            run.signal.notify()
        return await self._settle(this, "done", result, "receiver")

    async def _wait_for_receiver(self, this: _Try, cause: NotDone) -> NoReturn:
        if not this.follows_doubt:
            await self._settle(this, "not_done", cause.written(), "receiver", again=this.is_owed)
        seconds = backoff(1, this.effect.tries, LONGEST_REST) * this.call.settings.backoff_seconds
        seconds = max(seconds, min(cause.retry_after or 0, _DAY))
        await self._run.park(self._item, Wait("retry_after", None, f"{str(cause).rstrip('.')}.", seconds))

    async def _after_unknown(self, last: _Try, cause: Failure) -> None:
        """Returns only if the outcome is now known or a person has said what to do."""
        run, pause = self._run, self._run.services.settings.backoff_seconds
        if await self._returned_late(last):
            return
        run.hosts.doubt(last.host, self._item.place)
        if last.is_idempotent and not last.is_under_way:
            await run.signal.sleep(pause)  # the receiver may still be at work on it
        elif await self._resolve(last, cause):
            return
        if run.hosts.is_failing(last.host):
            run.hosts.rest(last.host)
            await run.park(self._item, Wait("destination", last.host, f"{last.host} is failing: {cause}", REST * pause))
        raise Failure("tool", "action_failed", str(cause), final=cause.final)

    async def _returned_late(self, last: _Try) -> bool:
        """Waits a while for a call that goes on after its timeout, and records its result if it gives one."""
        if last.tool.late_result is None:
            return False
        settings = last.call.settings
        patient = settings.model_copy(
            update={"tool_timeout": max(settings.tool_timeout, REST * settings.backoff_seconds)}
        )
        try:
            result = await run_tool(replace(last.tool, run=last.tool.late_result), replace(last.call, settings=patient))
        except Failure:
            return False
        await self._settle(last, "done", result, "receiver")
        return True

    async def _resolve(self, last: _Try, cause: Failure | None) -> bool:
        """Find out whether a try happened, from a check or else a person. False if a check found that it did not."""
        run = self._run
        with clock_stopped():
            happened = await self._verify(last)
            if happened is False:  # the request may still be on its way, or the receiver at work on it
                await run.signal.sleep(REST * run.services.settings.backoff_seconds)
                happened = await self._verify(last)
        if happened is not None:
            await self._settle(last, "done" if happened else "not_done", {"confirmed_by": "verify"}, "verify")
            return happened
        why = str(cause or "The worker stopped before the outcome was recorded.")
        why += " Its code was still running then, and may yet act." if last.is_under_way else ""
        blocks = last.host if run.hosts.is_failing(last.host) else None
        if not await run.lease.write("approval", doubts.ask, run.record.id, self._item, last.effect, why, blocks):
            return True
        if blocks:
            run.hosts.block(blocks)
        raise Waiting

    async def _verify(self, last: _Try) -> bool | None:
        """None if there is no check, it cannot be made, or a person has been asked already."""
        run, call, verify = self._run, last.call, last.tool.verify
        if not (call.grant.verify or verify) or await run.lease.read(approvals.is_in_question, last.effect.doubt):
            return None
        if last.is_under_way:
            return None  # a "no" would mean only "not yet"
        try:
            if call.grant.verify:
                scope = {"args": call.args, "idempotency_key": last.effect.key, "key": self._item.key}
                return await has_happened(run, call.grant.verify, scope, call.data)
            return bool(await run_tool(replace(last.tool, run=verify), call)) if verify else None
        except Failure:
            return None

    async def _settle(
        self, this: _Try, status: Literal["done", "not_done"], result: object, by: str, *, again: bool = False
    ) -> Settlement:
        settlement = Settlement(this.effect.key, this.effect.tries, status, result, by, again)
        await self._run.lease.settle_action(self._item, settlement)
        return settlement
