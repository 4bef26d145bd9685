"""An audit: a uniform sample of a step's rows, and what people's verdicts on it say about the whole table."""

import asyncio
import secrets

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
from ..store import audits, items, runs
from ..store.audits import AuditRecord, OwnAnswers
from ..store.database import Connection, Database
from ..store.records import RunRecord, StepRecord
from .bounds import share_of, size_for
from .judgements import AuditedRow
from .search_misses import search_misses, were_missed
from .sentences import advice_on, sentence_on, sentence_on_search

USUAL_TARGET = 0.03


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


async def gold_of(conn: Connection, audit: AuditRecord) -> dict[int, Row]:
    """For each position of the sample, in its order."""
    return {row.position: row.gold or {} for row in await audits.sample(conn, audit.id)}


async def sample_of(conn: Connection, snapshot: Snapshot, audit: AuditRecord) -> list[AuditedRow]:
    """Without the rows that have left the table."""
    if audit.step not in snapshot.steps:
        return []
    gold = await gold_of(conn, audit)
    found = await items.at(conn, snapshot.run.id, audit.step, None, list(gold))
    return [AuditedRow(item, gold[item.position]) for item in found if item.is_in_table]


async def view(conn: Connection, run: RunRecord, audit: AuditRecord, within: float = USUAL_TARGET) -> Audit:
    _require_statistics()
    snapshot = await load_snapshot(conn, run.id)
    step = snapshot.steps.get(audit.step)
    sample, outdated = await sample_of(conn, snapshot, audit), await why_outdated(conn, snapshot, audit)
    found = await asyncio.to_thread(_figures, audit, sample, fields_of(step.spec) if step else {}, outdated, within)
    if step and step.spec.link and step.spec.link in found.fields:
        figure, missed = found.fields[step.spec.link], await were_missed(conn, run.id, step, sample)
        figure.search = await asyncio.to_thread(search_misses, missed, audit.size, audit.rows)
        if figure.search:
            figure.sentence += f" {sentence_on_search(figure.search)}"
    return found


def _figures(
    audit: AuditRecord, sample: list[AuditedRow], known: dict[str, OutputField], outdated: dict[str, str], within: float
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
    await db.write(_add_gold, run.id, audit, given)


async def _add_gold(conn: Connection, run_id: int, audit: AuditRecord, given: dict[int, Row]) -> None:
    """People may share the sample out among them, so a cell that this table does not score keeps its gold."""
    await runs.get(conn, run_id, lock=True)
    gold = {position: values for position, values in (await gold_of(conn, audit)).items() if position in given}
    if not gold:
        raise Invalid(f"The gold has none of the {audit.size:,} rows that were drawn.", "bad_gold")
    for position, values in gold.items():
        values.update({name: value for name, value in given[position].items() if value != NOT_SCORED})
    await audits.set_gold(conn, audit.id, gold)


async def newest_sentences(conn: Connection, run: RunRecord, step: str) -> list[str]:
    """For each field, from the newest audit that has it."""
    if not is_installed("analysis"):
        return []
    sentences: dict[str, str] = {}
    for audit in await audits.newest(conn, run.id, step, None, 20):
        if audit.answers.keys() - sentences.keys():
            found = (await view(conn, run, audit)).fields
            sentences = {name: figure.sentence for name, figure in found.items()} | sentences
    return list(sentences.values())
