"""What the commands print. Every command imports this, so it loads no library before it is used."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from ...core.spec.failure_words import failure_in_words
from ...core.spec.jsons import clip, show
from .common import printable

if TYPE_CHECKING:
    from ...core.spec.resources.actions import Approval
    from ...core.spec.resources.items import Item
    from ...core.spec.resources.runs import Batch, Run, Schedule, Spending, StepProgress
    from ...core.spec.resources.trail import Memory, TranscriptEntry

SET_ASIDE_SHOWN = 10
_COUNTS = ("running", "waiting", "failed", "skipped", "rejected")
_HOW_TO_DECIDE = {
    "in_doubt": "`perdure approve {place} --done` if it happened, `--redo` to send again, or `perdure reject {place}`",
    "question": "`perdure approve {place} --answer TEXT`, or `perdure reject {place}`",
}


def print_json(value: object) -> None:
    from pydantic_core import to_json

    print(to_json(value, indent=2, ensure_ascii=True).decode())


def print_lines(lines: Sequence[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


def print_either(value: object, lines: Sequence[str], *, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        print_lines(lines)


def one_line(text: str, limit: int = 1000) -> str:
    """With a line break in it, a key or a message could pass for a line that Perdure printed."""
    return clip(" ".join(text.split()), limit)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _local_time(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M}"


def tokens_and_cost(tokens: int, cost_usd: float | None) -> str:
    if cost_usd is None:
        return f"{tokens:,} tokens"
    decimals = 2 if cost_usd >= 1 else 4
    return f"{tokens:,} tokens, ${cost_usd:,.{decimals}f}"


def amounts(usage: Spending) -> str:
    calls = "1 call" if usage.calls == 1 else f"{usage.calls:,} calls"
    return f"{calls}, {tokens_and_cost(usage.input_tokens + usage.output_tokens, usage.cost_usd)}"


def run_table(runs: Sequence[Run]) -> list[str]:
    rows = [(run.thread_id, run.status, _local_time(run.created_at), one_line(run.goal)[:60]) for run in runs]
    return columns([("THREAD", "STATUS", "STARTED", "GOAL"), *rows]) if rows else ["There are no runs."]


def schedule_table(schedules: Sequence[Schedule]) -> list[str]:
    rows = [
        (
            each.name,
            one_line(each.cron),
            _local_time(each.next_at),
            one_line(each.last_error or each.last_thread_id or ""),
        )
        for each in schedules
    ]
    return columns([("NAME", "CRON", "NEXT", "LAST"), *rows]) if rows else ["There are no schedules."]


def scheduled_run_table(runs: Sequence[Run]) -> list[str]:
    rows = [
        (run.thread_id, run.status, str(run.revision), amounts(run.usage), " ".join(change_lines(run))) for run in runs
    ]
    return columns([("THREAD", "STATUS", "REVISION", "SPENT", "ROWS"), *rows]) if rows else ["It has no runs yet."]


def memory_table(memories: Sequence[Memory]) -> list[str]:
    rows = [(memory.id, memory.kind, memory.thread_id, one_line(memory.text)) for memory in memories]
    return columns([("ID", "KIND", "THREAD", "TEXT"), *rows]) if rows else ["There are no memories."]


def headline(run: Run) -> str:
    reason = f" ({run.reason.code}): {one_line(run.reason.message)}" if run.reason else ""
    return f"{run.thread_id}: {run.status}{reason}"


def change_lines(run: Run) -> list[str]:
    """Only for inputs that differ: the counts are also zero in a fork that did not read its connections again."""
    return [
        f"{name}: {rows.new:,} new, {rows.changed:,} changed, {rows.gone:,} gone."
        for name, rows in run.changes.items()
        if rows.new or rows.changed or rows.gone
    ]


def notice_lines(run: Run) -> list[str]:
    """What a person should know before relying on the results."""
    lines = [f"Note: {one_line(notice.message)}" for notice in run.notices]
    lines += [
        f"{count:,} {'cell wants' if count == 1 else 'cells want'} a look, for lack of proof. To see them: "
        f"`perdure table {run.thread_id} check.xlsx --step {step.id} --state unproven,inferred`"
        for step in run.steps
        if step.parent is None and (count := step.cells.get("unproven", 0) + step.cells.get("inferred", 0))
    ]
    for each in run.set_aside[:SET_ASIDE_SHOWN]:
        what = f"{each.by}'s correction of {each.field} in {each.key}, {clip(show(each.value), 80)}"
        lines.append(one_line(f"Set aside: {what}. {each.reason}"))
    if len(run.set_aside) > SET_ASIDE_SHOWN:
        lines.append(f"More corrections were set aside: see `perdure status {run.thread_id} --json`.")
    return lines


def failure_line(step: str, key: str, code: str, message: str) -> str:
    return one_line(f"Failed: {step} {key} ({code}): {failure_in_words(code, message)}")


def model_lines(run: Run) -> list[str]:
    models = run.usage.by_model
    return [f"{one_line(name)}: {amounts(spent)}" for name, spent in models.items()] if len(models) > 1 else []


def _batch_line(batch: Batch) -> str:
    state = f"{batch.status} since {_local_time(batch.since)}, {batch.finished:,}/{batch.requests:,} requests finished"
    return one_line(f"Batch {batch.id or 'to come'} for {batch.model}: {state}. {batch.problem or ''}")


def _step_row(step: StepProgress) -> tuple[str, ...]:
    others = [f"{count:,} {name}" for name in _COUNTS if (count := getattr(step, name))]
    others += [f"{step.unread:,} not wholly read"] if step.unread else []
    others += [f"{step.gaps:,} with gaps in a list"] if step.gaps else []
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
    lines = [headline(run), f"Goal: {one_line(run.goal)}", f"Spent: {amounts(run.usage)}"]
    lines += [f"  {line}" for line in model_lines(run)]
    lines += [*change_lines(run), *map(_batch_line, run.batches), *notice_lines(run)]
    if run.steps:
        lines += ["Steps:", *columns([_step_row(step) for step in run.steps])]
    if run.artifacts:
        lines.append(f"Artifacts: {', '.join(one_line(artifact.name) for artifact in run.artifacts)}")
    for item in failed:
        if item.error:
            lines.append(failure_line(item.step, item.key, item.error.code, item.error.message))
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
