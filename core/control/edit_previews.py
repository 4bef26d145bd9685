"""What an edit would ask, keep and set aside. It is made in full, looked at, and rolled back."""

from ..cells.identities import field_identity
from ..edits import sources, staleness
from ..runs.snapshot import Snapshot, load_snapshot
from ..services import Services
from ..spec.job import Step
from ..spec.resources.runs import EditPreview, StepPreview
from ..store import calls, revisions
from ..store.database import Connection
from ..store.records import RunRecord, StepRecord
from . import edits
from .admission import needs_model
from .views import expected_items, run_view


async def preview(
    conn: Connection, services: Services, run: RunRecord, author: str, change: edits.Change
) -> EditPreview:
    before = await load_snapshot(conn, run.id)
    async with conn.transaction(force_rollback=True):
        await edits.make(conn, services, run, author, change)
        after, view = await load_snapshot(conn, run.id), await run_view(conn, services, run.id)
        record = await revisions.get(conn, run.id, after.run.revision)
        steps = [await _of_step(conn, services, before, after, step) for step in after.top]
    costs = [step.cost_usd for step in steps if step.asked]
    unknown = [f"The input '{name}' is yet to be read." for name in sources.unread(after.run)]
    if after.run.plan is None or after.open_replans:
        unknown.append("A model is yet to write the plan.")
    return EditPreview(
        changes=record.changes if record else [],
        steps=steps,
        asked=sum(step.asked for step in steps),
        kept=sum(step.kept for step in steps),
        set_aside=view.set_aside,
        tokens=sum(step.tokens or 0 for step in steps),
        cost_usd=None if None in costs else round(sum(cost or 0 for cost in costs), 6),
        unknown=unknown,
    )


def _only_loses_columns(old: Step, new: Step) -> bool:
    had = {field_identity(old, each) for each in old.fields or []}
    is_rest_same = not staleness.asks_otherwise(old, new.model_copy(update={"fields": old.fields}))
    return (
        is_rest_same and old.fields != new.fields and all(field_identity(new, each) in had for each in new.fields or [])
    )


async def _of_step(
    conn: Connection, services: Services, before: Snapshot, after: Snapshot, step: StepRecord
) -> StepPreview:
    kept, old = step.count("succeeded", "skipped", "rejected"), before.steps.get(step.id)
    again = max(expected_items(after, step) - kept, 0)
    asked = again if needs_model(step.spec, services) else 0
    if old and old.basis in (None, step.basis) and _only_loses_columns(old.spec, step.spec):
        asked = max(asked - old.count("succeeded", "skipped"), 0)
    alike = next((each for each in (step, *after.upstream(step)) if each.id in before.steps), step)
    cost = await calls.item_cost(conn, after.run.id, alike.id) if asked else None
    return StepPreview(
        id=step.id,
        kept=kept,
        redone=again,
        asked=asked,
        tokens=round(asked * cost.tokens) if cost else None,
        cost_usd=round(asked * cost.cost_usd, 6) if cost and cost.cost_usd is not None else None,
    )
