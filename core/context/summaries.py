"""What later steps, the supervisor and the checkpoint see of a step: made by rule, bounded, pointing to the rest."""

from dataclasses import replace

from ..durable.active import ActiveRun
from ..runs.sight import error_as_told, held_by, is_disguised_in
from ..spec.jsons import Row, clip, show
from ..spec.list_cells import gaps_in_words, stored_gaps
from ..spec.references import tables_named
from ..spec.whole_rows import without_columns
from ..store import items
from ..store.records import ItemRecord, StepRecord
from ..tools.artifacts import WRITES

SAMPLES = 3
LONGEST_QUOTE = 400
_PAGE = 1000
_NOT_SHOWN = "Its results are stored, and not shown here: they hold columns that this job keeps from models."


def counts_in_words(step: StepRecord) -> str:
    return ", ".join(f"{step.counts[status]} {status}" for status in sorted(step.counts)) or "no items"


def preview(value: object, chars: int) -> str:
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


def proof_lines(evidence: Row | None, cells: Row | None) -> str:
    """What a reader of a result should know of its cells: which are unproven, and the quotes of the others."""
    lines = []
    for name, proofs in (evidence or {}).items():
        cell = (cells or {}).get(name, {})
        if stored_gaps(proofs):
            lines.append(f"{name} is incomplete, so say so. {' '.join(gaps_in_words({name: proofs}, 3))}")
        elif cell.get("state") == "unproven":
            lines.append(
                f"{name} is unproven and was left out, which is not 'none'; claimed: {clip(show(cell['claimed']), 200)}"
            )
        quotes = [
            proof["quote"] for proof in (proofs if isinstance(proofs, list) else [proofs]) if proof and "quote" in proof
        ]
        if quotes:
            lines.append(
                f"{name} rests on: {clip(show([' '.join(quote.split()) for quote in quotes])[1:-1], LONGEST_QUOTE)}"
            )
    return "".join(f"\n  {line}" for line in lines)


def unread_line(unread: list[Row] | None) -> str:
    parts = clip(", ".join(gap["part"] for gap in unread or ()), 300)
    return parts and f"\n  Not read, so the result may lack what stands there: {parts}"


def _line(run: ActiveRun, row: ItemRecord, chars: int | None = None) -> str:
    proof = proof_lines(row.evidence, row.cells) + unread_line(row.unread)
    if chars is None:
        return f"[{row.key}] {show(row.output)}{proof}"
    return f"[{row.key}] {preview(row.output, chars)}{clip(proof, chars)}"


def _kept_back(run: ActiveRun, step: StepRecord, reader: StepRecord | None) -> set[str] | None:
    """The columns to take out of a step's results. None if they cannot be shown at all.

    A person's step gets the hidden columns that they have picked for it by name.
    """
    held = held_by(run.snapshot, step)
    if not held or (step.spec.tool in WRITES and not step.count("failed")):
        return set()
    if not (reader and reader.trusted):
        return None
    unnamed = held - set(tables_named(show(step.spec.args), held))
    return None if unnamed and is_disguised_in(run.snapshot, step) else unnamed


async def _results(run: ActiveRun, step: StepRecord, without: set[str], after: int, most: int) -> list[ItemRecord]:
    found = await run.lease.read(items.page, run.record.id, step.id, None, after, most, "succeeded")
    return [replace(row, output=without_columns(row.output, without)) for row in found] if without else found


async def summarise(run: ActiveRun, step: StepRecord, chars: int, reader: StepRecord | None = None) -> str:
    head = f"Step {step.spec.id} ({clip(step.spec.action, 160)})"
    if step.state in ("skipped", "rejected"):
        return f"{head} was {step.state}."
    without = _kept_back(run, step, reader)
    if without is None:
        return f"{head}: {counts_in_words(step)}. {_NOT_SHOWN}"
    if not step.spec.has_items:
        found = await run.lease.read(items.page, run.record.id, step.id, None, 0, 1)
        if found and found[0].status == "succeeded":
            return f"{head} gave: {preview(without_columns(found[0].output, without), chars)}"
        error = found[0].error if found and not without else None
        cause = error_as_told(run.snapshot, step, error) if error else ""
        return f"{head}: {counts_in_words(step)}. {clip(cause, 300)}"
    most = max(SAMPLES, chars // 60)
    found = await _results(run, step, without, 0, most + 1)
    lines = [_line(run, row) for row in found]
    if len(lines) <= most and sum(map(len, lines)) <= chars:
        return "\n".join([f"{head}: {counts_in_words(step)}. All results:", *lines])
    samples = [_line(run, row, chars // SAMPLES) for row in found[:SAMPLES]]
    return "\n".join(
        [f"{head}: {counts_in_words(step)}. Samples only; all are stored under '{step.spec.id}':", *samples]
    )


async def in_full(run: ActiveRun, step: StepRecord, reader: StepRecord) -> str:
    lines, after = [f"Step {step.spec.id} ({clip(step.spec.action, 160)}): {counts_in_words(step)}."], 0
    without = _kept_back(run, step, reader)
    if without is None:
        return f"{lines[0]} {_NOT_SHOWN}"
    while page := await _results(run, step, without, after, _PAGE):
        lines += [_line(run, row) for row in page]
        after = page[-1].position
    return "\n".join(lines)


def share_of(window_tokens: int, parts: int) -> int:
    """Characters for each of several summaries, which together take about a third of a window."""
    return max(min(window_tokens, 32_000) // max(parts, 1), 120)
