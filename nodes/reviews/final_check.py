"""The last check: does what the run made meet the success criteria?"""

import contextlib
from collections.abc import Sequence
from itertools import zip_longest

from ...core.context.prompts import GUARD, tagged
from ...core.context.summaries import share_of, summarise
from ...core.documents.text import read_document
from ...core.durable.active import ActiveRun
from ...core.durable.caller import Caller
from ...core.durable.inputs.shown_data import ShownData
from ...core.models.requests import system, user
from ...core.runs.snapshot import Snapshot
from ...core.spec.errors import Failure
from ...core.spec.jsons import clip, digest, show
from ...core.spec.secret_headers import hide_secrets
from ...core.spec.shapes import Shape, choice, record, text
from ...core.spec.states import Stop
from ...core.store import events, notes, runs
from ...core.store.records import StepRecord
from ...core.system.parser_process import suffix_of
from ..plans.overview import describe_job
from .closing_steps import is_check_due, is_checked, work_to_check

REPAIRS = 2
FILES_SHOWN = 12
_PICTURES = (".png", ".svg")
_PLAIN_TEXT = (".md", ".txt", ".csv", ".tsv", ".json", ".jsonl", ".html")
_ASKER = notes.Asker("final_check", "final check")
_SHAPE = Shape(record({"reason": text(), "verdict": choice("met", "not_met", "impossible")}))
_PROMPT = """A job has run all its steps. Check what it made against its success criteria. You see summaries and \
samples, and the full data is stored, so judge only by what they show. A few failed items are reported apart, and \
are no reason to turn the job down.

Answer in JSON. `reason`: which criterion is not met and what is lacking, or that all are. `verdict`: `met`; `not_met` \
if more steps could put it right; `impossible` if none could."""


_AHEAD = (
    "These last steps cannot be undone, so they wait for your verdict. Take it that they will do just what is written "
    "here, and judge the rest:"
)


async def _files(run: ActiveRun, chars: int) -> list[str]:
    data = ShownData(run)
    names = await data.artifact_names()
    shown = [f"Files saved ({len(names)}): {clip(', '.join(names), 1000) or 'none'}"]
    readable = [name for name in names if not name.lower().endswith(_PICTURES)]
    # A step that saves a file for each item must not hide the one report.
    kinds: dict[str, list[str]] = {}
    for name in readable:
        kinds.setdefault(suffix_of(name), []).append(name)
    chosen = [name for names in zip_longest(*kinds.values()) for name in names if name][:FILES_SHOWN]
    for name in chosen:
        with contextlib.suppress(Failure):
            content = await data.artifact(name)
            if name.lower().endswith(_PLAIN_TEXT):
                whole = content.decode("utf-8-sig", "replace")
            else:
                whole = (await read_document(name, content, run.services.settings.limits)).text
            shown.append(tagged(clip(whole, min(3 * chars // max(len(chosen), 3), 4000)), name))
    if names:
        shown.append("Files that are not shown, and the rest of those that are cut, exist all the same.")
    return shown


async def check_result(run: ActiveRun, snapshot: Snapshot, ahead: Sequence[StepRecord] = ()) -> bool:
    """False if a replan has been asked for. The steps `ahead` wait for the verdict."""
    if not is_check_due(run, snapshot) or is_checked(run, snapshot):
        return True
    done = [step for step in snapshot.top if step not in ahead]
    caller = await Caller.for_node(run, "reflect", "final " + digest([(step.id, step.round) for step in done]))
    room, last = await caller.room(), done[-12:]
    results = [await summarise(run, step, share_of(room, len(last))) for step in last]
    to_come = [clip(show(hide_secrets(step.spec.written())), room // 8) for step in ahead]
    shown = user(
        describe_job(snapshot, room),
        tagged("\n".join(results), "results"),
        *await _files(run, room // 4),
        "\n".join([_AHEAD, *to_come]) if ahead else None,
    )
    try:
        answer = await caller.answer("final check", [system(_PROMPT, GUARD), shown], _SHAPE)
    except Failure as failure:
        await run.lease.write("verdict", events.add, snapshot.run.id, "result.unchecked", dict(failure.written()))
        answer = {"verdict": "unchecked", "reason": str(failure)}
    verdict, reason = answer["verdict"], clip(answer["reason"], 1000)
    if verdict in ("met", "unchecked"):
        if ahead:
            passed = {"verdict": verdict, "reason": reason, "of": work_to_check(run, snapshot)}
            await run.change(snapshot, "verdict", lambda conn: runs.set_final_check(conn, snapshot.run.id, passed))
        return True
    repairs = sum(request.asked_by == _ASKER.kind for request in snapshot.replans)
    if verdict == "impossible" or repairs >= REPAIRS:
        run.signal.halt(Stop("failed", "goal_not_met", f"The result does not meet the success criteria: {reason}"))
    ran = "All steps have run, apart from the last irreversible ones" if ahead else "All steps have run"
    why = f"{ran}, but the result does not meet the success criteria: {reason}"
    await run.change(snapshot, "verdict", lambda conn: notes.request_replan(conn, snapshot.run.id, _ASKER, why))
    return False
