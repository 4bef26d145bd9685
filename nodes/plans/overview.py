"""The job and its plan as the planning nodes are shown them. Nothing here depends on timing, so calls replay."""

from ...core.context.prompts import bullets
from ...core.runs.snapshot import Snapshot
from ...core.spec.jsons import Row, clip, show
from ...core.spec.secret_headers import hide_secrets


def describe_job(snapshot: Snapshot, chars: int) -> str:
    run = snapshot.run
    brief = run.brief or run.job.brief
    parts = [
        f"Goal: {run.job.goal}",
        brief.deliverable and f"Deliverable: {brief.deliverable}",
        bullets("Success criteria", brief.success_criteria),
        bullets("Constraints", brief.constraints),
        bullets("Decided so far", [clip(text, chars // 8) for text in snapshot.noted("decision")[-8:]]),
        bullets("Found on resuming", snapshot.noted("difference")[-4:]),
        f"Today is {run.today}.",
    ]
    return "\n".join(filter(None, parts))


def describe_memories(recalled: list[Row], chars: int) -> str | None:
    lines = [clip(f"{each['text']} (goal: {each['goal']})", chars // 10) for each in recalled]
    return bullets("From earlier jobs here, to use where it applies", lines)


def outline(snapshot: Snapshot, chars: int) -> str:
    share = max(chars // len(snapshot.top), 24)
    return clip("\n".join(clip(f"{step.id}: {step.spec.action}", share) for step in snapshot.top), 2 * chars)


def written_out(snapshot: Snapshot, chars: int, first: str | None) -> str:
    """Each step as JSON with its state. If that is too long, the ones furthest from the trouble are only named."""
    lines = {}
    for step in sorted(snapshot.top, key=lambda step: (step.id != first, step.settled)):
        state = "finished" if step.settled else "begun" if step.count("succeeded") else "not finished"
        whole = f"[{state}] {show(hide_secrets(step.spec.written()))}"
        lines[step.id] = whole if len(whole) <= chars else f"[{state}] {step.id}"
        chars -= len(lines[step.id])
    return "\n".join(lines[step.id] for step in snapshot.top)
