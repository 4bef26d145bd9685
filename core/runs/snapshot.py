"""A snapshot of a run's steps and how they hang together. Every move is derived from one."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from ..spec import references
from ..spec.expressions import bare
from ..spec.job import Plan
from ..spec.jsons import Row
from ..spec.tools import Toolbox
from ..spec.validation import Rules
from ..store import notes, runs, steps
from ..store.database import Connection
from ..store.records import RunRecord, StepRecord


@dataclass
class Snapshot:
    run: RunRecord
    steps: dict[str, StepRecord]
    notes: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._needs: dict[str, list[StepRecord]] = {}
        self._families: dict[tuple[str | None, int | None], dict[str, StepRecord]] = defaultdict(dict)
        for step in self.steps.values():
            self._families[step.parent, step.parent_position][step.spec.id] = step

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.run.plan)

    @property
    def top(self) -> list[StepRecord]:
        return list(self._families[None, None].values())

    @property
    def open_replans(self) -> list[Row]:
        return [note for note in self.notes if note["open"]]

    @property
    def to_review(self) -> list[StepRecord]:
        return [step for step in self.steps.values() if step.state == "review" and not step.asking]

    def noted(self, kind: str) -> list[str]:
        return [note["text"] for note in self.notes if note["kind"] == kind]

    def children(self, step: StepRecord, position: int) -> list[StepRecord]:
        return list(self._families.get((step.id, position), {}).values())

    def descendants(self, step: StepRecord, positions: list[int] | None = None) -> list[StepRecord]:
        if step.spec.strategy != "subplan":
            return []
        wanted = None if positions is None else set(positions)
        found = [
            s for s in self.steps.values() if s.parent == step.id and (wanted is None or s.parent_position in wanted)
        ]
        return found + [deeper for child in found for deeper in self.descendants(child)]

    def outer(self, step: StepRecord) -> dict[str, StepRecord]:
        """What the step's children may read: the whole steps that it depends on."""
        whole = [need for need in self.needs(step) if need is not self.source(step)]
        return {need.spec.id: need for need in whole}

    def visible(self, step: StepRecord) -> dict[str, StepRecord]:
        """The steps that this one can name, by those names."""
        siblings = self._families[step.parent, step.parent_position]
        return siblings if step.parent is None else self.outer(self.steps[step.parent]) | siblings

    def needs(self, step: StepRecord) -> list[StepRecord]:
        if step.id not in self._needs:
            visible = self.visible(step)
            self._needs[step.id] = [visible[name] for name in references.needs(step.spec, list(visible))]
        return self._needs[step.id]

    def dependants(self, step: StepRecord) -> list[StepRecord]:
        siblings = self._families[step.parent, step.parent_position].values()
        return [other for other in siblings if any(need is step for need in self.needs(other))]

    def source(self, step: StepRecord) -> StepRecord | None:
        """The step whose outputs this one visits."""
        return None if step.spec.for_each is None else self.visible(step).get(bare(step.spec.for_each))

    def follows(self, step: StepRecord, need: StepRecord) -> bool:
        """Whether each item needs only the one under its own key, and no tool reads the rest."""
        return need is self.source(step) and not references.tool_reads(step.spec, need.spec.id)

    def upstream(self, step: StepRecord) -> list[StepRecord]:
        """The steps that its items have come through, nearest first."""
        source = self.source(step)
        return [source, *self.upstream(source)] if source else []

    def ancestors(self, step: StepRecord) -> set[str]:
        """The ids of all the steps that must come before it."""
        found = {need.id: need for need in self.needs(step)}
        for need in (frontier := list(found.values())):
            frontier += [found.setdefault(more.id, more) for more in self.needs(need) if more.id not in found]
        return set(found)

    def item_source(self, step: StepRecord) -> StepRecord | None:
        """The step whose output is `item` here. A one-item child shares its parent's."""
        if step.spec.for_each is None and step.parent is not None:
            return self.item_source(self.steps[step.parent])
        return self.source(step)

    def origin(self, step: StepRecord) -> str | None:
        """The name of the input that the step's items came from."""
        if step.spec.for_each is None:
            return None if step.parent is None else self.origin(self.steps[step.parent])
        if source := self.source(step):
            return self.origin(source)
        name = bare(step.spec.for_each)
        return name if name in self.run.profile else own_list(step)

    def rules(self, toolbox: Toolbox, inside: StepRecord | None = None) -> Rules:
        """What the plan may use, or the subplan of a step."""
        if inside is None:
            return Rules(self.run.profile, toolbox, self.run.job.tools)
        around = self.rules(toolbox, self.steps.get(inside.parent or ""))
        return around.for_children(inside.spec, {name: need.spec for name, need in self.outer(inside).items()})


def own_list(step: StepRecord) -> str:
    return f"@{step.id}"


async def load_snapshot(conn: Connection, run_id: int) -> Snapshot:
    run = await runs.get(conn, run_id)  # first, so that its `wake` is no newer than the rest
    found = (await steps.of_runs(conn, [run_id]))[run_id]
    return Snapshot(run, {step.id: step for step in found}, await notes.of_run(conn, run_id))
