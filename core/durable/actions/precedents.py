"""What the ledger already holds of an item's actions, also under an identity that the item no longer has."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from operator import itemgetter

from ...edits.rows import id_column
from ...store import effects, inputs
from ...store.records import Effect, OpenItem, StepRecord
from ..active import ActiveRun
from .verdicts import Past


@dataclass(frozen=True)
class Departed:
    """Items that acted and have since left the input. A row without an id does that when it is edited."""

    by_key: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    by_proposal: dict[str, str] = field(default_factory=dict)
    # Of the rows that nothing but their content tells apart: by tool, the last to go, and when that was.
    last_nameless: dict[str, tuple[str, datetime]] = field(default_factory=dict)

    @classmethod
    async def load(cls, run: ActiveRun, step: StepRecord) -> "Departed":
        record, origin, departed = run.record, run.snapshot.origin(step), cls()
        if not (origin and any(name in record.job.tools for name in step.spec.tool_names)):
            return departed
        gone_at = await run.lease.read(effects.departures, record.id, origin)
        may_have_had_other_input = record.ancestors or record.plan_version > 1
        if not (gone_at or may_have_had_other_input or origin not in record.profile):
            return departed
        found = await run.lease.read(effects.of_departed, record.lineage, record.id, origin)
        column = id_column(record.profile.get(origin, {})) if found else None
        has_ids = await run.lease.read(inputs.has_unique_ids, record.id, origin, column)
        for effect in found:
            departed.by_proposal[effect.proposal] = effect.identity
            is_keyed = effect.identity == effect.item_key
            if is_keyed or not has_ids:
                departed.by_key[effect.item_key].add(effect.identity)
            if not (is_keyed or has_ids):
                this = effect.identity, gone_at.get(effect.identity, record.created_at)
                last = departed.last_nameless.get(effect.tool, this)
                departed.last_nameless[effect.tool] = max(this, last, key=itemgetter(1))
        return departed


@dataclass(frozen=True)
class Precedents:
    run: ActiveRun
    step: StepRecord
    item: OpenItem
    departed: Departed

    async def _of(self, identity: str, tool_name: str) -> list[Effect]:
        return await self.run.lease.read(effects.of_item, self.run.record.lineage, identity, tool_name)

    async def of_item(self, tool_name: str) -> list[Effect]:
        """The item's own records, then those of a departed item in whose place it stands."""
        identities = [self.item.identity, *sorted(self.departed.by_key.get(self.item.key, ()))]
        return [effect for identity in identities for effect in await self._of(identity, tool_name)]

    def _may_have_been(self, tool_name: str) -> str | None:
        """A row without an id that came as another went, or before, may be that one edited and moved."""
        identity, gone_at = self.departed.last_nameless.get(tool_name, (None, None))
        item, run = self.item, self.run.record
        if gone_at is None or item.identity == item.key:
            return None
        is_computed = self.run.snapshot.origin(self.step) not in run.profile
        return identity if is_computed or (item.since and item.since <= gone_at) else None

    async def of_proposal(self, tool_name: str, proposal: str) -> Past:
        own, moved = await self.of_item(tool_name), []
        if departed := self.departed.by_proposal.get(proposal):
            moved = [effect for effect in await self._of(departed, tool_name) if effect.proposal == proposal]
        if not (own or moved) and (edited := self._may_have_been(tool_name)):
            moved = await self._of(edited, tool_name)
        spec = self.step.spec
        twin = spec.fallback_tool and (spec.tool if tool_name == spec.fallback_tool else spec.fallback_tool)
        return Past(self.run.snapshot.steps, own, moved, await self.of_item(twin) if twin else ())
