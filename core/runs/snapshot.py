"""A snapshot of a run's steps and how they hang together. Every move is derived from one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import get_args

from ..spec import references
from ..spec.errors import NotFound
from ..spec.expressions import bare
from ..spec.job import Plan, Tier
from ..spec.resources.runs import StepProgress
from ..spec.states import ENDED, ItemStatus
from ..store import notes, runs, steps
from ..store.database import Connection
from ..store.records import NoteKind, NoteRecord, ReplanRequest, RunRecord, StepRecord, Vitals

Family = tuple[str | None, int | None]  # the subplan step and item that made these steps; None for the plan's own


class _Links:
    """Which step needs which, by id. It is worked out once, and serves every snapshot with the same steps or more."""

    def __init__(self) -> None:
        self.families: dict[Family, dict[str, str]] = defaultdict(dict)  # each id, under the name that siblings use
        self.needs: dict[str, list[str]] = {}
        self.dependants: dict[Family, dict[str, list[str]]] = {}

    def add(self, new: Iterable[StepRecord]) -> None:
        for step in new:
            self.families[step.parent, step.parent_position][step.spec.id] = step.id


class Snapshot:
    def __init__(
        self,
        run: RunRecord,
        found: Iterable[StepRecord],
        noted: Sequence[NoteRecord] = (),
        vitals: Vitals | None = None,
        earlier: "Snapshot | None" = None,
    ) -> None:
        """With `earlier`, `found` is only the steps that have changed or come since."""
        self.run, self.notes, self.vitals = run, noted, vitals or Vitals()
        self.revision: int | None = None  # set if it shows an earlier revision
        changed = {step.id: step for step in found}
        self.steps: dict[str, StepRecord] = earlier.steps | changed if earlier else changed
        stamps = (max(step.stamp, step.counts_stamp) for step in changed.values())
        self.stamp: int = max([earlier.stamp if earlier else 0, *stamps])
        self._links: _Links = earlier._links if earlier else _Links()
        self._links.add(changed.values())

    @classmethod
    def of_revision(cls, run: RunRecord, number: int, progress: Sequence[StepProgress]) -> "Snapshot":
        """Enough of an earlier revision to read its tables. `run` has the plan and the inputs that it had."""
        counts = {step.id: step.model_dump(include=set(get_args(ItemStatus))) for step in progress}
        specs = Plan.model_validate(run.plan).steps if run.plan else []
        snapshot = cls(run, [StepRecord.of_past(at, spec, counts.get(spec.id, {})) for at, spec in enumerate(specs)])
        snapshot.revision = number
        return snapshot

    @property
    def is_on_trial(self) -> bool:
        """Whether an edit waits for a person to see what it does to a few rows."""
        return self.run.on_trial and self.run.status not in ENDED and any(step.pilot for step in self.top)

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.run.plan)

    @cached_property
    def top(self) -> list[StepRecord]:
        return self._family((None, None))

    @cached_property
    def tiers(self) -> set[Tier]:
        """Those that steps name. A subplan's steps have their supervisor's."""
        return {step.spec.tier for step in self.top if step.spec.tier}

    @cached_property
    def unsettled(self) -> list[StepRecord]:
        """As of the snapshot's making."""
        return [step for step in self.steps.values() if step.state in ("pending", "open", "review")]

    def affected_since(self, stamp: int) -> set[str]:
        """The ids of the steps that may have a move now which they did not have then."""
        changed = [step for step in self.steps.values() if step.stamp > stamp or step.counts_stamp > stamp]
        dependants = [dependant for step in changed for dependant in self.dependants(step)]
        moved = (step for step in changed if step.stamp > stamp and step.id in self._parents)
        return {step.id for step in (*changed, *dependants, *(child for s in moved for child in self.descendants(s)))}

    @property
    def replans(self) -> list[ReplanRequest]:
        return [note for note in self.notes if isinstance(note, ReplanRequest)]

    @property
    def open_replans(self) -> list[ReplanRequest]:
        return [request for request in self.replans if request.open]

    @property
    def to_review(self) -> list[StepRecord]:
        return [step for step in self.unsettled if step.state == "review" and not step.asking]

    def noted(self, kind: NoteKind) -> list[str]:
        return [note.text for note in self.notes if note.kind == kind]

    def _family(self, family: Family) -> list[StepRecord]:
        return [self.steps[each] for each in self._links.families.get(family, {}).values() if each in self.steps]

    def children(self, step: StepRecord, position: int) -> list[StepRecord]:
        return self._family((step.id, position))

    def descendants(self, step: StepRecord, positions: list[int] | None = None) -> list[StepRecord]:
        if positions is None:
            positions = [at or 0 for parent, at in self._links.families if parent == step.id]
        found = [child for position in positions for child in self.children(step, position)]
        return found + [deeper for child in found if child.id in self._parents for deeper in self.descendants(child)]

    @cached_property
    def _parents(self) -> set[str | None]:
        return {parent for parent, _ in self._links.families}

    def outer(self, step: StepRecord) -> dict[str, StepRecord]:
        """What the step's children may read: the whole steps that it depends on."""
        whole = [need for need in self.needs(step) if need is not self.source(step)]
        return {need.spec.id: need for need in whole}

    def _visible_ids(self, step: StepRecord) -> dict[str, str]:
        siblings = self._links.families[step.parent, step.parent_position]
        if step.parent is None:
            return siblings
        return {name: need.id for name, need in self.outer(self.steps[step.parent]).items()} | siblings

    def visible(self, step: StepRecord) -> dict[str, StepRecord]:
        """The steps that this one can name, by those names."""
        return {name: self.steps[each] for name, each in self._visible_ids(step).items() if each in self.steps}

    def named(self, step: StepRecord, name: str) -> StepRecord | None:
        return self.steps.get(self._visible_ids(step).get(name, ""))

    def needs(self, step: StepRecord) -> list[StepRecord]:
        known = self._links.needs
        if step.id not in known:
            visible = self._visible_ids(step)
            known[step.id] = [visible[name] for name in references.needs(step.spec, list(visible))]
        return [self.steps[each] for each in known[step.id]]

    def dependants(self, step: StepRecord) -> list[StepRecord]:
        family, known = (step.parent, step.parent_position), self._links.dependants
        if family not in known:
            known[family] = defaultdict(list)
            for sibling in self._family(family):
                for need in self.needs(sibling):
                    known[family][need.id].append(sibling.id)
        return [self.steps[each] for each in known[family][step.id]]

    def source(self, step: StepRecord) -> StepRecord | None:
        """The step whose outputs this one visits."""
        return None if step.spec.for_each is None else self.named(step, bare(step.spec.for_each))

    def follows(self, step: StepRecord, need: StepRecord) -> bool:
        """Whether each item needs only the one under its own key, and no tool reads the rest."""
        if need is not self.source(step) or references.reads_whole(step.spec):
            return False
        return not references.tool_reads(step.spec, need.spec.id)

    def upstream(self, step: StepRecord) -> list[StepRecord]:
        """The steps that its items have come through, nearest first."""
        found = []
        while source := self.source(step):
            step = source
            found.append(step)
        return found

    def first_of_chain(self, step: StepRecord) -> StepRecord:
        """The step that its items began in, which may be itself."""
        return [step, *self.upstream(step)][-1]

    def ancestors(self, step: StepRecord) -> set[str]:
        """The ids of all the steps that must come before it."""
        found: set[str] = set()
        frontier = [step]
        while frontier:
            new = [need for need in self.needs(frontier.pop()) if need.id not in found]
            found.update(need.id for need in new)
            frontier += new
        return found

    def item_source(self, step: StepRecord) -> StepRecord | None:
        """The step whose output is `item` here. A one-item child shares its parent's."""
        if not step.spec.has_items and step.parent is not None:
            return self.item_source(self.steps[step.parent])
        return self.source(step)

    def origin(self, step: StepRecord) -> str | None:
        """The name of the input that the step's items came from."""
        step = self.first_of_chain(step)
        if step.spec.by is not None:
            return own_list(step)
        if step.spec.for_each is None:
            return None if step.parent is None else self.origin(self.steps[step.parent])
        name = bare(step.spec.for_each)
        return name if name in self.run.profile else own_list(step)


