"""What a request for a run does to the thread's job: start it, answer its interrupts, or continue it."""

import uuid
from collections import defaultdict
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ...core.control import controls, submissions
from ...core.control.access import Principal
from ...core.control.decisions import decide
from ...core.services import Services
from ...core.spec.errors import Conflict, Invalid
from ...core.spec.job import Budget, Strict, read_job
from ...core.spec.jsons import Row
from ...core.store import approvals, runs, threads
from ...core.store.database import Connection
from ...core.store.records import RunRecord
from ...core.store.threads import StoredTurn
from ..api.dependencies import require_role
from .assistants import check_assistant
from .interrupts import answers_by_id, decision_of
from .objects import find_thread, find_turn

# Ignoring one of these would run something other than what was asked for.
_UNSUPPORTED = ("checkpoint", "checkpoint_id", "interrupt_before", "interrupt_after", "after_seconds", "webhook")


class BudgetUpdate(Strict):
    budget: Budget


class Command(Strict):
    resume: Any = None
    update: BudgetUpdate | None = None
    goto: Annotated[list[Any], Field(max_length=0)] | None = None  # RemoteGraph always sends one
    graph: None = None


class RunRequest(BaseModel, extra="allow"):
    assistant_id: str
    input: Row | None = Field(default=None, description="A job.")
    command: Command | None = None
    metadata: Row = {}
    stream_mode: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = ["values"]
    if_not_exists: Literal["create", "reject"] = "reject"


async def begin(
    conn: Connection, services: Services, who: Principal, thread_id: str | None, asked: RunRequest
) -> StoredTurn:
    """The new turn. A refused request leaves nothing behind."""
    check_assistant(asked.assistant_id)
    if named := [name for name in _UNSUPPORTED if (asked.model_extra or {}).get(name)]:
        raise Invalid(f"`{named[0]}` is not supported here. See the job format for what Perdure offers in its place.")
    if asked.input is not None and asked.command is not None:
        raise Invalid("Give either `input`, which starts a job, or `command`, which continues one.")
    if asked.input is None and thread_id is None:
        raise Invalid("`input` must be a job, with at least a `goal`.")
    if thread_id is not None and (asked.input is None or asked.if_not_exists == "reject"):
        thread = await find_thread(conn, who.workspace, thread_id)
        if asked.input is None and thread["run_id"] is None:
            raise Conflict(f"The thread '{thread_id}' has no job yet. Give one as `input`.")
    if asked.input is not None:
        run = await _start(conn, services, who, thread_id, asked.input)
    else:
        run = await runs.find(conn, who.workspace, thread_id or "", lock=True)
        await _continue(conn, services, who, run, asked.command)
    turn_id = str(uuid.uuid4())
    await threads.begin_turn(conn, turn_id, run.id, run.last_event, asked.stream_mode, asked.metadata)
    return await find_turn(conn, who.workspace, run.thread_id, turn_id)


async def _start(conn: Connection, services: Services, who: Principal, thread_id: str | None, job: Row) -> RunRecord:
    require_role(who, "operator")
    if thread_id is not None and job.get("thread_id") not in (None, thread_id):
        raise Invalid(f"The job names another thread_id than '{thread_id}'. Leave it out.", "invalid_job")
    run, _ = await submissions.start(
        conn, services, who, read_job(job | ({"thread_id": thread_id} if thread_id else {}))
    )
    return await runs.get(conn, run.id, lock=True)


async def _continue(
    conn: Connection, services: Services, who: Principal, run: RunRecord, command: Command | None
) -> None:
    if command is not None and command.update is None:
        return await _answer(conn, services, who, run, command.resume)
    require_role(who, "operator")
    if command is not None and command.resume is not None:
        raise Invalid("Give `resume` and `update` in two runs, one after the other.")
    if run.status in ("failed", "partial") and command is None:
        await controls.retry(conn, run)
    else:
        await controls.resume(conn, services, run, command.update.budget if command and command.update else None)


async def _answer(conn: Connection, services: Services, who: Principal, run: RunRecord, resume: object) -> None:
    answers = answers_by_id(resume)
    if answers is None:
        pending = await approvals.page(conn, run.workspace, run.id, "pending", 0, 2)
        if not pending:
            raise Conflict(
                f"The thread '{run.thread_id}' is {run.status}, and no interrupt waits.", "unknown_interrupt"
            )
        if len(pending) > 1:
            raise Conflict('Several interrupts wait. Name each that you answer: {"resume": {"ID": answer}}.')
        answers = {pending[0].id: resume}
    found = await approvals.by_ids(conn, run, list(answers))
    if unknown := answers.keys() - {approval.id for approval in found}:
        raise Conflict(f"The thread '{run.thread_id}' has no interrupt {min(unknown)}.", "unknown_interrupt")
    decisions = {approval.id: decision_of(approval, answers[approval.id]) for approval in found}
    alike: dict[str, list[int]] = defaultdict(list)  # a decision costs several round trips, however many it covers
    for approval_id, decision in decisions.items():
        alike[repr(decision)].append(approval_id)
    for ids in alike.values():
        await decide(conn, services, run, who, ids, decisions[ids[0]])
        run = await runs.get(conn, run.id)  # the first decision wakes it, and the others need not
