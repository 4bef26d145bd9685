"""Making a plan the run's own. Callers hold the run's row lock."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ..cells import applicability, renames
from ..runs import restarts
from ..runs.snapshot import Snapshot, load_snapshot, own_list
from ..services import Services
from ..spec.job import Plan, Step
from ..spec.transitions import ITEM_RESUBMIT, ITEM_REVISE
from ..store import corrections, events, notices, runs, steps
from ..store.database import Connection
from ..store.moves import cell_moves
from ..store.moves.item_moves import Restart
from ..store.records import PlanAuthor, StepRecord
from . import staleness
from .plan_notices import notices_on


@dataclass
class Adopted:
    """Ids of steps."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    redone: list[str] = field(default_factory=list)  # all their items start over


async def adopt(
    conn: Connection, services: Services, run_id: int, plan: Plan, author: PlanAuthor, reason: str | None = None,
    repairs: Collection[str] = (),
) -> Adopted:  # fmt: skip
    """Make this the run's plan, under its job as that stands now.

    A changed step among `repairs` keeps its succeeded items, unless its shape is new, and its others ask anew.
    """
    before = await load_snapshot(conn, run_id)
    old, new = {step.id: step for step in before.top}, {step.id: step for step in plan.steps}
    adopted = Adopted(
        added=[name for name in new if name not in old],
        changed=[name for name in new if name in old and new[name] != old[name].spec],
        removed=[name for name in old if name not in new],
    )
    await _store_steps(conn, before, plan, adopted, trusted=author in ("caller", "person"))
    if plan.written() != before.run.plan:
        changes = {"added": adopted.added, "changed": adopted.changed, "removed": adopted.removed}
        version = await steps.add_plan(conn, run_id, plan, author, reason, changes)
        await events.add(
            conn, run_id, "plan.adopted", {"version": version, "author": author, "reason": reason} | changes
        )
        if author in ("caller", "person") and not before.run.job.approve_plan:
            await runs.approve_plan(conn, run_id)
    snapshot = await load_snapshot(conn, run_id)
    pairs = [(old.get(step.id), step) for step in snapshot.top]
    adopted.redone = await _start_over(conn, services, snapshot, pairs, repairs)
    if size := snapshot.run.job.pilot:
        roots = [step.id for step in snapshot.top if step.spec.has_items and snapshot.source(step) is None]
        await steps.set_pilot(conn, run_id, [name for name in adopted.added if name in roots], size)
    await _carry_over(conn, run_id, {name: step.spec for name, step in old.items()})
    return adopted


async def _store_steps(conn: Connection, before: Snapshot, plan: Plan, adopted: Adopted, *, trusted: bool) -> None:
    run, new = before.run, {step.id: step for step in plan.steps}
    for name in adopted.changed:
        await steps.rewrite(conn, run.id, name, new[name], trusted=trusted)
    for name in adopted.removed:
        await restarts.remove_steps(conn, run.id, [before.steps[name], *before.descendants(before.steps[name])])
    reuse = bool(run.ancestors or run.edited_in or any(step.total for step in before.top))
    for name in adopted.added:
        await steps.add(conn, run.id, name, 0, new[name], reuse=reuse, trusted=trusted)
    if list(new) != [step.id for step in before.top]:
        await steps.reorder(conn, run.id, list(new))


async def revise_child(conn: Connection, services: Services, run_id: int, old: StepRecord, new: Step) -> None:
    """A person's edit of a subplan's step."""
    await steps.rewrite(conn, run_id, old.id, new, trusted=True)
    snapshot = await load_snapshot(conn, run_id)
    await _start_over(conn, services, snapshot, [(old, snapshot.steps[old.id])], ())


async def note_bases(conn: Connection, services: Services, snapshot: Snapshot) -> None:
    """Give a `basis` to the steps that an earlier release stored without one. The job must not have changed yet."""
    for step in snapshot.top:
        if step.basis is None:
            await steps.set_basis(conn, snapshot.run.id, step.id, staleness.basis_of(snapshot.run, step.spec, services))


async def _start_over(
    conn: Connection, services: Services, snapshot: Snapshot, pairs: list[tuple[StepRecord | None, StepRecord]],
    repairs: Collection[str],
) -> list[str]:  # fmt: skip
    """Of each step as it was and as it is. Returns those whose items all start over."""
    run, redone, relisted = snapshot.run, [], []
    for old, step in pairs:
        basis = staleness.basis_of(run, step.spec, services)
        if basis != step.basis:
            await steps.set_basis(conn, run.id, step.id, basis)
        if old is None:
            continue
        was, now, is_rebased = old.spec, step.spec, old.basis not in (None, basis)
        has_dated_list = snapshot.origin(step) == own_list(step) and staleness.reads_today(now)
        is_repair = step.id in repairs and not staleness.is_reshaped(was, now)
        if staleness.lists_otherwise(was, now) or (is_rebased and has_dated_list):
            redone.append(step.id)
            relisted.append(step.id)
        elif was != now and is_repair and (now.has_items or not old.count("succeeded")):
            await _restart_some(conn, snapshot, step, Restart(ITEM_REVISE, reuse=None, reads_again=True))
        elif is_rebased or staleness.asks_otherwise(was, now):
            redone.append(step.id)
        elif was != now:
            await resubmit(conn, snapshot, step)
    await restarts.outdate(conn, snapshot, dict.fromkeys(redone), relisted)
    for old, step in pairs:
        if old and step.id in redone and staleness.is_reshaped(old.spec, step.spec):
            await cell_moves.keep_only(conn, run.id, step.id, _fields_alike(old.spec, step.spec))
    return redone


def _fields_alike(old: Step, new: Step) -> list[str]:
    types = {each.name: each.type for each in old.fields or []}
    return [each.name for each in new.fields or [] if types.get(each.name) == each.type]


async def resubmit(conn: Connection, snapshot: Snapshot, step: StepRecord) -> None:
    """Its results stand, and its other items go through their attempts again, under what holds now."""
    if step.count("pending", "running", "waiting", "failed") or step.asking or step.state == "review":
        await _restart_some(conn, snapshot, step, Restart(ITEM_RESUBMIT, reuse=True))


async def _restart_some(conn: Connection, snapshot: Snapshot, step: StepRecord, how: Restart) -> None:
    await restarts.reopen(conn, snapshot, step, await restarts.start_over(conn, snapshot, step, how))


async def _carry_over(conn: Connection, run_id: int, before: dict[str, Step]) -> None:
    """Fit people's corrections and redos to the new plan, and tell them what they may not expect of it."""
    snapshot = await load_snapshot(conn, run_id)
    if not before and snapshot.run.ancestors and (parents := await runs.plan_of(conn, snapshot.run.ancestors[-1])):
        before = {step.id: step for step in Plan.model_validate(parents).steps}
    await renames.move_corrections(conn, snapshot, before)
    await renames.hand_on_redos(conn, snapshot, before)
    await applicability.audit(conn, snapshot)
    for code, message in notices_on(snapshot, before, await corrections.fields(conn, run_id)):
        await notices.add(conn, run_id, code, message)
