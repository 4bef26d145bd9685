"""What later steps, the supervisor and the checkpoint see of a step: made by rule, bounded, pointing to the rest."""

from typing import Any

from ..durable.active import ActiveRun
from ..spec.jsons import clip, show
from ..store import items
from ..store.records import StepRecord

SAMPLES = 3
_PAGE = 1000


def counts_in_words(step: StepRecord) -> str:
    return ", ".join(f"{step.counts[status]} {status}" for status in sorted(step.counts)) or "no items"


def preview(value: Any, chars: int) -> str:
    """The value if it fits; else its start, with lists cut between elements and their full length said."""
    whole = show(value)
    if len(whole) <= chars:
        return whole
    if isinstance(value, dict) and 0 < len(value) <= 20:
        share = chars // max(sum(len(show(part)) > 100 for part in value.values()), 1)
        return "{" + ", ".join(f"{name}: {preview(part, share)}" for name, part in value.items()) + "}"
    if isinstance(value, list) and (kept := len(value) * chars // len(whole)):
        return f"{clip(show(value[:kept]), 2 * chars)} (only the first {kept} of {len(value)})"
    return clip(whole, chars)


async def summarise(run: ActiveRun, step: StepRecord, chars: int) -> str:
    head = f"Step {step.spec.id} ({clip(step.spec.action, 160)})"
    if step.state in ("skipped", "rejected"):
        return f"{head} was {step.state}."
    if not step.spec.for_each:
        found = await run.lease.read(items.page, run.record.id, step.id, None, 0, 1)
        if found and found[0].status == "succeeded":
            return f"{head} gave: {preview(found[0].output, chars)}"
        error = found[0].error if found else None
        return f"{head}: {counts_in_words(step)}. {clip(error['message'] if error else '', 300)}"
    most = max(SAMPLES, chars // 60)
    found = await run.lease.read(items.page, run.record.id, step.id, None, 0, most + 1, "succeeded")
    lines = [f"[{row.key}] {show(row.output)}" for row in found]
    if len(lines) <= most and sum(map(len, lines)) <= chars:
        return "\n".join([f"{head}: {counts_in_words(step)}. All results:", *lines])
    samples = [f"[{row.key}] {preview(row.output, chars // SAMPLES)}" for row in found[:SAMPLES]]
    return "\n".join(
        [f"{head}: {counts_in_words(step)}. Samples only; all are stored under '{step.spec.id}':", *samples]
    )


async def in_full(run: ActiveRun, step: StepRecord) -> str:
    lines, after = [f"Step {step.spec.id} ({clip(step.spec.action, 160)}): {counts_in_words(step)}."], 0
    while page := await run.lease.read(items.page, run.record.id, step.id, None, after, _PAGE, "succeeded"):
        lines += [f"[{row.key}] {show(row.output)}" for row in page]
        after = page[-1].position
    return "\n".join(lines)


def share_of(window_tokens: int, parts: int) -> int:
    """Characters for each of several summaries, which together take about a third of a window."""
    return max(min(window_tokens, 32_000) // max(parts, 1), 120)
