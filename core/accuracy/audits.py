"""An audit: a uniform sample of a step's rows, and what people's verdicts on it say about the whole table."""

import asyncio
import secrets
from dataclasses import dataclass

from ..cells.scores import Gold, gold_by_position
from ..cells.tables import table_step
from ..cells.verdicts import NOT_SCORED
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.status import refuse_history
from ..spec.accuracy import Audit, AuditedField, AuditGold, AuditRequest
from ..spec.cells import fields_of
from ..spec.errors import Conflict, Invalid, NotFound
from ..spec.extras import is_installed, needs_extra
from ..spec.job import OutputField
from ..spec.jsons import Row, clip
from ..store import audits, items
from ..store.audits import AuditRecord, OwnAnswers
from ..store.database import Connection, Database
from ..store.records import ItemRecord, RunRecord, StepRecord
from .bounds import share_of, size_for
from .judgements import Truth, is_right, truth_in
from .search_misses import search_misses, were_missed
from .sentences import advice_on, sentence_on, sentence_on_search

USUAL_TARGET = 0.03


@dataclass(frozen=True)
class SampledRow:
    item: ItemRecord
    gold: Row

    def truth_from_gold(self, name: str) -> Truth | None:
        return Truth(self.gold[name]) if self.gold.get(name, NOT_SCORED) != NOT_SCORED else None

    def is_right(self, field: OutputField) -> bool | None:
        return is_right(self.item, field, self.truth_from_gold(field.name))


async def draw(conn: Connection, run: RunRecord, author: str, request: AuditRequest) -> AuditRecord:
    """The caller holds the run's row lock."""
    await refuse_history(conn, run)
    _require_statistics()
    snapshot = await load_snapshot(conn, run.id)
    step = table_step(snapshot, request.step)
    known = list(fields_of(step.spec))
    if not (known and step.spec.has_items):
        raise Invalid(f"The step '{step.id}' makes no table with a row for each item, so it cannot be audited.")
    names = list(dict.fromkeys(request.fields or known))
    if unknown := [name for name in names if name not in known]:
        raise Invalid(f"The step '{step.id}' has no field '{clip(unknown[0], 200)}'. It has: {', '.join(known)}.")
    answers = await audits.own_answers(conn, run.id, step.id, names)
    if not answers.rows:
        raise Conflict(f"The step '{step.id}' has no result yet.", "no_results")
    seed, size = await _seed_for(conn, snapshot, step), min(request.size, answers.rows)
    return await find(conn, run, await audits.draw(conn, run.id, step.id, seed, size, answers, step.round, author))


def _require_statistics() -> None:
    if not is_installed("analysis"):
        raise Invalid(needs_extra("An audit", "analysis"), "missing_extra")


async def _seed_for(conn: Connection, snapshot: Snapshot, step: StepRecord) -> str:
    """While the table is the same, so is the order. A larger audit then keeps the verdicts, and drawing again gives
    no luckier sample. Once it has changed, the last sample may have had a part in that, as examples."""
    for last in await audits.newest(conn, snapshot.run.id, step.id, None, 1):
        if not await why_outdated(conn, snapshot, last):
            return last.seed
    return secrets.token_hex(16)


async def find(conn: Connection, run: RunRecord, audit_id: int) -> AuditRecord:
    audit = await audits.find(conn, run.id, audit_id)
    if audit is None:
        raise NotFound(f"'{run.thread_id}' has no audit {audit_id}.")
    return audit


