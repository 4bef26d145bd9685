"""Reviewing a step that failed, or that asked for a review: climb only as far as needed."""

from typing import Literal

from ...core.context.prompts import GUARD, tagged
from ...core.context.summaries import counts_in_words, summarise
from ...core.durable import people
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.models.requests import system, user
from ...core.runs import restarts
from ...core.runs.sight import error_as_told
from ...core.runs.snapshot import Snapshot
from ...core.runs.step_progress import go_on_with, has_ended, is_review_point
from ...core.spec.errors import Failure, WrittenFailure
from ...core.spec.jsons import clip, show
from ...core.spec.secret_headers import hide_secrets
from ...core.spec.shapes import Shape, choice, record, text
from ...core.spec.states import Stop
from ...core.spec.transitions import ITEM_RETRY
from ...core.store import approvals, events, items, notes, steps
from ...core.store.database import Connection
from ...core.store.moves.item_moves import Restart
from ...core.store.records import FailureGroup, StepRecord
from ..plans import openings
from ..plans.overview import describe_job, outline

Verdict = Literal["go_on", "retry", "replan_step", "replan_all", "ask", "impossible"]

_MEANINGS: dict[Verdict, str] = {
    "go_on": "the job can go on as planned; any failed items stay failed and are reported",
    "retry": "run the failed items again; `message` is a hint that whoever does them will be shown",
    "replan_step": "this step or what follows it is set up wrongly; `message` says what must change",
    "replan_all": "the whole approach is wrong; `message` says why",
    "ask": "only a person can resolve it; `message` is the question",
    "impossible": "no plan can reach the goal; `message` says why",
}
_LADDER: tuple[Verdict, ...] = ("retry", "replan_step", "replan_all")  # each review of a step gives up one rung
_PROMPT = """You supervise a long job. {occasion} Choose the mildest verdict that will work.

{verdicts}

Answer in JSON: {{"reason": what you see, in a sentence or two, "verdict": ..., "message": ...}}."""
_FAILED = (
    "Items of a step have used up their attempts. A failure is of the kind `tool` (a tool or server failed), `parse` "
    "(the answer was malformed), `logic` (it failed a check) or `goal` (it cannot meet the criteria)."
)
_ENDED = "A step has ended. Given its result, does the rest of the plan still reach the goal?"


def _beyond_repair(error: WrittenFailure) -> bool:
    unreadable = error["kind"] == "input" and error["code"] != "too_long"
    return unreadable or error["code"] in ("content_filter", "refusal", "approval_expired")


async def _judge(
    run: ActiveRun, snapshot: Snapshot, step: StepRecord, failures: list[FailureGroup], subject: str
) -> tuple[Verdict, str, bool]:
    """The verdict, its message, and whether it is about the step's result. Failures come first."""
    if snapshot.run.accepted:
        return "go_on", "", False
    if asked := await run.lease.read(approvals.about, snapshot.run.id, subject):
        return "ask", asked.request["question"], not failures
    if not all(_beyond_repair(failure.error) for failure in failures):
        if not run.model_name:
            return "go_on" if step.count("succeeded") else "impossible", failures[0].error["message"], False
        verdict, message = await _consult(run, snapshot, step, failures, subject)
        if verdict != "go_on":
            return verdict, message, False
    if run.model_name and is_review_point(snapshot, step) and has_ended(snapshot, step):
        return *await _consult(run, snapshot, step, [], subject), True
    return "go_on", "", False


async def review_step(run: ActiveRun, snapshot: Snapshot, step: StepRecord) -> None:
    repairs = step.spec.on_failure == "reflect"
    failures = await run.lease.read(items.failure_kinds, snapshot.run.id, step.id) if repairs else []
    subject = f"review {step.reviews} of {step.id}, version {step.version}, round {step.round}"
    verdict, message, of_result = await _judge(run, snapshot, step, failures, subject)
    asker = notes.Asker("supervisor", "model")
    if verdict == "ask":
        decided = await people.ask(
            run, "question", subject, {"question": message, "failures": failures[:5]}, step=step.id
        )
        if decided.decision == "answer":
            verdict, asker = "replan_all", notes.Asker("person", "person")
            message = f"Asked “{message}”, a person answered: {decided.answer}"
        else:
            verdict = "go_on" if step.count("succeeded") else "impossible"
    if verdict == "impossible":
        run.signal.halt(Stop("failed", "impossible", f"The step '{step.id}' cannot be done: {message}"))

    async def save(conn: Connection) -> None:
        await events.add(
            conn, snapshot.run.id, "step.reviewed", {"step": step.id, "verdict": verdict, "message": message}
        )
        if of_result:
            await steps.mark_result_reviewed(conn, snapshot.run.id, step.id)
        if verdict in ("replan_step", "replan_all"):
            why = "\n".join([f"Step {step.id}: {message}", *_in_words(snapshot, step, failures)])
            await notes.request_replan(
                conn, snapshot.run.id, asker, why, step.id, "step" if verdict == "replan_step" else "all"
            )
            return
        await steps.count_review(conn, snapshot.run.id, step.id)
        if verdict == "retry":
            await restarts.retry_items(
                conn, snapshot, step, Restart(ITEM_RETRY, reuse=False, hint=message, reads_again=True)
            )
        else:
            await go_on_with(conn, snapshot, step)

    await run.change(snapshot, "verdict", save)


def _in_words(snapshot: Snapshot, step: StepRecord, failures: list[FailureGroup]) -> list[str]:
    return [
        f"{each.items} failed ({each.error['kind']}), such as '{each.key}': "
        + clip(error_as_told(snapshot, step, each.error), 500)
        for each in failures[:4]
    ]


async def _consult(
    run: ActiveRun, snapshot: Snapshot, step: StepRecord, failures: list[FailureGroup], subject: str
) -> tuple[Verdict, str]:
    caller = await Caller.for_node(run, "reflect", subject)
    room = await caller.room()
    allowed: list[Verdict] = ["go_on", "replan_step", "replan_all", "ask", "impossible"]
    if failures:
        # A hint reaches no tool, and a step without any result leaves the rest nothing to go on with.
        rungs: list[Verdict] = [
            rung
            for rung in _LADDER[step.reviews :]
            if rung != "retry" or run.services.strategies[step.spec.strategy].calls_model
        ]
        allowed = [*rungs, *(["go_on"] if step.count("succeeded") else []), "ask", "impossible"]
    prompt = _PROMPT.format(
        occasion=_FAILED if failures else _ENDED,
        verdicts="\n".join(f"- {name}: {_MEANINGS[name]}." for name in allowed),
    )
    found = "\n".join(_in_words(snapshot, step, failures)) or await summarise(run, step, min(room // 2, 6000))
    starts = []
    if failures:
        starts = await openings.as_first_shown(caller, lambda: openings.of_failures(run, step, room // 8))
    shown = user(
        describe_job(snapshot, room),
        f"The plan:\n{outline(snapshot, room // 3)}",
        f"The step ({counts_in_words(step)}; repaired {step.reviews} times): "
        + clip(show(hide_secrets(step.spec.written())), room // 2),
        tagged(found, "failures" if failures else "result"),
        *starts,
    )
    shape = Shape(record({"reason": text(), "verdict": choice(*allowed), "message": text()}))
    try:
        answer = await caller.answer("reflect", [system(prompt, GUARD), shown], shape)
    except Failure:
        return ("ask", f"The step '{step.id}' has failed. How should the job go on?") if failures else ("go_on", "")
    return answer["verdict"], clip(answer["message"].strip() or answer["reason"], 1000)
