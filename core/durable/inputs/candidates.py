"""For each row of a `match` or `dedupe` step, the rows that may be the same thing. Code finds them, without a model."""

import asyncio
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...exports.spooled_entries import SpooledEntries
from ...likeness.neighbours import Neighbours, nearest
from ...runs.sight import hidden_behind
from ...spec.conditions import Condition
from ...spec.errors import Failure
from ...spec.expressions import as_template, bare, evaluate, names_in
from ...spec.jsons import Row, digest, show, without_names
from ...spec.links import linked_source, whole_row
from ...spec.tools import Entry
from ...store import searches
from ...store.records import StepRecord
from ..active import ActiveRun
from ..deadline import clock_stopped
from .step_data import StoredData

RESERVE = 2  # times `candidates` rows are found, so that one which only moves up is known to be no new one


@dataclass(frozen=True)
class Candidate:
    key: str
    mark: str  # names the row by its content, since a key may be only a position
    shown: Row
    likeness: float = 1


@dataclass
class _Table:
    keys: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    equals: list[str | None] = field(default_factory=list)  # the same for rows that are plainly equal
    rows: SpooledEntries = field(default_factory=SpooledEntries)  # what is shown of each, and what is compared
    fingerprint: str = ""
    _repeats: Counter[str] = field(default_factory=Counter)

    def add(self, key: str, shown: Row, compared: Row) -> None:
        content = digest(shown)[:12]
        self._repeats[content] += 1
        self.keys.append(key)
        self.marks.append(f"{content}{self._repeats[content]}")
        plain = {name.casefold(): _plain(value) for name, value in shown.items()}
        self.equals.append(digest(plain) if any(plain.values()) else None)
        self.rows.append(Entry(key, shown, compared))
        self.fingerprint = digest(self.fingerprint, content, None if compared is shown else compared)

    def compared(self, places: list[int]) -> Iterator[Row]:
        wanted = set(places)
        return (entry.input for at, entry in enumerate(self.rows) if at in wanted)

    def candidate(self, at: int, likeness: float = 1) -> Candidate:
        return Candidate(self.keys[at], self.marks[at], self.rows[at].value, likeness)


def _plain(value: object) -> str:
    """Only case and spacing are set aside. A sign or a point may be all that tells two rows apart."""
    return " ".join(unicodedata.normalize("NFC", show(value)).casefold().split())


class _Picker:
    """Expressions over the rows of either table. One that does not fit a row gives nothing there."""

    def __init__(self, expressions: list[str], shared: Row) -> None:
        self._expressions, self._shared = [bare(each) for each in expressions], shared
        paths = [path for each in expressions for path in names_in(as_template(each))]
        self._blank = dict.fromkeys(path[1] for path in paths if path[1:] and not hasattr(dict, path[1]))

    def __call__(self, entry: Entry, otherwise: Row) -> Row:
        if not self._expressions:
            return otherwise
        rows = {"item": entry.value, "input": entry.input}
        scope = {name: self._blank | row if isinstance(row, dict) else row for name, row in rows.items()}
        picked = {}
        for expression in self._expressions:
            try:
                picked[expression.removeprefix("item.")] = evaluate(
                    expression, self._shared | scope | {"key": entry.key}
                )
            except Failure:
                continue
        return _filled(picked)


def _filled(row: Row) -> Row:
    return {name: value for name, value in row.items() if value not in (None, "", [])}


def _without_id(row: Row) -> Row:
    """Two tables' ids have nothing to do with each other."""
    return {name: value for name, value in row.items() if name.lower() != "id"} or row


