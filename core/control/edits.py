"""Editing a job in place. An edit, `perdure run`, a night and taking a trial back all come to `make`.

Callers hold the run's row lock. A refused edit leaves nothing behind.
"""

import uuid
from dataclasses import dataclass, field, replace

from ..edits import adoption, descriptions, nights, rows
from ..edits.erasure import erase_products
from ..edits.input_edits import InputChanges, InputEdit
from ..edits.old_names import refuse_old_names
from ..runs import restarts
from ..runs.own_code import versions_for
from ..runs.rules import rules_of
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.status import come_to_rest, refuse_history, wake
from ..services import Services
from ..spec.errors import Conflict, Invalid
from ..spec.job import Brief, Job, Plan
from ..spec.states import ENDED, RevisionCause, Stop
from ..spec.transitions import ITEM_RETRY
from ..store import events, notes, notices, revisions, runs, signals, steps
from ..store.database import Connection
from ..store.moves import approval_moves
from ..store.moves.item_moves import Restart
from ..store.records import RunRecord
from . import revision_records
from .admission import check_connections, check_job, check_models

_BRIEF = ("deliverable", "success_criteria", "constraints")


@dataclass(frozen=True)
class Change:
    job: Job  # all of it but its inputs
    plan: Plan | None  # the plan to use from now on; None leaves it to the planner
    inputs: InputChanges = field(default_factory=InputChanges)
    cause: RevisionCause = "edit"
    refresh: bool = False  # it begins a night
    trial: int | None = None  # on so many rows first
    carries_usage: bool = False
    brief: Brief | None = None  # an earlier revision's, which comes back

    @property
    def rejects_trial(self) -> bool:
        return self.inputs.restored is not None


def refuse_during_trial(snapshot: Snapshot) -> None:
    if snapshot.is_on_trial:
        waits = f"The edit that made revision {snapshot.run.edited_in} of '{snapshot.run.thread_id}' is on trial"
        raise Conflict(f"{waits}. Approve or reject that first.", "on_trial")


async def make(conn: Connection, services: Services, run: RunRecord, author: str, change: Change) -> adoption.Adopted:
    """End the current revision, and begin the next with this change."""
    await refuse_history(conn, run)
    before = await load_snapshot(conn, run.id)
    if not change.rejects_trial:
        refuse_during_trial(before)
    await adoption.note_bases(conn, services, before)
    starts_at_zero = run.status in ENDED and not change.carries_usage
    await revision_records.begin_next(conn, services, run, change.cause, author, starts_at_zero=starts_at_zero)
    first_round = await steps.next_round(conn)
    await _store_job(conn, services, before, change, starts_at_zero=starts_at_zero)

    edited = InputEdit(conn, before, services.settings.limits, await runs.clock(conn))
    await edited.make(change.inputs, refresh=change.refresh, is_trial=change.trial is not None)
    await runs.set_profile(conn, run.id, edited.profile)
    for notice in edited.notices:
        await notices.add(conn, run.id, "file", notice)
    adopted = await _take_plan(conn, services, before, author, change)

    snapshot = await load_snapshot(conn, run.id)
    for name, merged in edited.merges:
        await rows.pass_on(conn, snapshot, name, merged)
    for erasure in edited.erasures:
        await erase_products(conn, run.id, erasure)
    await _take_up_again(conn, services, await load_snapshot(conn, run.id), before, change)
    await steps.begin_anew(conn, run.id, first_round)
    await _set_pilots(conn, snapshot, change, adopted, [name for name, _ in edited.merges], first_round)

    lines = descriptions.of_job(run.job, change.job)
    lines += descriptions.of_plan([step.spec for step in before.top], [step.spec for step in snapshot.top])
    lines += descriptions.of_inputs(run.profile, edited.profile)
    await revisions.describe(conn, run.id, lines)
    await events.add(conn, run.id, "revision.started", {"revision": run.revision + 1, "by": author, "changes": lines})
    await _queue(conn, run)
    return adopted


async def _queue(conn: Connection, run: RunRecord) -> None:
    """A new revision goes to work, whatever the last one had come to."""
    await runs.request_pause(conn, run.id, False)
    await runs.clear_takeovers(conn, run.id)
    await wake(conn, run)
    if run.status in (*ENDED, "paused"):
        await come_to_rest(conn, run.id, Stop("queued"))


def _has_new_goal(run: RunRecord, change: Change) -> bool:
    """Whether a model's plan has to be fitted to it."""
    keeps_plan = change.plan is not None and change.plan.written() == run.plan
    return change.job.goal != run.job.goal and change.job.plan is None and keeps_plan and change.brief is None


def _brief_after(run: RunRecord, change: Change) -> Brief | None:
    """What a model made of the goal stands as long as the goal does, except where the job now says otherwise."""
    if change.brief or run.brief is None:
        return change.brief
    if change.plan is None or _has_new_goal(run, change):
        return None
    stated = {name: getattr(change.job, name) for name in _BRIEF if getattr(change.job, name) != getattr(run.job, name)}
    return run.brief.model_copy(update=stated)


