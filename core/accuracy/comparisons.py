"""A tryout's answers beside today's, each held against what people have said.

People mostly touch mistakes, so the judged rows as a whole favour any change. Only an audit's sample has bounds.
"""

import asyncio

from ..runs.snapshot import Snapshot
from ..spec.accuracy import Share, TryoutField, TryoutSide
from ..spec.cells import fields_of
from ..spec.job import OutputField
from ..store import items
from ..store.audits import AuditRecord
from ..store.database import Connection
from ..store.records import ItemRecord, StepRecord
from .audits import SampledRow, sample_of, why_outdated
from .bounds import share_of
from .judgements import agrees, truth_in
from .sentences import percent, span

Verdicts = dict[int, tuple[bool, bool]]  # by position: whether today's value is right, and whether the tried one is


async def compared(
    conn: Connection, snapshot: Snapshot, step: StepRecord, tried: list[ItemRecord], audit: AuditRecord | None
) -> dict[str, TryoutField]:
    sample = {row.item.position: row for row in await sample_of(conn, snapshot, audit)} if audit else {}
    audited = audit.answers.keys() - (await why_outdated(conn, snapshot, audit)).keys() if audit else set()
    today = await items.at(conn, snapshot.run.id, step.id, None, [item.position for item in tried])
    rows = {item.position: sample.get(item.position) or SampledRow(item, {}) for item in today}

    def of_field(field: OutputField) -> TryoutField | None:
        verdicts = _verdicts(field, rows, tried)
        sampled = {position: both for position, both in verdicts.items() if position in sample}
        return _figures(field.name, verdicts, sampled, audit if field.name in audited else None) if verdicts else None

    found = {name: await asyncio.to_thread(of_field, field) for name, field in fields_of(step.spec).items()}
    return {name: figures for name, figures in found.items() if figures}


def _verdicts(field: OutputField, rows: dict[int, SampledRow], tried: list[ItemRecord]) -> Verdicts:
    """For the rows that have a truth and both answers. A row that fails with the change is wrong."""
    verdicts, name = {}, field.name
    for item in tried:
        row = rows.get(item.position)
        truth = row and (truth_in(row.item.result, name) or row.truth_from_gold(name))
        before = row and row.item.result.own(name)
        if truth and before and item.status in ("succeeded", "failed"):
            after = item.result.own(name)
            verdicts[item.position] = agrees(before, truth, field), after is not None and agrees(after, truth, field)
    return verdicts


def _side(verdicts: list[bool], sampled: list[bool], audit: AuditRecord | None) -> TryoutSide:
    share = audit and share_of(sampled.count(True), sampled.count(False), audit.size, audit.rows)
    return TryoutSide(right=verdicts.count(True), wrong=verdicts.count(False), audit=share)


def _in_words(share: Share) -> str:
    return percent(share.right, share.of) + ("" if share.low == share.high else f" ({span(share)})")


def _figures(name: str, verdicts: Verdicts, sampled: Verdicts, audit: AuditRecord | None) -> TryoutField:
    today, tried = (
        _side([both[side] for both in verdicts.values()], [both[side] for both in sampled.values()], audit)
        for side in (0, 1)
    )
    mended, broken = (list(verdicts.values()).count(change) for change in ((False, True), (True, False)))
    sentence = f"{name}: {tried.right:,} of {len(verdicts):,} judged rows right, against {today.right:,} today."
    sentence += f" It mends {mended:,} and breaks {broken:,}."
    if tried.audit and today.audit and sampled:
        sentence += f" By the audit's sample that is {_in_words(tried.audit)}, against {_in_words(today.audit)}."
    else:
        sentence += " These rows are no random sample, so they give no bounds. An audit would."
    return TryoutField(today=today, tried=tried, mended=mended, broken=broken, sentence=sentence)
