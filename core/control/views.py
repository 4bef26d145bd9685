"""Reading runs as users see them."""

from dataclasses import replace
from typing import Literal

from ..runs.snapshot import Snapshot
from ..runs.step_progress import items_to_come
from ..services import Services
from ..spec.jsons import Row
from ..spec.resources.actions import Approval
from ..spec.resources.common import Notice, Reason
from ..spec.resources.runs import Artifact, Batch, Run, StepProgress, Usage
from ..spec.states import ENDED
from ..store import approvals, batches, corrections, effects, files, items, notices, runs, steps, usage
from ..store.database import Connection
from ..store.disk import FULL_CODE, FULL_MESSAGE
from ..store.records import ApprovalRecord, RunRecord, StepRecord

_WORKING = ("queued", "running")


def expected_items(snapshot: Snapshot, step: StepRecord) -> int:
    """A step that has not begun has no items yet, but its source tells how many there may be."""
    if step.settled or not step.spec.for_each:
        return step.total or int(not step.settled)
    if source := snapshot.source(step):
        return max(expected_items(snapshot, source) - source.count("failed", "skipped", "rejected"), step.total)
    return step.total + items_to_come(snapshot, step)


def _progress(snapshot: Snapshot, step: StepRecord) -> StepProgress:
    origin = snapshot.origin(step)
    return StepProgress(
        input=origin if origin in snapshot.run.profile else None,
        id=step.id,
        status=step.status,
        action=step.spec.action,
        strategy=step.spec.strategy,
        depends_on=[need.id for need in snapshot.needs(step)],
        parent=step.parent,
        version=step.version,
        cells={},
        total=step.total if snapshot.source(step) else expected_items(snapshot, step),
        **step.counts,
    )


def _seconds_left(snapshot: Snapshot, seconds: float) -> float | None:
    done = sum(step.count("succeeded", "failed") for step in snapshot.steps.values())
    ended = done + sum(step.count("skipped", "rejected") for step in snapshot.steps.values())
    left = sum(expected_items(snapshot, step) for step in snapshot.steps.values()) - ended
    return round(seconds * left / done, 1) if done and snapshot.run.status == "running" else None


def _reason(run: RunRecord, out: list[Batch]) -> Reason | None:
    """Batches are sent after the run has gone to sleep, so what is out is told from their records."""
    if not (run.reason and run.reason["code"] == "batch" and out):
        return Reason(**run.reason) if run.reason else None
    sent = [batch for batch in out if batch.id]
    parts = []
    if sent:
        requests, finished = sum(batch.requests for batch in sent), sum(batch.finished for batch in sent)
        since = f"{sent[0].since:%Y-%m-%d %H:%M} UTC"
        parts.append(f"Requests in the provider's batches since {since}: {requests:,}, with {finished:,} finished.")
    if unsent := sum(batch.requests for batch in out if not batch.id):
        parts.append(f"Requests still to be sent in a batch: {unsent:,}.")
    parts += [f"The last try met: {batch.problem}" for batch in out if batch.problem][:1]
    return Reason(code="batch", message=" ".join([*parts, "The run goes on by itself."]))


def _kind_of(profile: Row) -> Literal["files", "rows", "connection"]:
    if "source" in profile:
        return "connection"
    return "files" if profile["kind"] == "files" else "rows"


async def _host_notices(conn: Connection, run_id: int) -> list[Notice]:
    why = "left several actions in a row with an unknown outcome. It gets no new ones until one of those is answered."
    hosts = sorted(await approvals.blocked_hosts(conn, run_id))
    return [Notice(code="host_blocked", message=f"{host} {why}") for host in hosts]


