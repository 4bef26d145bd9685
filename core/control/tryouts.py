"""Trying a change of one step on the rows that people have judged, and adopting it.

A tryout is a fork with that step and those before it, in which every other row is skipped. It shares the thread's
journal, so adopting it does not pay for those rows again.
"""

import secrets

from ..accuracy import audits
from ..accuracy.comparisons import compared
from ..cells.tables import table_step
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.status import refuse_history
from ..services import Services
from ..spec.accuracy import LARGEST_AUDIT, RowCost, Tryout, TryoutRequest
from ..spec.errors import Conflict, Invalid, NotFound
from ..spec.job import Plan, Step, parse
from ..spec.jsons import clip
from ..store import audits as stored_audits
from ..store import calls, item_search, items, runs, tryouts
from ..store.database import Connection
from ..store.item_search import Sought
from ..store.moves import item_moves
from ..store.records import RunRecord, StepRecord
from ..store.tryouts import TryoutRecord
from . import edit_requests, submissions
from .access import Principal

_FIXED = ("id", "strategy", "for_each")
_UNATTENDED = {"confirm": False, "reflect_after": False, "on_failure": "continue"}
_JOB_ONLY = {"pilot": None, "approve_plan": None, "webhook_url": None}


async def start(
    conn: Connection, services: Services, who: Principal, run: RunRecord, request: TryoutRequest
) -> TryoutRecord:
    await refuse_history(conn, run)
    snapshot = await load_snapshot(conn, run.id)
    step = table_step(snapshot, request.step)
    tried = _changed(snapshot, step, request)
    audit_id, positions = await _judged_rows(conn, snapshot, step)
    ancestors = snapshot.ancestors(step)
    earlier = [each for each in snapshot.top if each.id in ancestors]
    if unfinished := next((each for each in earlier if not each.settled), None):
        raise Conflict(f"The step '{unfinished.id}' comes before '{step.id}', and has not ended. Wait for that.")
    plan = Plan(steps=[spec.model_copy(update=_UNATTENDED) for spec in [*(each.spec for each in earlier), tried]])
    thread_id = f"{run.thread_id[:180]}.try-{secrets.token_hex(3)}"
    # An earlier step may have an action that failed or was turned down, which trying a wording must not send.
    grants = {name: grant.written() | {"approval": "always"} for name, grant in run.job.tools.items()}
    changes = _JOB_ONLY | {"thread_id": thread_id, "plan": plan.written(), "tools": grants}
    fork, _ = await submissions.fork(conn, services, who, run, changes)
    await runs.set_accepted(conn, fork.id, True)  # it is not meant to reach the goal, so nothing checks that it does
    copy = await load_snapshot(conn, fork.id)
    first = _first_to_narrow(copy, copy.steps[step.id])
    await item_moves.add_skipping(conn, fork.id, first, copy.origin(first) or "", positions)
    tryout = TryoutRecord(fork.id, step.spec.written(), tried.written(), positions, audit_id)
    await tryouts.add(conn, run.id, tryout)
    return tryout


def _changed(snapshot: Snapshot, step: StepRecord, request: TryoutRequest) -> Step:
    is_over_input = step.parent is None and snapshot.origin(step) in snapshot.run.profile
    if not (step.spec.fills_rows and is_over_input):
        raise Invalid(
            f"Only a `call` with `fields` for each row of an input can be tried out, and '{step.id}' is none."
        )
    written = step.spec.written() | request.change
    tried: Step = parse(Step, {name: value for name, value in written.items() if value is not None})
    if fixed := [name for name in _FIXED if getattr(tried, name) != getattr(step.spec, name)]:
        raise Invalid(f"A tryout keeps the step's `{fixed[0]}`. To change that, edit the job with `pilot`.")
    if tried == step.spec:
        raise Invalid(f"That is what the step '{step.id}' says already.")
    return tried


async def _judged_rows(conn: Connection, snapshot: Snapshot, step: StepRecord) -> tuple[int | None, list[int]]:
    """With the newest audit, if it still holds. Its sample comes first."""
    run_id, audit_id, sampled = snapshot.run.id, None, list[int]()
    for audit in await stored_audits.newest(conn, run_id, step.id, None, 1):
        if len(await audits.why_outdated(conn, snapshot, audit)) < len(audit.answers):
            sample = await audits.sample_of(conn, snapshot, audit)
            audit_id, sampled = audit.id, [row.item.position for row in sample if row.gold or row.item.reviewed]
    sought = Sought(states=("corrected", "confirmed"))
    others = await item_search.positions(conn, run_id, step.id, snapshot.origin(step), sought, 0, LARGEST_AUDIT)
    positions = list(dict.fromkeys([*sampled, *others]))[:LARGEST_AUDIT]
    if not positions:
        raise Conflict(f"Nobody has judged a row of '{step.id}' yet. Audit it first.", "nothing_judged")
    return audit_id, positions


def _first_to_narrow(snapshot: Snapshot, step: StepRecord) -> StepRecord:
    """A step before it needs no other rows either, unless some step reads all of them."""
    source = snapshot.source(step)
    is_only_followed = source and snapshot.dependants(source) == [step] and snapshot.follows(step, source)
    return _first_to_narrow(snapshot, source) if source and is_only_followed and not source.spec.link else step


async def find(conn: Connection, run: RunRecord, thread_id: str) -> TryoutRecord:
    found = await tryouts.newest(conn, run.id, None, 1, thread_id)
    if not found:
        raise NotFound(f"'{run.thread_id}' has no tryout '{clip(thread_id, 200)}'.")
    return found[0]


async def view(conn: Connection, run: RunRecord, tryout: TryoutRecord) -> Tryout:
    snapshot, fork, name = await load_snapshot(conn, run.id), await runs.get(conn, tryout.run_id), tryout.was["id"]
    audit = await stored_audits.find(conn, run.id, tryout.audit_id) if tryout.audit_id else None
    step = snapshot.steps.get(name)
    tried = await items.at(conn, fork.id, name, None, tryout.positions)
    changed = [option for option in tryout.was | tryout.tried if tryout.was.get(option) != tryout.tried.get(option)]
    return Tryout(
        id=fork.thread_id,
        step=name,
        change={option: tryout.tried.get(option) for option in changed},
        status=fork.status,
        rows=len(tryout.positions),
        fields=await compared(conn, snapshot, step, tried, audit) if step else {},
        row_cost_today=_row_cost(await calls.item_cost(conn, run.id, name)),
        row_cost_tried=_row_cost(await calls.item_cost(conn, fork.id, name)),
        rows_left=max(step.total - step.count("skipped") - len(tried), 0) if step else 0,
    )


def _row_cost(cost: calls.ItemCost | None) -> RowCost | None:
    return cost and RowCost(tokens=round(cost.tokens), cost_usd=cost.cost_usd)


async def adopt(conn: Connection, services: Services, run: RunRecord, author: str, thread_id: str) -> None:
    """The caller holds the run's row lock."""
    tryout, snapshot = await find(conn, run, thread_id), await load_snapshot(conn, run.id)
    step = snapshot.steps.get(tryout.was["id"])
    if step and step.spec.written() == tryout.tried:
        return
    if step is None or step.spec.written() != tryout.was:
        raise Conflict(f"The step '{tryout.was['id']}' has been edited since this tryout. Try it again.", "changed")
    plan = snapshot.plan.replacing(step.id, Step.model_validate(tryout.tried))
    request = edit_requests.EditRequest.model_validate({"plan": plan.written()})
    await edit_requests.edit(conn, services, run, author, request)