def find_step(snapshot: Snapshot, step_id: str) -> StepRecord:
    if step_id not in snapshot.steps:
        raise NotFound(f"The run has no step '{step_id}'. Its steps are: {', '.join(s.id for s in snapshot.top)}.")
    return snapshot.steps[step_id]


def origin_of_members(snapshot: Snapshot, step: StepRecord) -> str:
    """The name of the input that the members of a step's groups came from."""
    over = bare(step.spec.over or "")
    source = snapshot.named(step, over)
    return (snapshot.origin(source) or "") if source else over


def own_list(step: StepRecord) -> str:
    return f"@{step.id}"


async def load_snapshot(conn: Connection, run_id: int) -> Snapshot:
    run = await runs.get(conn, run_id)  # first, so that its `wake` is no newer than the rest
    found = (await steps.of_runs(conn, [run_id]))[run_id]
    return Snapshot(run, found, await notes.of_run(conn, run_id), await runs.vitals(conn, run_id))


async def renew_snapshot(conn: Connection, old: Snapshot) -> Snapshot:
    """Reads only what the worker itself has changed, unless a person has acted or the steps are not the same."""
    run, vitals = old.run, await runs.vitals(conn, old.run.id)
    if run.plan is not None and (vitals.wake, vitals.plan_version) == (run.wake, run.plan_version):
        changed = await steps.changed_since(conn, run.id, old.stamp)
        known = [(step, old.steps[step.id]) for step in changed if step.id in old.steps]
        same_steps = all((new.version, new.parent_attempt) == (was.version, was.parent_attempt) for new, was in known)
        if same_steps and len(old.steps) + len(changed) - len(known) == vitals.steps:
            return Snapshot(run, changed, await notes.of_run(conn, run.id), vitals, old)
    return await load_snapshot(conn, run.id)
