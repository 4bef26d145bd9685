"""One try at one item: all that a strategy may use. Durability lives here, so strategies have none of their own."""

import copy
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ..documents.text import DocumentText
from ..runs.sight import Sight, held_by, hidden_in, released_sight
from ..spec import large_results, references
from ..spec.cells import CellState, Review
from ..spec.conditions import Condition
from ..spec.errors import Failure, Rejected
from ..spec.expressions import as_template, names_in
from ..spec.job import Grant, Step
from ..spec.jsons import Row, digest
from ..spec.secret_headers import NOTICE_CODE, secret_names, warning_about
from ..spec.shapes import Shape, shape_of
from ..spec.strategies import Strategy
from ..spec.tools import Args, NotDone, ToolCall
from ..store import items
from ..store.entries import ToolFailed, ToolRejected, ToolReturned
from ..store.records import OpenItem, StepRecord
from ..system import telemetry
from ..tools.invocation import check_call, run_tool
from ..tools.wait import WAIT
from .actions.ledger import Ledger
from .actions.precedents import Departed, Precedents
from .active import ActiveRun
from .caller import Caller
from .inputs.file_texts import names_text
from .inputs.groups import Groups
from .inputs.item_view import ItemView, earlier_results
from .inputs.shown_data import ShownData, as_told_to_agent
from .inputs.step_data import StoredData
from .waits import Waits


@dataclass(frozen=True)
class OpenStep:
    """What all the items of a step share, loaded once."""

    record: StepRecord
    strategy: Strategy
    origin: str | None
    source: str | None  # the step whose output is `item`
    followers: list[str]
    outputs: Row  # `steps.ID`
    context: str
    where: Condition | None
    shape: Shape | None  # None where it differs by item
    reads_document: bool
    reads_cells: bool  # an expression names the `cells` of its source
    departed: Departed
    sight: Sight
    ran_without_input: bool  # an earlier release showed it less, and what it paid for then stands
    groups: Groups | None = None
    doubtful: frozenset[str] = frozenset()  # the marks of the rows that go to the stronger model

    @property
    def spec(self) -> Step:
        return self.record.spec

    def ledger(self, run: ActiveRun, item: OpenItem) -> Ledger:
        return Ledger(Precedents(run, self.record, item, self.departed))


def reads_document(step: Step, strategy: Strategy, sight: Sight) -> bool:
    if step.quotes or names_text(references.paths_read(step), follows=bool(sight.chain)):
        return True
    picked = [path for each in sight.picker.show for path in names_in(as_template(each))] if sight.picker else []
    is_shown = sight.sees_input or names_text(picked, follows=sight.results < len(sight.chain))
    return is_shown and (strategy.calls_model or step.judge)


@dataclass(frozen=True)
class Outcome:
    output: Any
    evidence: Row | None = None
    checkable: bool = True  # False for an action that is known to be done, but whose answer was lost
    states: dict[str, CellState] | None = None  # by default each cell is answered or empty
    was_judged: bool = False  # nothing in it is new to the step's judge
    keep: Callable[[], None] | None = None  # called once it has passed its checks


