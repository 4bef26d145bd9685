"""A tryout's answers beside today's, each held against what people have said.

People mostly touch mistakes, so the judged rows as a whole favour any change. Only an audit's sample has bounds.
"""

import asyncio
from collections.abc import Container
from typing import NamedTuple

from ..runs.snapshot import Snapshot
from ..spec.accuracy import Share, TryoutField, TryoutSide
from ..spec.cells import fields_of
from ..spec.job import OutputField
from ..store import items
from ..store.audits import AuditRecord
from ..store.database import Connection
from ..store.records import ItemRecord, StepRecord
from .audits import gold_of, why_outdated
from .bounds import share_of
from .judgements import AuditedRow
from .sentences import percent, span


class _Outcome(NamedTuple):
    """Of one cell."""

    is_sampled: bool
    is_right_today: bool
    is_right_as_tried: bool


async def compared(
    conn: Connection, snapshot: Snapshot, step: StepRecord, tried: list[ItemRecord], audit: AuditRecord | None
) -> dict[str, TryoutField]:
    gold = await gold_of(conn, audit) if audit else {}
    audited = audit.answers.keys() - (await why_outdated(conn, snapshot, audit)).keys() if audit else set()
    ended = {item.position: item for item in tried if item.status in ("succeeded", "failed")}
    today = await items.at(conn, snapshot.run.id, step.id, None, list(ended))
    pairs = [(AuditedRow(item, gold.get(item.position, {})), ended[item.position]) for item in today]
    found = {}
    for name, field in fields_of(step.spec).items():
        if outcomes := await asyncio.to_thread(_outcomes, field, pairs, gold.keys()):
            found[name] = await asyncio.to_thread(_figures, name, outcomes, audit if name in audited else None)
    return found


def _outcomes(field: OutputField, pairs: list[tuple[AuditedRow, ItemRecord]], sample: Container[int]) -> list[_Outcome]:
    """For the rows whose right value is known. One that fails with the change is wrong."""
    outcomes = []
    for today, tried in pairs:
        is_right_today, cell = today.is_right(field), tried.result.own(field.name)
        if today.truth(field.name) and is_right_today is not None:
            is_right_as_tried = bool(cell and today.accepts(cell, field))
            outcomes.append(_Outcome(tried.position in sample, is_right_today, is_right_as_tried))
    return outcomes


def _side(verdicts: list[bool], sampled: list[bool], audit: AuditRecord | None) -> TryoutSide:
    share = audit and share_of(sampled.count(True), sampled.count(False), audit.size, audit.rows)
    return TryoutSide(right=verdicts.count(True), wrong=verdicts.count(False), audit=share)


def _in_words(share: Share) -> str:
    return percent(share.right, share.of) + ("" if share.low == share.high else f" ({span(share)})")


def _figures(name: str, outcomes: list[_Outcome], audit: AuditRecord | None) -> TryoutField:
    sampled = [each for each in outcomes if each.is_sampled]
    today = _side([each.is_right_today for each in outcomes], [each.is_right_today for each in sampled], audit)
    tried = _side([each.is_right_as_tried for each in outcomes], [each.is_right_as_tried for each in sampled], audit)
    mended = sum(each.is_right_as_tried and not each.is_right_today for each in outcomes)
    broken = sum(each.is_right_today and not each.is_right_as_tried for each in outcomes)
    sentence = f"{name}: {tried.right:,} of {len(outcomes):,} judged rows right, against {today.right:,} today."
    sentence += f" It mends {mended:,} and breaks {broken:,}."
    if tried.audit and today.audit and sampled:
        sentence += f" By the audit's sample that is {_in_words(tried.audit)}, against {_in_words(today.audit)}."
    else:
        sentence += " These rows are no random sample, so they give no bounds. An audit would."
    return TryoutField(today=today, tried=tried, mended=mended, broken=broken, sentence=sentence)
