"""What the ledger already holds of an item's actions, also under an identity that the item no longer has."""

from collections import defaultdict
from dataclasses import dataclass, field

from ...store import effects
from ...store.records import Effect, Item, StepRecord
from ..active import ActiveRun
from .verdicts import Past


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
            for effect in await run.lease.read(effects.of_departed, record.lineage, record.id, origin):
                departed.by_key[effect.item_key].add(effect.identity)
                departed.by_proposal[effect.proposal] = effect.identity
        return departed


@dataclass(frozen=True)
class Precedents:
    run: ActiveRun
    step: StepRecord
    item: Item
    departed: Departed

    async def _of(self, identity: str, tool_name: str) -> list[Effect]:
        return await self.run.lease.read(effects.of_item, self.run.record.lineage, identity, tool_name)

    async def of_item(self, tool_name: str) -> list[Effect]:
        """The item's own records, then those of a departed item in whose place it stands."""
        identities = [self.item.identity, *sorted(self.departed.by_key.get(self.item.key, ()))]
        return [effect for identity in identities for effect in await self._of(identity, tool_name)]

    async def of_proposal(self, tool_name: str, proposal: str) -> Past:
        spec, mover = self.step.spec, self.departed.by_proposal.get(proposal)
        moved = await self._of(mover, tool_name) if mover else []
        twin = spec.fallback_tool and (spec.tool if tool_name == spec.fallback_tool else spec.fallback_tool)
        return Past(
            self.run.snapshot.steps,
            await self.of_item(tool_name),
            [effect for effect in moved if effect.proposal == proposal],
            await self.of_item(twin) if twin else (),
        )
