"""What the control commands print."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from ...core.spec.jsons import clip, show
from ...core.spec.resources import Approval, Batch, Item, Memory, Run, StepProgress, TranscriptEntry
from .common import printable
from .progress import amounts, change_lines, review_lines, spending

_COUNTS = ("running", "waiting", "failed", "skipped", "rejected")
_HOW_TO_DECIDE = {
    "in_doubt": "`perdure approve {place} --done` if it happened, `--redo` to send again, or `perdure reject {place}`",
    "question": "`perdure approve {place} --answer TEXT`, or `perdure reject {place}`",
}


def print_json(value: Any) -> None:
    print(to_json(value, indent=2, ensure_ascii=True).decode())


def print_lines(lines: Sequence[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


def one_line(text: str, limit: int = 1000) -> str:
    """A key or a message must not pass for a line of ours."""
    return clip(" ".join(text.split()), limit)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def run_table(runs: Sequence[Run]) -> list[str]:
    rows = [
        (run.thread_id, run.status, f"{run.created_at.astimezone():%Y-%m-%d %H:%M}", one_line(run.goal)[:60])
        for run in runs
    ]
    return columns([("THREAD", "STATUS", "STARTED", "GOAL"), *rows]) if rows else ["There are no runs."]


def memory_table(memories: Sequence[Memory]) -> list[str]:
    rows = [(memory.id, memory.kind, memory.thread_id, one_line(memory.text)) for memory in memories]
    return columns([("ID", "KIND", "THREAD", "TEXT"), *rows]) if rows else ["There are no memories."]


def headline(run: Run) -> str:
    reason = f" ({run.reason.code}): {one_line(run.reason.message)}" if run.reason else ""
    return f"{run.thread_id}: {run.status}{reason}"


def notice_lines(run: Run) -> list[str]:
    return [f"Note: {one_line(notice.message)}" for notice in run.notices] + review_lines(run)


def _model_lines(run: Run) -> list[str]:
    models = run.usage.by_model
    return [f"  {one_line(name)}: {amounts(spent)}" for name, spent in models.items()] if len(models) > 1 else []


def _batch_line(batch: Batch) -> str:
    since = f"{batch.since.astimezone():%Y-%m-%d %H:%M}"
    state = f"{batch.status} since {since}, {batch.finished:,}/{batch.requests:,} requests finished"
    return one_line(f"Batch {batch.id or 'to come'} for {batch.model}: {state}. {batch.problem or ''}")


def _step_row(step: StepProgress) -> tuple[str, ...]:
    others = [f"{count:,} {name}" for name in _COUNTS if (count := getattr(step, name))]
    others += [f"{step.unread:,} not wholly read"] if step.unread else []
    return f"  {step.id}", step.status, ", ".join([f"{step.succeeded:,}/{step.total:,} succeeded", *others])


def _approval_lines(approval: Approval) -> list[str]:
    place = f"{approval.thread_id} {approval.id}"
    how = _HOW_TO_DECIDE.get(approval.kind, "`perdure approve {place}`, or `perdure reject {place}`")
    about = one_line(" ".join(filter(None, [approval.step, approval.key])))
    return [
        f"\nApproval {approval.id} ({approval.kind}) {about}".rstrip(),
        json.dumps(approval.request, indent=2, ensure_ascii=False),
        f"Decide with {how.format(place=place)}.",
    ]


def status_lines(run: Run, failed: Sequence[Item], pending: Sequence[Approval]) -> list[str]:
    lines = [headline(run), f"Goal: {one_line(run.goal)}", f"Spent: {spending(run)}", *_model_lines(run)]
    lines += [*change_lines(run), *map(_batch_line, run.batches), *notice_lines(run)]
    if run.steps:
        lines += ["Steps:", *columns([_step_row(step) for step in run.steps])]
    if run.artifacts:
        lines.append(f"Artifacts: {', '.join(one_line(artifact.name) for artifact in run.artifacts)}")
    for item in failed:
        if item.error:
            lines.append(one_line(f"Failed: {item.step} {item.key} ({item.error.code}): {item.error.message}"))
    return lines + [line for approval in pending for line in _approval_lines(approval)]


def transcript_lines(entry: TranscriptEntry) -> list[str]:
    match entry.kind:
        case "turn":
            said = [("thinks", entry.reasoning), ("says" if entry.purpose == "turn" else entry.purpose, entry.text)]
            said += [("calls", f"{call.tool} {show(call.args)}") for call in entry.calls]
        case "result":
            said = [("fails" if entry.error else "sees", f"{entry.tool}: {entry.error or show(entry.result)}")]
        case _:
            said = [("asks", entry.question), ("hears", f"{entry.by}: {entry.text}")]
    return [f"{entry.created_at.astimezone():%H:%M:%S}  {verb:7} {one_line(text)}" for verb, text in said if text]
