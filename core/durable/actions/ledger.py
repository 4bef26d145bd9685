"""Actions on the outside world: allowed first, recorded as intended, sent once, and never guessed at.

An action's key is derived from the run's lineage, the item, the tool, the arguments and their occurrence. It names
no step, attempt or position, so a retry, a renamed step, a moved row or a fork finds the action already done.
"""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from ...spec.errors import Failure, Halted, Rejected, Suspended
from ...spec.jsons import Row, digest
from ...spec.tools import Args, NotDone, Tool, ToolCall
from ...store import approvals, effects, items, runs
from ...store.database import Connection
from ...system import telemetry
from ...tools.calling import run_tool
from .. import people
from ..data import StoredData
from ..deadline import clock_stopped
from ..probes import probe_problem
from .precedents import Precedents

DOUBTS_IN_A_ROW = 3  # items whose action a host leaves in doubt, before it gets no more
REST = 20  # back-offs: what a failing host is given to recover, and a slow one to finish


def is_assumed(result: Any) -> bool:
    """The action happened, as a check or a person found, but its own answer was lost."""
    return isinstance(result, dict) and result.keys() == {"confirmed_by"}


@dataclass
class _Action:
    tool: Tool
    call: ToolCall
    proposal: str
    key: str
    contents: str | None = None
    tries: int = 0
    status: str | None = None
    result: Any = None
    allowed_by: str | None = None
    begun_by: int | None = None  # the run
    earlier: Row | None = None  # a like action that was done, because of which a person must be asked
    edited_in: int | None = None  # the approval

    @classmethod
    def recorded(cls, tool: Tool, call: ToolCall, row: Row) -> "_Action":
        call = replace(call, args=call.args if row["status"] == "not_done" else row["args"], idempotency_key=row["key"])
        state = {name: row[name] for name in ("proposal", "key", "contents", "tries", "status", "result", "allowed_by")}
        return cls(tool, call, **state, begun_by=row["run_id"] if row["status"] == "begun" else None)

    @property
    def host(self) -> str:
        return self.tool.destination(self.call.args) or self.tool.name