class Candidates:
    """A worker reads both tables once while the step is open. They are searched again only if they have changed."""

    def __init__(self, run: ActiveRun, step: StepRecord, shared: Row, where: Condition | None) -> None:
        self._run, self._step, self._shared, self._where = run, step, shared, where
        self._as_of = self._now(run, step)
        self._is_within = step.spec.against is None
        self._ours = self._theirs = _Table()
        self._neighbours: Neighbours | None = None
        self._failure: Failure | None = None
        # The numbers in these are indexes into `_ours` or `_theirs`.
        self._place: dict[str, int] = {}  # of our rows, by key
        self._marked: dict[str, int] = {}  # of theirs, by mark
        self._equal: dict[str | None, list[int]] = {}  # theirs, in groups of plainly equal rows
        self._offered: list[int] = []  # those of theirs that the search may find
        self._offered_place: dict[int, int] = {}  # within one table: where a row stands among the offered
        self._repeat: list[int] = []  # for each of ours, how many equal rows come before it

    @staticmethod
    def _now(run: ActiveRun, step: StepRecord) -> tuple[int, int, int]:
        return run.record.revision, step.version, step.round

    @classmethod
    async def of(cls, run: ActiveRun, step: StepRecord, shared: Row, where: Condition | None) -> "Candidates":
        with clock_stopped():
            async with run.lock(f"candidates {step.id}"):
                found: Candidates | None = run.worked_out.get(step.id)
                if found is None or found._as_of != cls._now(run, step):
                    run.signal.proceed()
                    found = cls(run, step, shared, where)
                    await found._load()
                    run.worked_out[step.id] = found
        if found._failure:
            raise Failure("logic", found._failure.code, str(found._failure), final=True)
        return found

    async def _load(self) -> None:
        """A failure is kept, or each item would meet it at the same cost."""
        spec = self._step.spec
        try:
            self._ours = await self._read(spec.for_each or "", spec.show, self._where)
            self._theirs = self._ours
            if not self._is_within:
                self._theirs = await self._read(linked_source(spec), spec.show_against or spec.show, None)
            if spec.show and self._theirs.keys and not any(self._theirs.equals):
                message = f"`show` picks nothing of '{linked_source(spec)}'. Name its columns in `show_against`."
                raise Failure("logic", "expression", message)
            await asyncio.to_thread(self._arrange)
            self._neighbours = await self._kept_search()
        except Failure as failure:
            self._failure = failure

    async def _kept_search(self) -> Neighbours:
        run, step, spec = self._run, self._step.id, self._step.spec
        options = [spec.strategy, spec.candidates, spec.one_to_one]
        subject = digest(self._ours.fingerprint, self._theirs.fingerprint, options)
        if kept := await run.lease.read(searches.get, run.record.lineage, step, subject):
            return Neighbours.from_bytes(kept)
        run.signal.proceed()
        found = await self._search()
        await run.lease.write("search", searches.put, run.record.id, step, subject, bytes(found))
        return found

    async def _read(self, source: str, show: list[str], where: Condition | None) -> _Table:
        table, shown_of = _Table(), _Picker(show, self._shared)
        compared_of = _Picker(self._step.spec.compare, {})
        hidden = self._hidden_behind(source)
        async for entry in StoredData(self._run, self._step).entries(source, texts=True):
            if entry.error is None and (where is None or self._passes(where, entry)):
                origin = None if hidden is None else without_names(entry.input, hidden)
                shown = shown_of(entry, _without_id(_filled(whole_row(entry.value, origin))))
                table.add(entry.key, shown, compared_of(entry, shown))
                if len(table.keys) % 100 == 0:
                    await asyncio.sleep(0)
        return table

    def _hidden_behind(self, source: str) -> set[str] | None:
        """Of the rows that a step's results were made from. None if those are not shown, as behind a tool."""
        snapshot = self._run.snapshot
        step = snapshot.named(self._step, bare(source))
        if step is None or not all(each.spec.asks_model for each in [step, *snapshot.upstream(step)]):
            return None
        hidden = hidden_behind(snapshot, step)
        is_of_groups = any(each.spec.by for each in [step, *snapshot.upstream(step)])
        return hidden | {"hash", "count"} if is_of_groups and hidden is not None else hidden

    def _passes(self, where: Condition, entry: Entry) -> bool:
        scope = {"key": entry.key, "item": entry.value, "input": entry.input, "cells": entry.cells or {}}
        try:
            return where.holds(self._shared | scope)
        except Failure:
            return False

    def _arrange(self) -> None:
        """Of rows that are plainly equal only the first few are offered, or they would crowd out all others."""
        theirs, spec = self._theirs, self._step.spec
        copies = 1 if self._is_within else len(theirs.keys) if spec.one_to_one else (spec.candidates + 1) // 2
        self._place = {key: at for at, key in enumerate(self._ours.keys)}
        self._marked = {mark: at for at, mark in enumerate(theirs.marks)}
        for at, equal in enumerate(theirs.equals):
            self._equal.setdefault(equal, []).append(at)
        self._offered = sorted(at for equal, same in self._equal.items() if equal for at in same[:copies])
        self._offered_place = {at: place for place, at in enumerate(self._offered)} if self._is_within else {}
        seen = Counter[str | None]()
        for equal in self._ours.equals:
            self._repeat.append(seen[equal])
            seen[equal] += 1

    async def _search(self) -> Neighbours:
        limits, count = self._run.services.settings.limits, RESERVE * self._step.spec.candidates
        offered = self._theirs.compared(self._offered)
        if self._is_within:
            return await nearest(offered, limits, count=count, earlier_only=True)
        return await nearest((entry.input for entry in self._ours.rows), limits, among=offered, count=count)

    def _at(self, key: str) -> int:
        if key not in self._place:
            raise Failure("logic", "no_candidates", "Its candidates are known once the steps before it have run.")
        return self._place[key]

    def own(self, key: str) -> Row:
        return self._ours.rows[self._at(key)].value

    def equal_to(self, key: str) -> Candidate | None:
        """With `one_to_one`, the second of equal rows gets the second of the others."""
        at = self._at(key)
        equal = self._ours.equals[at]
        others = self._equal.get(equal) if equal else None
        if not others or (self._is_within and others[0] == at):
            return None
        repeat = min(self._repeat[at], len(others) - 1) if self._step.spec.one_to_one else 0
        return self._theirs.candidate(others[repeat])

    def like(self, key: str) -> list[Candidate]:
        """The likest first, with those in reserve. Within one table, only rows before this one."""
        at = self._at(key)
        row = self._offered_place.get(at) if self._is_within else at
        found = self._neighbours[row] if self._neighbours and row is not None else []
        return [self._theirs.candidate(self._offered[each.index], each.likeness) for each in found]

    def key_of(self, mark: str) -> str | None:
        """None if that row is gone, or has changed."""
        at = self._marked.get(mark)
        return None if at is None else self._theirs.keys[at]
