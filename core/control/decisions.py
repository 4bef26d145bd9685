"""Recording people's decisions. A decision is checked in full first, so a wrong one changes nothing."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from ..runs import memory
from ..runs.rules import rules_inside
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.status import wake
from ..services import Services
from ..spec.errors import Conflict, Failure, Invalid, NotFound
from ..spec.job import Grant, Plan, Step, Strict, parse
from ..spec.jsons import Row, clean, too_deep
from ..spec.secret_headers import restore_secrets
from ..spec.shapes import Shape
from ..spec.tool_reviews import ToolReview
from ..store import approvals, events, items, runs
from ..store.database import Connection
from ..store.moves import action_moves, approval_moves, wait_moves
from ..store.records import ApprovalRecord, RunRecord
from ..tools.invocation import check_call
from .access import Principal
from .admission import check_models
from .signals_and_messages import check_data

DECISIONS = {
    "tool": ("approve", "edit", "reject"),
    "in_doubt": ("done", "redo", "reject"),
    "plan": ("approve", "edit", "reject"),
    "pilot": ("approve", "edit", "reject"),
    "question": ("answer", "reject"),
}


class Decision(Strict):
    decision: Literal["approve", "edit", "reject", "done", "redo", "answer"]
    args: dict[str, Any] | None = None
    answer: Annotated[str, Field(max_length=10_000)] | None = None
    data: Any = Field(default=None, description="In place of `answer`, for an `interrupt` in your own code.")
    comment: Annotated[str, Field(max_length=10_000)] | None = None


async def decide(
    conn: Connection,
    services: Services,
    run: RunRecord,
    who: Principal,
    ids: list[int],
    decision: Decision,
    *,
    only_pending: bool = False,
) -> list[ApprovalRecord]:
    """All of them or none. Returns those that were no longer pending. The caller holds the run's row lock."""
    found = await approvals.by_ids(conn, run, ids, lock=True)
    if missing := set(ids) - {approval.id for approval in found}:
        raise NotFound(f"The run '{run.thread_id}' has no approval {min(missing)}.")
    if too_deep(decision.args):
        raise Invalid("`args` nests too deeply.")
    check_data(decision.data)
    given = clean(decision.model_dump(include={"decision", "args", "answer", "data", "comment"}))
    meant = {approval.id: _with_secrets(given, approval) for approval in found}
    undecided = [approval for approval in found if approval.status == "pending"]
    passed_over = [approval for approval in found if approval.status != "pending"]
    if not only_pending:
        for approval in passed_over:
            _check_is_repeat(approval, meant[approval.id])
    if not undecided:
        return passed_over
    for approval in undecided:
        _check_form(approval, decision)
    if decision.args is not None:
        snapshot = await load_snapshot(conn, run.id)
        for approval in undecided:
            _check_edit(snapshot, services, approval, meant[approval.id]["args"])
    await approval_moves.decide(conn, [each.id for each in undecided if meant[each.id] == given], given, who.name)
    for approval in (each for each in undecided if meant[each.id] != given):
        await approval_moves.decide(conn, [approval.id], meant[approval.id], who.name)
    concerned = {run.id, *(approval.run_id for approval in undecided)}
    if doubts := [approval.subject for approval in undecided if approval.kind == "in_doubt"]:
        await action_moves.answer(conn, doubts, decision.decision, who.name)
        concerned.update(await items.runs_awaiting(conn, run.lineage, "person", doubts))
    if decision.answer and (asked := [approval for approval in undecided if not approval.from_code]):
        text = f"Asked about this job, a person answered: {given['answer']}"
        await memory.remember(conn, run, "answer", text, asked[0].request.get("question"))
    for run_id in sorted(concerned):
        each = run if run_id == run.id else await runs.get(conn, run_id, lock=True)
        await _release(conn, each, undecided, "approval.decided", {"decision": decision.decision, "by": who.name})
    return passed_over


async def expire(conn: Connection, run_id: int) -> None:
    run = await runs.get(conn, run_id, lock=True)
    if expired := await approval_moves.expire(conn, run_id):
        await _release(conn, run, await approvals.by_ids(conn, run, expired), "approval.expired", {})


async def _release(conn: Connection, run: RunRecord, ended: list[ApprovalRecord], event: str, details: Row) -> None:
    ours = [approval for approval in ended if approval.run_id == run.id or approval.kind == "in_doubt"]
    await wait_moves.release(conn, run.id, "person", [approval.subject for approval in ours])
    if places := [(a.step, a.position) for a in ours if a.run_id == run.id and a.step and a.position]:
        await wait_moves.release_beside(conn, run.id, places)
    await events.add(conn, run.id, event, *({"id": a.id, "step": a.step, "key": a.key} | details for a in ours))
    await wake(conn, run)