def _view(
    snapshot: Snapshot,
    artifacts: list[files.ListedArtifact],
    spent: Usage,
    noticed: list[Notice],
    out: list[Batch],
    services: Services,
) -> Run:
    run = snapshot.run
    brief = run.brief or run.job.brief
    budget = run.budget.over(services.settings.default_budget).model_dump()
    if run.budget.max_cost_usd is None and spent.calls and spent.cost_usd is None:
        budget["max_cost_usd"] = None  # the model has no known price
    return Run(
        thread_id=run.thread_id,
        revision=run.revision,
        status=run.status,
        reason=_reason(run, out),
        pausing=run.pause_requested,
        notices=noticed,
        goal=run.job.goal,
        **brief.model_dump(exclude={"plan"}),
        inputs={name: profile["count"] for name, profile in run.profile.items()},
        input_kinds={name: _kind_of(profile) for name, profile in run.profile.items()},
        changes={name: profile["changes"] for name, profile in run.profile.items() if "changes" in profile},
        plan=run.plan,
        steps=[_progress(snapshot, step) for step in snapshot.steps.values()],
        usage=spent,
        total_usage=usage.combined(spent, Usage(**run.earlier_usage)),
        on_trial=snapshot.is_on_trial,
        batches=out,
        budget=budget,
        seconds_left=_seconds_left(snapshot, spent.seconds),
        result=run.result,
        artifacts=[Artifact.model_validate(row) for row in artifacts if row["run_id"] == run.id],
        forked_from=run.parent,
        metadata=run.job.metadata,
        created_by=run.created_by,
        created_at=run.created_at,
        ended_at=run.ended_at,
    )


async def run_views(conn: Connection, services: Services, records: list[RunRecord]) -> list[Run]:
    ids = [record.id for record in records]
    found, artifacts = await steps.of_runs(conn, ids), await files.artifacts(conn, ids)
    spent, noticed = await usage.of_runs(conn, ids), await notices.of_runs(conn, ids)
    out = await batches.of_runs(conn, ids)
    if any(run.status in _WORKING for run in records) and await services.db.disk.is_full(conn):
        full = {"code": FULL_CODE, "message": FULL_MESSAGE}  # it cannot have been stored
        records = [replace(run, reason=full) if run.status in _WORKING else run for run in records]
    views = [
        _view(Snapshot(run, found[run.id]), artifacts, spent[run.id], noticed[run.id], out[run.id], services)
        for run in records
    ]
    cells, set_aside = await items.cell_counts(conn, ids), await corrections.set_aside(conn, ids)
    unread, gaps = await items.unread_counts(conn, ids), await items.gap_counts(conn, ids)
    kin, unreadable = await runs.kin(conn, ids), await items.unreadable_counts(conn, ids)
    for run, view in zip(records, views, strict=True):
        view.set_aside = set_aside[run.id]
        if known := kin.get(run.id):
            view.forks, view.superseded_by, view.edited_at = known.forks, known.superseded_by, known.edited_at
            view.changed_at, view.schedule = known.changed_at, known.schedule
            view.pending_approvals = known.pending_approvals
        if view.pending_approvals and run.job.tools and run.status not in ENDED:
            view.notices += await _host_notices(conn, run.id)
        for step in view.steps:
            step.cells = cells.get((run.id, step.id), {})
            step.unread = unread.get((run.id, step.id), 0)
            step.unreadable = unreadable.get((run.id, step.id), 0)
            step.gaps = gaps.get((run.id, step.id), 0)
    return views


async def run_view(conn: Connection, services: Services, run_id: int) -> Run:
    return (await run_views(conn, services, [await runs.get(conn, run_id)]))[0]


async def approval_views(conn: Connection, records: list[ApprovalRecord]) -> list[Approval]:
    of_runs = await runs.headlines(conn, list({record.run_id for record in records}))
    views = [Approval(**vars(record)) for record in records]
    for record, view in zip(records, views, strict=True):
        if run := of_runs.get(record.run_id):
            view.goal, view.run_status = run.goal, run.status if record.status == "pending" else None
        if record.status == "pending" and (host := record.request.get("blocks")):
            is_blocked = view.run_status not in ENDED and host in await approvals.blocked_hosts(conn, record.run_id)
            view.request = view.request | {"blocks": host if is_blocked else None}
    return views


async def action_rows(conn: Connection, run: RunRecord, after: int, limit: int) -> list[Row]:
    """A page of the ledger. A try that a person was asked about has the `cause` that they were given."""
    found = await effects.page(conn, run, after, limit)
    tries = {f"{action['idempotency_key']}:{each['number']}": each for action in found for each in action["history"]}
    for doubt, question in (await approvals.about_each(conn, run.id, list(tries))).items():
        tries[doubt]["cause"] = question.request.get("cause")
    return found
