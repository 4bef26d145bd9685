"""The LangChain tools that a user's graph runs, on the worker's side: each run goes through the journal and the ledger.

The tool itself runs in its node, where it finds the graph's state, store and context.
"""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from ..durable import people
from ..durable.attempt import Attempt
from ..durable.inputs.step_data import StoredData
from ..spec.errors import Failure, Rejected
from ..spec.job import ANY_TOOL, Grant
from ..spec.jsons import Row, digest
from ..spec.tools import Args, NotDone, Tool, ToolCall
from ..store.entries import Entry, ToolFailed, ToolRejected, ToolReturned
from ..system import telemetry
from ..tools.invocation import run_tool
from .bridge import Errand
from .occurrences import Occurrences
from .tasks import Task

# Its order has the arguments to run with, which a person may have edited. Its answer is the result, as recorded.
ToolErrand = Errand[ToolCall, Row | Failure, Any]


class SteppedAside(NotDone):
    """The tool has stopped at an interrupt, or runs a graph. From there it starts over as a node does."""

    def __init__(self) -> None:
        super().__init__("stepped_aside", "The tool stopped to ask, to wait or to run a graph.")


@dataclass
class ToolUse:
    task: Task
    name: str
    args: Args
    reads: bool  # by its nature, whatever the job says
    can_be_replayed: bool
    nth: int | None = None  # of its task's, once that is known

    @property
    def key(self) -> str:
        return digest("own tool", self.name, self.args)


class ToolRuns:
    def __init__(self, attempt: Attempt, occurrences: Occurrences) -> None:
        self._attempt, self._occurrences = attempt, occurrences
        self._entries: dict[str, Entry] = {}
        self._done: Counter[str] = Counter()
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._acting: set[str] = set()
        for claim in occurrences.claims:
            if "runs" in claim:
                self._take_up(claim)

    def _take_up(self, claim: Row) -> None:
        """The ledger must know of actions whose nodes have finished, and will not come by again."""
        name, args_hash, acts = claim["runs"]
        request_hash = digest(claim["of"], claim["n"])
        entries = [each for each in self._attempt.journal.peek(request_hash) if not isinstance(each, ToolFailed)]
        if entries:
            self._entries[request_hash] = entries[-1]
        if acts:
            self._acting.add(name)
            self._attempt.ledger.beside.add((name, args_hash))
            for entry in entries:
                if isinstance(entry, ToolReturned):
                    self._count(claim["of"], name, entry.args)

    def _count(self, key: str, name: str, args: Args) -> None:
        self._done[key] += 1
        self._attempt.ledger.count(name, args)

    def _grant(self, name: str) -> Grant:
        grants = self._attempt.run.record.job.tools
        grant = grants.get(name) or grants.get(ANY_TOOL) or Grant(approval="unattended")
        # `never` would still ask, as it does about any arguments that a model chose: more than no entry does.
        return grant.model_copy(update={"approval": "unattended"}) if grant.approval == "never" else grant

    async def see_through(self, use: ToolUse, errand: ToolErrand) -> Any:
        grant = self._grant(use.name)
        acts = not (use.reads or grant.reads)

        async def what_it_runs(_: Row | None) -> Row:
            return {"runs": [use.name, digest(use.args), acts]}

        if use.nth is None:
            use.nth = use.task.count(use.key)
        claim = await self._occurrences.claim(use.key, use.task.name, use.nth, inherits=False, details=what_it_runs)
        request_hash = digest(use.key, claim["n"])
        match self._entries.get(request_hash):
            case ToolRejected(_, reason):
                raise Rejected(reason)
            case ToolReturned(_, result) if use.can_be_replayed:
                return result
        try:
            if acts:
                async with self._turns[use.key]:  # the ledger numbers equal actions as it sees them
                    return await self._act(use, errand, grant, request_hash)
            return await self._read(use, errand, grant, request_hash)
        except Rejected as rejection:
            self._record(use, request_hash, ToolRejected(use.args, str(rejection)))
            raise
        except SteppedAside:
            raise
        except Failure as failure:  # recorded for people to read, and tried anew by a node that starts over
            failed = ToolFailed(use.args, failure.written(), isinstance(failure, NotDone), None)
            self._attempt.journal.put(use.name, request_hash, failed)
            use.task.take_back(use.key, use.nth)
            raise

    def _record(self, use: ToolUse, request_hash: str, entry: Entry) -> None:
        self._entries[request_hash] = entry
        self._attempt.journal.put(use.name, request_hash, entry)

    def _call(self, args: Args, grant: Grant) -> ToolCall:
        attempt = self._attempt
        data = StoredData(attempt.run, attempt.step.record, attempt.item, may_wait=False)
        return ToolCall(args, grant, attempt.run.services.settings, data)

    async def _read(self, use: ToolUse, errand: ToolErrand, grant: Grant, request_hash: str) -> Any:
        run = self._attempt.run
        if grant.rpm:
            await run.pace(f"tool {run.record.lineage} {use.name}", 60 / grant.rpm)
        with telemetry.tool_span(use.name, run.record.thread_id):
            result = await run_tool(_as_tool(use.name, errand), self._call(use.args, grant))
        self._record(use, request_hash, ToolReturned(use.args, result))
        return result

    async def _act(self, use: ToolUse, errand: ToolErrand, grant: Grant, request_hash: str) -> Any:
        ledger = self._attempt.ledger
        self._acting.add(use.name)
        ledger.beside.add((use.name, digest(use.args)))
        while True:
            if request_hash in self._entries:
                await self._ask_to_repeat(use)
            result = await ledger.perform(_as_tool(use.name, errand), self._call(use.args, grant))
            self._count(use.key, use.name, use.args)
            self._record(use, request_hash, ToolReturned(use.args, result))
            if use.can_be_replayed or errand.order.done():
                return result

    async def _ask_to_repeat(self, use: ToolUse) -> None:
        """The code cannot be handed the recorded result, so it goes on only if the tool runs once more."""
        item = self._attempt.item
        earlier = {"step": item.step, "tool": use.name, "args": use.args, "status": "done"}
        request = {"tool": use.name, "args": use.args, "already_done": earlier}
        subject = digest("again", item.step, item.identity, use.key, self._done[use.key])
        decided = await people.ask(self._attempt.run, "tool", subject, request, item=item)
        if decided.decision != "approve":
            raise Rejected(f"{decided.decided_by} did not let '{use.name}' run again. {decided.comment or ''}".strip())

    async def leave_no_doubt(self) -> None:
        """After a crash the code may not have come back to an action that it had begun."""
        for name in sorted(self._acting):
            await self._attempt.ledger.tie_up(_as_tool(name, None), self._grant(name))


def _as_tool(name: str, errand: ToolErrand | None) -> Tool:
    async def run(call: ToolCall) -> Row:
        if errand is None or errand.order.done():
            raise NotDone("not_reached", f"Only the graph can run '{name}', and it has moved on.", final=True)
        report = await errand.hand_out(call)
        if isinstance(report, Failure):
            raise report
        return report

    def is_under_way(_: str) -> bool:
        return errand is not None and errand.order.done() and not errand.is_reported

    # Without a grant it has the item's time, as it had before it was recorded: it may be a whole agent.
    return Tool(name, "", {}, run, needs_grant=False, under_way=is_under_way)