def _with_secrets(given: Row, approval: ApprovalRecord) -> Row:
    """An edit may send back the placeholders that its request was shown with."""
    if given["args"] is None:
        return given
    asked = {name: approval.request.get(name) for name in ("args", "plan", "step")}
    return given | {"args": restore_secrets(given["args"], asked)}


def _check_is_repeat(approval: ApprovalRecord, given: Row) -> None:
    if approval.status != "decided":
        raise Conflict(f"The approval {approval.id} is {approval.status}, and can no longer be decided.")
    if any(getattr(approval, name) != given[name] for name in ("decision", "args", "answer", "data")):
        was = f"'{approval.decision}' by {approval.decided_by}"
        raise Conflict(f"The approval {approval.id} has been decided otherwise: {was}.")


def decisions_for(approval: ApprovalRecord) -> tuple[str, ...]:
    review = ToolReview.of(approval.request) if approval.from_code else None
    return tuple(dict.fromkeys([*review.decisions, "reject"])) if review else DECISIONS[approval.kind]


def _check_form(approval: ApprovalRecord, decision: Decision) -> None:
    allowed = decisions_for(approval)
    if decision.decision not in allowed:
        kind = f"The approval {approval.id} is of kind '{approval.kind}'"
        raise Invalid(f"{kind}, which takes {', '.join(allowed)}; not '{decision.decision}'.")
    if (decision.decision == "edit") != (decision.args is not None):
        raise Invalid("The decision 'edit' needs `args`, and no other decision takes them.")
    if decision.data is not None:
        if not approval.from_code or decision.decision != "answer" or decision.answer is not None:
            raise Invalid("`data` takes the place of `answer`, and only where your own code asked with `interrupt`.")
    elif (decision.decision == "answer") != bool(decision.answer and decision.answer.strip()):
        raise Invalid("The decision 'answer' needs an `answer` that is not empty, and no other decision takes one.")
    if decision.decision == "reject":
        return
    answer = decision.answer if decision.data is None else decision.data
    if approval.from_code and (review := ToolReview.of(approval.request)):
        answer = review.resume(
            decision.decision, args=decision.args, answer=decision.answer, data=decision.data, comment=decision.comment
        )
        if problem := review.problem(answer):
            raise Invalid(f"The approval {approval.id} is an agent's review of its tools: {problem}.")
    schema = approval.request.get("schema")
    if problem := schema and Shape(schema).problem(answer):
        raise Invalid(f"The answer does not fit the `schema` of the approval {approval.id}: {problem}.")


def _edited_plan(snapshot: Snapshot, step_id: str, step: Step) -> Plan:
    """The plan or subplan that the step belongs to, with the step replaced."""
    old = snapshot.steps[step_id]
    if old.parent is None:
        return snapshot.plan.replacing(step_id, step)
    siblings = snapshot.children(snapshot.steps[old.parent], old.parent_position or 0)
    return Plan(steps=[sibling.spec for sibling in siblings]).replacing(old.spec.id, step)


def _check_edit(snapshot: Snapshot, services: Services, approval: ApprovalRecord, args: Row) -> None:
    if approval.from_code:
        return
    if approval.kind == "tool":
        name, step = approval.request["tool"], snapshot.steps.get(approval.step or "")
        if step and step.spec.code and name not in step.spec.tool_names:  # a graph's own tool checks its arguments
            return
        grant = snapshot.run.job.tools.get(name, Grant())
        try:
            check_call(services.toolbox, services.settings, name, args, grant, snapshot.run.workspace)
        except Failure as error:
            raise Invalid(f"The edited arguments are invalid: {error}") from None
        return
    if approval.step is None:
        plan = parse(Plan, args)
        rules_inside(services, snapshot, None).check(plan)
    else:
        old, step = snapshot.steps[approval.step], parse(Step, args)
        if step.id != old.spec.id:
            raise Invalid(f"The edited step must keep its id, '{old.spec.id}'.")
        plan = _edited_plan(snapshot, old.id, step)
        rules_inside(services, snapshot, snapshot.steps.get(old.parent or "")).check(plan)
    check_models(replace(snapshot.run, plan=plan.written()), snapshot.run.budget, services)
