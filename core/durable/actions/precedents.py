"""What the ledger already holds of an item's actions, also under an identity that the item no longer has."""

from collections import defaultdict
from dataclasses import dataclass, field

from ...spec.jsons import Row
from ...store import effects
from ...store.records import Item, StepRecord
from ..active import ActiveRun


@dataclass(frozen=True)
class Departed:
    """Items that acted and have since left the input. A row without an id does that when it is edited."""

    by_key: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    by_proposal: dict[str, str] = field(default_factory=dict)

    @classmethod
    async def load(cls, run: ActiveRun, step: StepRecord) -> "Departed":
        record, origin, departed = run.record, run.snapshot.origin(step), cls()
        can_change = record.ancestors or origin not in record.profile
        if origin and can_change and any(name in record.job.tools for name in step.spec.tool_names):
            for row in await run.lease.read(effects.of_departed, record.lineage, record.id, origin):
                departed.by_key[row["item_key"]].add(row["identity"])
                departed.by_proposal[row["proposal"]] = row["identity"]
        return departed


@dataclass(frozen=True)
class Precedents:
    run: ActiveRun
    step: StepRecord
    item: Item
    departed: Departed

    async def _of(self, identity: str, tool_name: str) -> list[Row]:
        return await self.run.lease.read(effects.of_item, self.run.record.lineage, identity, tool_name)

    async def of_item(self, tool_name: str) -> list[Row]:
        """The item's own records, then those of a departed item in whose place it stands."""
        identities = [self.item.identity, *sorted(self.departed.by_key.get(self.item.key, ()))]
        return [row for identity in identities for row in await self._of(identity, tool_name)]

    async def of_moved(self, tool_name: str, proposal: str) -> list[Row]:
        """The same action by an item that has departed, such as a file under its old name."""
        identity = self.departed.by_proposal.get(proposal)
        return [row for row in await self._of(identity, tool_name) if row["proposal"] == proposal] if identity else []

    def is_ours(self, row: Row) -> bool:
        """What another step of the present plan did is that step's own. Anything else may be this action's past."""
        return row["step"] == self.step.id or row["step"] not in self.run.snapshot.steps