async def _store_job(
    conn: Connection, services: Services, before: Snapshot, change: Change, *, starts_at_zero: bool
) -> None:
    run, job = before.run, change.job
    await runs.mark_edited(conn, run.id)
    await runs.set_job(conn, run.id, job)
    await runs.set_brief(conn, run.id, _brief_after(run, change))
    await runs.set_code(conn, run.id, versions_for(job.model_copy(update={"plan": change.plan}), services.toolbox))
    given = [*change.inputs.replaced.values(), *change.inputs.added.values()]
    named = [file_id for source in given for file_id in source.file_ids]
    await runs.set_file_ids(conn, run.id, list(dict.fromkeys([*run.file_ids, *named])))
    if starts_at_zero or job.budget != run.job.budget:
        await runs.set_budget(conn, run.id, job.budget)
    if starts_at_zero or change.refresh:
        await runs.begin_day(conn, run.id)
    await notes.forget_replans(conn, run.id, counted=not starts_at_zero)
    await approval_moves.withdraw_of_run(conn, run.id)
    if change.cause == "fresh":
        await runs.begin_lineage(conn, run.id, uuid.uuid4().hex)


async def _take_plan(
    conn: Connection, services: Services, before: Snapshot, author: str, change: Change
) -> adoption.Adopted:
    run, adopted = await runs.get(conn, before.run.id), adoption.Adopted()
    check_connections(run, services.settings)
    await check_job(conn, services, run)
    needs_model = change.plan is None or _has_new_goal(before.run, change)
    if needs_model and change.trial:
        raise Invalid("`pilot` tries a plan that is known, and this edit has a model write one. Use `approve_plan`.")
    if change.plan is None:
        await runs.forget_plan(conn, run.id)
    else:
        rules_of(services, run).check(change.plan)
        if change.cause != "take_back":
            refuse_old_names(before, change.plan, run.profile)
        if not needs_model:
            adopted = await adoption.adopt(conn, services, run.id, change.plan, "person", f"Edited by {author}.")
    if change.plan and needs_model:
        told = f"The goal has changed. It was: {before.run.job.goal}\nChange the plan so that it reaches the new goal."
        await notes.request_replan(conn, run.id, notes.Asker("person", f"person:{author}"), told)
    elif change.job.goal != before.run.job.goal and change.job.plan == before.run.job.plan and change.job.plan:
        kept = (
            "The goal has changed, and the plan that the job gives has not. With `plan: null` a model writes a new one."
        )
        await notices.add(conn, run.id, "plan_kept", kept)
    run = await runs.get(conn, run.id)
    check_models(replace(run, plan=None) if needs_model else run, run.budget, services)
    return adopted


async def _take_up_again(
    conn: Connection, services: Services, snapshot: Snapshot, before: Snapshot, change: Change
) -> None:
    """What starts over although neither its step nor its row has changed."""
    run = snapshot.run
    if change.refresh:
        await nights.begin(conn, services, snapshot)
    if change.cause == "fresh":
        await signals.forget_everything(conn, run.id)
        await approval_moves.retire_decisions(conn, run.id, list(snapshot.steps))
        return await restarts.outdate(conn, snapshot, dict.fromkeys(step.id for step in snapshot.top))
    for step in snapshot.top:
        if any(run.job.tools.get(name) != before.run.job.tools.get(name) for name in step.spec.tool_names):
            await adoption.resubmit(conn, snapshot, step)
        elif step.count("failed"):
            await restarts.retry_items(conn, snapshot, step, Restart(ITEM_RETRY, reuse=True, reads_again=True))


async def _set_pilots(
    conn: Connection, snapshot: Snapshot, change: Change, adopted: adoption.Adopted, merged: list[str], first_round: int
) -> None:
    """On the first step of each chain that the edit gives new work."""
    run = snapshot.run
    usual_size = None if change.cause == "take_back" else run.job.pilot
    size = change.trial or usual_size
    if usual_size is None:
        await steps.set_pilot(conn, run.id, [step.id for step in snapshot.top if step.pilot], None)
    touched = {*adopted.added, *adopted.redone}
    unread = [name for name, profile in run.profile.items() if "unread" in profile and change.trial]
    touched |= {step.id for step in snapshot.top if snapshot.origin(step) in (*merged, *unread)}
    first = [
        step.id
        for step in snapshot.top
        if step.id in touched
        and step.spec.has_items
        and not any(each.id in touched for each in snapshot.upstream(step))
    ]
    if size and first:
        await steps.set_pilot(conn, run.id, first, size, first_round)
        await runs.set_trial(conn, run.id, change.trial is not None)


async def take_back_trial(conn: Connection, services: Services, run_id: int, author: str) -> None:
    run = await runs.get(conn, run_id)
    earlier = await revision_records.ending_of(conn, run, run.edited_in - 1)
    inputs = InputChanges(restored=earlier.profile)
    await make(conn, services, run, author, Change(earlier.job, earlier.plan, inputs, "take_back", brief=earlier.brief))
