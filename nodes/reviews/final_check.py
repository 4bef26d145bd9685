"""The last check: does what the run made meet the success criteria?"""

import contextlib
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
from ...core.spec.jsons import clip, digest
from ...core.spec.shapes import Shape, choice, record, text
from ...core.spec.states import Stop
from ...core.store import events, notes
from ...core.system.parser_process import suffix_of
from ..plans.overview import describe_job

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


def _is_due(snapshot: Snapshot) -> bool:
    """A fork that keeps a model's plan is spared it: the plan has been checked, and only the change is paid for."""
    if snapshot.run.accepted:
        return False
    if any(step.state == "rejected" or step.count("rejected") for step in snapshot.top):
        return False  # a person chose to fall short
    return bool(snapshot.run.job.success_criteria) or snapshot.run.plan_author == "model"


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
    return shown + ["Files that are not shown, and the rest of those that are cut, exist all the same."] * bool(names)


async def check_result(run: ActiveRun, snapshot: Snapshot) -> bool:
    """False if a replan has been asked for."""
    if not (_is_due(snapshot) and run.model_name):
        return True
    caller = await Caller.for_node(run, "reflect", "final " + digest([(step.id, step.round) for step in snapshot.top]))
    room, last = await caller.room(), snapshot.top[-12:]
    results = [await summarise(run, step, share_of(room, len(last))) for step in last]
    shown = user(describe_job(snapshot, room), tagged("\n".join(results), "results"), *await _files(run, room // 4))
    try:
        answer = await caller.answer("final check", [system(_PROMPT, GUARD), shown], _SHAPE)
    except Failure as failure:
        await run.lease.write("verdict", events.add, snapshot.run.id, "result.unchecked", dict(failure.written()))
        return True
    if answer["verdict"] == "met":
        return True
    reason = clip(answer["reason"], 1000)
    if (
        answer["verdict"] == "impossible"
        or sum(request.asked_by == _ASKER.kind for request in snapshot.replans) >= REPAIRS
    ):
        run.signal.halt(Stop("failed", "goal_not_met", f"The result does not meet the success criteria: {reason}"))
    why = f"All steps have run, but the result does not meet the success criteria: {reason}"
    await run.change(snapshot, "verdict", lambda conn: notes.request_replan(conn, snapshot.run.id, _ASKER, why))
    return False