async def why_outdated(conn: Connection, snapshot: Snapshot, audit: AuditRecord) -> dict[str, str]:
    """For each field whose figure no longer holds for the table."""
    run, step = snapshot.run, snapshot.steps.get(audit.step)
    if step is None:
        return dict.fromkeys(audit.answers, "The step is no longer in the plan.")
    has_rested = (run.revision, step.round) == (audit.revision, audit.round)
    if has_rested and step.count("succeeded", "failed") == audit.rows:
        return {}
    now = await audits.own_answers(conn, run.id, step.id, list(audit.answers))
    changed = await audits.rows_since(conn, run.id, snapshot.origin(step) or "", audit.created_at)
    known = fields_of(step.spec)
    reasons = {
        name: _what_changed(audit, name, now, changed) if name in known else "The column is no longer in the step."
        for name in audit.answers
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _what_changed(audit: AuditRecord, name: str, now: OwnAnswers, changed_rows: int) -> str | None:
    if changed_rows:
        return f"{changed_rows:,} {'row has' if changed_rows == 1 else 'rows have'} come or changed since."
    if now.rows != audit.rows:
        return f"The table now has {now.rows:,} rows."
    if now.hashes.get(name) != audit.answers[name]:
        return "The model has given other answers since."
    return None


async def sample_of(conn: Connection, snapshot: Snapshot, audit: AuditRecord) -> list[SampledRow]:
    """Without the rows that have left the table."""
    step = snapshot.steps.get(audit.step)
    if step is None:
        return []
    gold = {row.position: row.gold or {} for row in await audits.sample(conn, audit.id)}
    found = await items.at(conn, snapshot.run.id, step.id, None, list(gold))
    return [SampledRow(item, gold[item.position]) for item in found if item.is_in_table]


async def view(conn: Connection, run: RunRecord, audit: AuditRecord, within: float = USUAL_TARGET) -> Audit:
    _require_statistics()
    snapshot = await load_snapshot(conn, run.id)
    sample, outdated = await sample_of(conn, snapshot, audit), await why_outdated(conn, snapshot, audit)
    known = fields_of(snapshot.steps[audit.step].spec) if audit.step in snapshot.steps else {}
    found = await asyncio.to_thread(_figures, audit, sample, known, outdated, within)
    step = snapshot.steps.get(audit.step)
    if step and (link := step.spec.link or "") in found.fields:
        judged = [(row.item, truth_in(row.item.result, link) or row.truth_from_gold(link)) for row in sample]
        missed, figure = await were_missed(conn, run.id, step, judged), found.fields[link]
        figure.search = await asyncio.to_thread(search_misses, missed, audit.size, audit.rows)
        figure.sentence += f" {sentence_on_search(figure.search)}" if figure.search else ""
    return found


def _figures(
    audit: AuditRecord, sample: list[SampledRow], known: dict[str, OutputField], outdated: dict[str, str], within: float
) -> Audit:
    verdicts = {name: [row.is_right(known[name]) for row in sample] for name in audit.answers if name in known}
    unjudged = {
        row.item.key: [name for name in verdicts if verdicts[name][at] is None] for at, row in enumerate(sample)
    }
    return Audit(
        id=audit.id,
        step=audit.step,
        size=audit.size,
        rows=audit.rows,
        reviewed=sum(not names for names in unjudged.values()),
        keys=list(unjudged),
        open={key: names for key, names in unjudged.items() if names},
        fields={
            name: _figure(audit, name, verdicts.get(name, []), outdated.get(name), within) for name in audit.answers
        },
        by=audit.author,
        revision=audit.revision,
        created_at=audit.created_at,
    )


def _figure(
    audit: AuditRecord, name: str, verdicts: list[bool | None], outdated: str | None, within: float
) -> AuditedField:
    share = share_of(verdicts.count(True), verdicts.count(False), audit.size, audit.rows)
    sentence, more_rows = sentence_on(name, share, audit.size, audit.rows), None
    if outdated:
        sentence += f" Outdated: {outdated[0].lower()}{outdated[1:]}"
    elif share.of == audit.size and (needed := size_for(share.right / share.of, within, audit.size, audit.rows)):
        more_rows = needed - audit.size
        sentence += f" {advice_on(more_rows, within)}" if more_rows else ""
    return AuditedField(**share.model_dump(), sentence=sentence, more_rows=more_rows, outdated=outdated)


async def take_gold(db: Database, run: RunRecord, audit: AuditRecord, gold: AuditGold) -> None:
    """Only the sample's rows count, so a file of easy rows cannot raise the figure. A person's word outranks it."""
    given = await gold_by_position(db, run, Gold(rows=gold.rows, step=audit.step, match=gold.match))
    sampled = [row.position for row in await db.read(audits.sample, audit.id) if row.position in given]
    if not sampled:
        raise Invalid(f"The gold has none of the {audit.size:,} rows that were drawn.", "bad_gold")
    await db.write(audits.set_gold, audit.id, {position: given[position] for position in sampled})


async def newest_sentences(conn: Connection, run: RunRecord, step: str) -> list[str]:
    """For each field, from the newest audit that has it."""
    sentences: dict[str, str] = {}
    for audit in await audits.newest(conn, run.id, step, None, 20) if is_installed("analysis") else ():
        if audit.answers.keys() - sentences.keys():
            found = (await view(conn, run, audit)).fields
            sentences = {name: figure.sentence for name, figure in found.items()} | sentences
    return list(sentences.values())