class Attempt(Caller):
    def __init__(self, run: ActiveRun, step: OpenStep, item: OpenItem) -> None:
        self.usual_model = step.spec.model or run.model_name
        stronger = step.spec.stronger_model if item.failures else None
        super().__init__(run, item, stronger or self.usual_model, step.spec.tier)
        self.step, self.spec = step, step.spec
        self.data = StoredData(run, step.record, item)
        self.ledger = step.ledger(run, item)
        self.waits = Waits(run, item)
        self.document: DocumentText | None = None
        self.scope: Row = {}
        self.view = ItemView(step.spec, step.sight, item, {}, None, [])
        self.reviews: dict[str, Review] = {}  # the cells that people have settled
        self.asking: Any = None  # which cells it lacks, where a batch has worked that out
        self.batched: Any = None  # this item's share of an answer about several
        self.last_sent: Args = {}  # of the last `use`, after any edit by a person
        self._source_cells: Row = {}
        self._used: Counter[str] = Counter()

    def with_model(self, model: str) -> Self:
        """The same attempt, with its journal, for calls that go to another model."""
        other = copy.copy(self)
        other.model, other.batched, other._choices = model, None, {}
        return other

    async def prepare(self) -> bool:
        """False if `where` skips the item. A file that is skipped by its name is never read."""
        item, where = self.item, self.spec.where
        if any(map(large_results.is_large, self.step.outputs.values())):
            templates = [*references.item_templates(self.spec), *map(as_template, self.spec.tests_of_output)]
            large_results.refuse_in_expressions((p for each in templates for p in names_in(each)), self.step.outputs)
        if self.step.reads_cells and self.step.source:
            found = await self.run.lease.read(items.at, self.run.record.id, self.step.source, None, [item.position])
            self._source_cells = {"cells": found[0].cells if found else {}}
        self._see(item.input)
        if item.blob is not None and self.step.reads_document:
            by_name = where and not names_text(names_in(as_template(where)), follows=self.step.source is not None)
            if by_name and not self._is_wanted():
                return False
            self.document = await self.data.own_document(self.step.origin)
            self._see(item.input | {"text": self.document.text})
        if not self._is_wanted():
            return False
        if self.step.strategy.calls_model or self.spec.judge:
            sight = await self._sight()
            results = await earlier_results(self.run, self.spec, sight, item) if sight.chain else []
            self.view = ItemView(self.spec, sight, item, self.scope, self.document, results)
        return True

    async def _sight(self) -> Sight:
        async def began_before() -> bool:
            return self.journal.has_paid or bool(self.journal.choices)

        if self.step.ran_without_input and await self.choose("began without input", began_before):
            return released_sight(self.spec, self.step.sight)
        return self.step.sight

    def _see(self, origin: object) -> None:
        self.scope = {
            "key": self.item.key,
            "steps": self.step.outputs,
            "today": self.run.record.today,
        } | self._source_cells
        if self.has_item:
            self.scope |= {"item": origin if self.step.source is None else self.item.source_output, "input": origin}

    def _is_wanted(self) -> bool:
        return self.step.where is None or self.step.where.holds(self.scope)

    @property
    def has_item(self) -> bool:
        return self.step.origin is not None or self.step.source is not None

    @cached_property
    def quotable(self) -> DocumentText:
        """The text that the positions of its quotes refer to."""
        return self.view.quotable()

    @property
    def shape(self) -> Shape:
        return self.step.shape or shape_of(self.spec, self.scope)

    async def use(self, name: str, args: Args, occurrence: int | None = None) -> Any:
        """The one way to a tool. Equal calls are told apart by their order or, side by side, by `occurrence`."""
        request_hash = digest("tool", name, args, *([occurrence] if occurrence else []))
        entry, nth = self.journal.replay(request_hash), self._used[request_hash]
        self._used[request_hash] += 1
        tool = self.run.services.toolbox.tools.get(name)
        version = tool and tool.version
        if entry is None and self._reads_outside(name, args):
            entry = await self.journal.earlier_read(request_hash, nth, version)
            if entry:
                self.journal.put(name, request_hash, entry, reused=True)
        if entry is None:
            try:
                entry = ToolReturned(args, await self._call(name, args, occurrence), version)
            except NotDone as refusal:
                entry = ToolFailed(args, refusal.written(), True, refusal.retry_after)
            except Failure as failure:
                entry = ToolFailed(args, failure.written(), False, None)
            except Rejected as rejected:
                entry = ToolRejected(args, str(rejected))
            entry = replace(entry, args=self.ledger.sent.pop((name, digest(args)), args))
            self.journal.put(name, request_hash, entry)
        assert isinstance(entry, ToolReturned | ToolFailed | ToolRejected)
        self.last_sent = entry.args
        match entry:
            case ToolRejected(_, reason):
                raise Rejected(reason)
            case ToolFailed(_, error, True, retry_after):
                raise NotDone(error["code"], error["message"], final=error["final"], retry_after=retry_after)
            case ToolFailed(_, error):
                raise Failure(error["kind"], error["code"], error["message"], final=error["final"])
        if self.acts(name, args):
            self.ledger.count(name, args)
        elif self.is_wait(name):
            self.waits.count(args)
        return entry.result

    def acts(self, name: str, args: Args) -> bool:
        tool = self.run.services.toolbox.tools.get(name)
        return tool is not None and tool.acts(args)

    def _reads_outside(self, name: str, args: Args) -> bool:
        tool = self.run.services.toolbox.tools.get(name)
        is_allowed = (
            tool and name in self.spec.tool_names and (name in self.run.record.job.tools or not tool.needs_grant)
        )
        return bool(tool and is_allowed and tool.is_outside and not tool.acts(args))

    def is_wait(self, name: str) -> bool:
        return self.run.services.toolbox.tools.get(name) is WAIT

    def _may_reach_model(self, name: str) -> bool:
        """Whether the tool's result may. `held_by` reads only the plan, so a query gets only what that foresees."""
        if self.spec.asks_model:
            return True
        snapshot, step = self.run.snapshot, self.step.record
        is_unforeseeable = name == "query" or (not step.trusted and name in references.READS_DATA)
        return is_unforeseeable and bool(hidden_in(snapshot).by_input) and not held_by(snapshot, step)

    async def _call(self, name: str, args: Args, occurrence: int | None) -> Any:
        run, grants = self.run, self.run.record.job.tools
        grant = grants.get(name, Grant())
        tool = check_call(run.services.toolbox, run.services.settings, name, args, grant, run.record.workspace)
        if name not in self.spec.tool_names or (tool.needs_grant and name not in grants):
            raise NotDone("not_granted", f"This step may not use '{name}'.", final=True)
        for header in secret_names(args):
            await run.notice(NOTICE_CODE, warning_about(header))
        if tool is WAIT:
            return await self.waits.serve(args, occurrence)
        call = ToolCall(args, grant, run.services.settings, self.data)
        if tool.acts(args):
            data = StoredData(run, self.step.record, self.item, may_wait=False)  # or the action would be left in doubt
            try:
                return await self.ledger.perform(tool, replace(call, data=data))
            except Failure as failure:
                if self.spec.asks_model and name in references.READS_INPUTS and hidden_in(run.snapshot).by_input:
                    raise as_told_to_agent(failure) from None
                raise
        if self._may_reach_model(name):
            call = replace(call, data=ShownData(run, self.step.record, self.item))
        if grant.rpm:
            await run.pace_tool(name, grant.rpm)
        run.signal.proceed()
        with telemetry.tool_span(name, run.record.thread_id):
            return await run_tool(tool, call)