class Ledger:
    """The actions of one attempt."""

    def __init__(self, past: Precedents) -> None:
        self._past, self._run, self._step, self._item = past, past.run, past.step, past.item
        self._done: Counter[tuple[str, str]] = Counter()

    @property
    def has_acted(self) -> bool:
        return self._done.total() > 0

    def count(self, tool_name: str, args: Args) -> None:
        self._done[tool_name, digest(args)] += 1

    async def was_begun(self, tool_name: str, args: Args) -> bool:
        recorded = await self._past.of_item(tool_name)
        return any(row["proposal"] == digest(args) and row["status"] != "not_done" for row in recorded)

    async def perform(self, tool: Tool, call: ToolCall) -> Any:
        """The result of the action, whether it is done now or was before."""
        patient_until = time.monotonic() + call.settings.tool_timeout
        while True:
            action = await self._find(tool, call)
            if action.status == "done":
                return action.result
            if await self._may_be_under_way(action) and time.monotonic() < patient_until:
                with clock_stopped():
                    await self._run.sleep(call.settings.backoff_seconds)
                continue
            if action.status == "begun" and not _is_idempotent(action):
                await self._resolve(action, None)
                continue
            if action.status != "begun":
                await self._allow(action)
            if await self._begin(action) and await self._send(action):
                return action.result

    async def leave_no_doubt(self) -> None:
        """Before the item ends. After a crash or a replan it may not have come back to an action that it had begun."""
        run, grants = self._run, self._run.record.job.tools
        for name in self._step.spec.tool_names:
            tool = run.services.toolbox.tools.get(name)
            if tool is None or name not in grants or tool.idempotent or grants[name].idempotent:
                continue
            for row in await self._past.of_item(name):
                if row["status"] == "begun" and self._past.is_ours(row):
                    call = ToolCall({}, grants[name], run.services.settings, StoredData(run, self._step, self._item))
                    action = _Action.recorded(tool, call, row)
                    with contextlib.suppress(Rejected):
                        redo = await self._resolve(action, None) and action.status == "not_done"
                        if redo and await self._begin(action):
                            await self._send(action)

    async def _find(self, tool: Tool, call: ToolCall) -> _Action:
        past, item, proposal = self._past, self._item, digest(call.args)
        contents = await tool.contents(call) if tool.contents else None
        recorded = await past.of_item(tool.name)
        ours = list(filter(past.is_ours, recorded))
        proposed = [row for row in recorded if row["proposal"] == proposal]
        same = [row for row in proposed if row in ours and (row["contents"] == contents or row["status"] == "not_done")]
        if (repeat := self._done[tool.name, proposal]) < len(same):
            action = _Action.recorded(tool, call, same[repeat])
        else:
            occurrence = sum(row["identity"] == item.identity for row in proposed)
            key = digest(self._run.record.lineage, item.identity, tool.name, proposal, occurrence)
            action = _Action(tool, replace(call, idempotency_key=key), proposal, key)
        action.contents = contents
        changed = [row for row in ours if row not in same and not self._done[tool.name, row["proposal"]]]
        moved = [row for row in await past.of_moved(tool.name, proposal) if past.is_ours(row) and row not in ours]
        twins = [] if self._step.trusted else [row for row in proposed if row not in ours]
        if fallback := self._step.spec.fallback_tool:  # a tool and its fallback do the same thing
            other = self._step.spec.tool if tool.name == fallback else fallback
            changed += filter(past.is_ours, await past.of_item(other or fallback))
        begun = [row for row in changed + moved + twins if row["status"] != "not_done"]
        action.earlier = max(begun, key=lambda row: row["id"], default=None)
        return action

    async def _may_be_under_way(self, action: _Action) -> bool:
        """A run and its fork can work at once, and a check made now would miss what the other is sending."""
        if action.begun_by is None or action.begun_by == self._run.record.id:
            return False
        other = await self._run.lease.read(runs.pulse, action.begun_by)
        return other is not None and other["status"] == "running"

    async def _allow(self, action: _Action) -> None:
        approval, name = action.call.grant.approval, action.tool.name
        as_written = self._step.trusted and self._step.spec.strategy == "tool"
        if action.earlier is None and (approval == "unattended" or (approval == "never" and as_written)):
            action.allowed_by = f"grant:{approval}"
            return
        request: Row = {"tool": name, "args": action.call.args}
        subject = digest(self._step.id, self._item.identity, name, action.proposal, self._done[name, action.proposal])
        if action.earlier:  # an approval given before that was done does not cover this
            request["already_done"] = {field: action.earlier[field] for field in ("step", "tool", "args", "status")}
            subject = digest(subject, action.earlier["key"])
        decided = await people.ask(self._run, "tool", subject, request, item=self._item)
        if decided["decision"] == "reject":
            raise Rejected(f"{decided['decided_by']} rejected this action. {decided['comment'] or ''}".strip())
        if decided["decision"] == "edit":
            action.call, action.edited_in = replace(action.call, args=decided["args"]), decided["id"]
        action.allowed_by = decided["decided_by"]

    async def _begin(self, action: _Action) -> bool:
        run, item, rpm = self._run, self._item, action.call.grant.rpm
        if rpm:
            with clock_stopped():
                await run.pace(f"tool {run.record.lineage} {action.tool.name}", 60 / rpm)
        run.proceed()
        intent = {
            "key": action.key, "lineage": run.record.lineage, "identity": item.identity, "tool": action.tool.name,
            "proposal": action.proposal, "contents": action.contents, "run_id": run.record.id, "step": item.step,
            "item_key": item.key, "args": action.call.args, "tries": action.tries + 1, "allowed_by": action.allowed_by,
        }  # fmt: skip

        async def record(conn: Connection) -> bool:
            if action.host in await approvals.blocked_hosts(conn, run.record.id):
                raise Suspended(f"{action.host} has left several actions in doubt.")
            if not await items.is_current(conn, run.record.id, item):
                raise Halted  # a person has started the item over
            return await effects.begin(conn, intent)

        return await run.lease.write("intent", record)

    async def _send(self, action: _Action) -> bool:
        """Whether the receiver answered that it is done."""
        run, name = self._run, action.tool.name
        await run.lease.confirm()
        action.tries += 1
        try:
            # The item's deadline would cancel the call and treat no doubt. As the tool's own, it ends in a Failure.
            with clock_stopped() as seconds_left, telemetry.tool_span(name, run.record.thread_id):
                action.result = await run_tool(action.tool, action.call, seconds_left)
        except Failure as failure:
            # A refusal now says nothing about an earlier try whose outcome is unknown.
            if isinstance(failure, NotDone) and action.status != "begun":
                telemetry.ACTIONS.labels(name, "not_done").inc()
                await self._settle(action, "not_done", failure.written(), "receiver")
                if failure.final and action.edited_in:  # or every retry would send the same mistake
                    await run.lease.write("approval", approvals.retire, action.edited_in)
                raise
            telemetry.ACTIONS.labels(name, "unknown").inc()
            with clock_stopped():
                await self._after_unknown(action, failure)
            return False
        telemetry.ACTIONS.labels(name, "done").inc()
        run.doubted.pop(action.host, None)
        run.host_was_failing = False
        await self._settle(action, "done", action.result, "receiver")
        return True

    async def _after_unknown(self, action: _Action, cause: Failure) -> None:
        """Returns only if the outcome is now known or a person has said what to do."""
        run, settings = self._run, self._run.services.settings
        run.doubted[action.host].add((self._item.step, self._item.position))
        if _is_idempotent(action):
            await run.sleep(settings.backoff_seconds)  # the receiver may still be at work on it
        elif await self._resolve(action, cause):
            return
        if run.host_was_failing or len(run.doubted[action.host]) >= DOUBTS_IN_A_ROW:
            raise Suspended(f"{action.host} is failing: {cause}", REST * settings.backoff_seconds)
        raise Failure("tool", "action_failed", str(cause), final=cause.final)

    async def _resolve(self, action: _Action, cause: Failure | None) -> bool:
        """Find out whether an action in doubt happened. False if a check found that it did not."""
        with clock_stopped():
            happened = await self._verify(action)
            if happened is False:  # the request may still be on its way, or the receiver at work on it
                await self._run.sleep(REST * self._run.services.settings.backoff_seconds)
                happened = await self._verify(action)
        if happened is not None:
            await self._settle(action, "done" if happened else "not_done", {"confirmed_by": "verify"}, "verify")
            return happened
        request = {
            "tool": action.tool.name,
            "args": action.call.args,
            "idempotency_key": action.key,
            "cause": str(cause or "The worker stopped before the outcome was recorded."),
            "blocks": action.host if len(self._run.doubted[action.host]) >= DOUBTS_IN_A_ROW else None,
        }
        decided = await people.ask(self._run, "in_doubt", f"{action.key}:{action.tries}", request, item=self._item)
        self._run.doubted.pop(action.host, None)
        who = decided["decided_by"]
        if decided["decision"] == "reject":
            raise Rejected(f"{who} gave up this action, whose outcome is unknown.")
        await self._settle(action, "done" if decided["decision"] == "done" else "not_done", {"confirmed_by": who}, who)
        return True

    async def _verify(self, action: _Action) -> bool | None:
        """None if there is no check, it cannot be made, or a person has been asked already."""
        run, call, verify = self._run, action.call, action.tool.verify
        if not (call.grant.verify or verify):
            return None
        if await run.lease.read(approvals.about, run.record.id, f"{action.key}:{action.tries}"):
            return None
        try:
            if call.grant.verify:
                scope = {"args": call.args, "idempotency_key": action.key, "key": self._item.key}
                return await probe_problem(run, call.grant.verify, scope, call.data) is None
            return verify and bool(await run_tool(replace(action.tool, run=verify), call))
        except Failure:
            return None

    async def _settle(self, action: _Action, status: Any, result: Any, settled_by: str) -> None:
        await self._run.lease.write("action_outcome", effects.settle, action.key, status, result, settled_by)
        action.status = status


def _is_idempotent(action: _Action) -> bool:
    return action.tool.idempotent or action.call.grant.idempotent
