"""Giving cells to the runs of release 0003: a state and an identity for each, and corrections by field."""

import contextlib
from dataclasses import replace
from typing import Any

import structlog

from ..cells import applicability
from ..cells.identities import field_identity, row_identity
from ..documents.readers.formats import format_by_name
from ..documents.readers.mail import is_encoded
from ..documents.text import AWAIT_OCR, DocumentText, document_of
from ..proof.moved_quotes import in_place
from ..proof.quotes import locate
from ..proof.statements import confirms
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.texts import InputFile, query_on, reading_of
from ..spec import references
from ..spec.cells import WHOLE, Cell, Result, Review, cell_names
from ..spec.errors import Failure, Unreadable
from ..spec.job import OutputField
from ..spec.jsons import Row, clip, quotable
from ..spec.settings import Settings
from ..spec.shapes import shape_of
from ..store import calls, entries, files, items, notices, without_cells
from ..store import corrections as stored
from ..store.database import Connection, Database, allow_idling, is_away, lift_timeout
from ..store.moves import cell_moves
from ..store.records import Correction, ItemRecord, OpenItem, StepRecord

PAGE = 500
_LAPSED = {"": "lapsed"}  # as a correction's content, it matches no row

log = structlog.get_logger()


async def give_cells(url: str, settings: Settings) -> None:
    """One run in a transaction, so that a crash loses no more, and one that cannot be read holds up no other."""
    async with Database(url, 2) as db:
        while await db.patiently(lambda: db.write(_give_next, settings)):
            pass


async def _give_next(conn: Connection, settings: Settings) -> bool:
    await lift_timeout(conn)
    if (run_id := await without_cells.take_next(conn)) is None:
        return False
    await allow_idling(conn)
    try:
        async with conn.transaction():
            snapshot = await load_snapshot(conn, run_id)
            log.info("giving_cells", thread_id=snapshot.run.thread_id)
            for step in snapshot.steps.values():
                await _give_step(conn, settings, snapshot, step)
            await applicability.audit(conn, snapshot)
    except Exception as error:
        if is_away(error):
            raise
        log.exception("giving_cells_failed")
        cause = clip(settings.redact(repr(error)), 300)
        await notices.add(conn, run_id, "not_upgraded", f"Its results are kept, but could not be given cells: {cause}")
    return True


async def _give_step(conn: Connection, settings: Settings, snapshot: Snapshot, step: StepRecord) -> None:
    run, origin = snapshot.run, snapshot.origin(step)
    reviews = await _move_corrections(conn, snapshot, step)
    model = step.spec.model or run.job.model or await without_cells.model_of(conn, run.id, step.id)
    after = 0
    while (reviews or cell_names(step.spec)) and (
        page := await items.page(conn, run.id, step.id, origin, after, PAGE, "succeeded")
    ):
        variants = {item.position: await _bring_up(conn, settings, snapshot, step, item, reviews) for item in page}
        current = [item for item in page if item.version == step.version or item.identity in reviews]
        await _file_cells(conn, snapshot, step, model or settings.model, current, variants)
        await cell_moves.give_states(conn, run.id, step.id, page)
        after = page[-1].position


async def _move_corrections(conn: Connection, snapshot: Snapshot, step: StepRecord) -> dict[str, dict[str, Review]]:
    """Those that stand, by row and field. Only with evidence did the release note which cells a person changed."""
    run, source, names = snapshot.run, snapshot.item_source(step), cell_names(step.spec)
    standing: dict[str, dict[str, Review]] = {}
    made: list[Correction] = []
    for old in await without_cells.take_corrections(conn, run.id, step.id, snapshot.origin(step), source and source.id):
        output, evidence, key = old["outcome"]["output"], old["outcome"]["evidence"], old["key"] or step.spec.id
        item = OpenItem(step.id, 0, key, 0, input=old["input"], blob=old["blob"])
        content = await applicability.content_of(conn, snapshot, step, item) if old["stands"] else _LAPSED
        by_cell = names and isinstance(output, dict) and output.keys() == set(names)
        for name, value in (output if by_cell else {WHOLE: output}).items():
            proof = (evidence or {}).get(name)
            by = proof.get("corrected_by") if isinstance(proof, dict) else None
            own = _unconfirmed(value, proof) if evidence and by_cell and not by else None
            review = Review("confirmed" if own else "corrected", value, by or old["corrected_by"], own)
            made.append(
                Correction(
                    step.id,
                    old["identity"],
                    name,
                    key,
                    source=applicability.source_of(snapshot, step),
                    content=content,
                    wording=applicability.wording_of(step.spec, name, run.job.model),
                    state=review.state,
                    value=value,
                    own=own and own.written(),
                    author=review.by,
                )
            )
            if old["stands"]:
                standing.setdefault(old["identity"], {})[name] = review
    if made:
        await stored.add(conn, run.id, made)
    return standing


def _unconfirmed(value: object, proofs: object) -> Cell:
    is_flagged = any("flag" in proof for proof in _listed(proofs))
    return Cell("unproven" if is_flagged else Cell.given(value).state, value, proofs)


def _listed(proofs: Any) -> list[Row]:
    return [proof for proof in (proofs if isinstance(proofs, list) else [proofs]) if proof]


async def _bring_up(
    conn: Connection, settings: Settings, snapshot: Snapshot, step: StepRecord, item: ItemRecord,
    reviews: dict[str, dict[str, Review]],
) -> str | None:  # fmt: skip
    """Give the item its states, and its quotes their places in today's text. Returns that text's variant."""
    document = await _document(conn, settings, snapshot, step, item)
    if item.evidence and item.blob:
        item.evidence = {name: in_place(document, proofs) for name, proofs in item.evidence.items()}
    if item.evidence:
        item.evidence = {
            name: None if proof and "corrected_by" in proof else proof for name, proof in item.evidence.items()
        }
    item.states = Result.plain(item.output, cell_names(step.spec)).states
    if item.evidence and item.states:
        for field in step.spec.fields or []:
            cell = _unconfirmed(item.output.get(field.name), item.evidence.get(field.name))
            is_proven = cell.state == "answered" and _is_confirmed(document, field, cell)
            item.states[field.name] = "proven" if is_proven else cell.state
    for name, review in reviews.get(item.identity, {}).items():
        own = review.own and replace(review.own, evidence=in_place(document, review.own.evidence)).written()
        item.reviewed = (item.reviewed or {}) | {name: {"by": review.by, "own": own, "current": True}}
        item.states = {**({} if name == WHOLE else item.states or {}), name: review.state}
    return document.variant


async def _document(
    conn: Connection, settings: Settings, snapshot: Snapshot, step: StepRecord, item: ItemRecord
) -> DocumentText:
    """Also notes on the item which text that is, and the pictures that the release passed over in silence."""
    if item.blob is None:
        return DocumentText(quotable(item.input) if item.evidence else "")
    query = query_on(conn)
    file = InputFile.of(snapshot.run, snapshot.origin(step), item.input, item.blob)
    try:
        reading = await reading_of(query, query, settings.limits, file)
        document = document_of(file.name, reading.draft)
    except Unreadable as error:
        if error.code in AWAIT_OCR:  # a scan with a stamp, which passed for text
            item.unread = [{"part": "the whole file", "reason": str(error), "awaits_ocr": True}]
        return DocumentText("")
    item.reading, item.unread = reading.id, [gap for gap in document.unread if gap["awaits_ocr"]] or None
    if format_by_name(file.name) in ("mail", "mailbox") and is_encoded(await files.content(conn, file.blob) or b""):
        return replace(document, variant="as it was sent")  # the model saw base64, so a fork must ask again
    return document


def _is_confirmed(document: DocumentText, field: OutputField, cell: Cell) -> bool:
    values, proofs = cell.value if field.type == "list" else [cell.value], _listed(cell.evidence)
    places = [locate(document, proof.get("quote", "")) for proof in proofs]
    return len(places) == len(values) and all(
        place and confirms(document, place, value, field) for place, value in zip(places, values, strict=True)
    )


async def _file_cells(
    conn: Connection, snapshot: Snapshot, step: StepRecord, model: str | None, page: list[ItemRecord],
    variants: dict[int, str | None],
) -> None:  # fmt: skip
    """File the cells under their identities. Any other step's forks are free by their requests, as before."""
    run, spec, source = snapshot.run, step.spec, snapshot.source(step)
    if not (spec.for_each and spec.fields and spec.context in (None, "none")) or spec.tool:
        return
    shared: Row = {"steps": {}, "today": run.today}
    for name in references.outputs_read(spec):
        read = snapshot.named(step, name)
        found = await items.page(conn, run.id, read.id, None, 0, 1) if read else []
        shared["steps"][name] = found[0].output if found else None
    given = await items.at(conn, run.id, source.id, None, [item.position for item in page]) if source else []
    outputs = {each.position: each.output for each in given}
    around = [model, (run.brief or run.job.brief).constraints, "", None]
    filed = []
    for row in page:
        item = OpenItem(step.id, row.position, row.key, 0, identity=row.identity, input=row.input, blob=row.blob)
        item.source_output = outputs.get(row.position)
        scope = shared | {"key": row.key, "input": row.input, "item": item.source_output if source else row.input}
        with contextlib.suppress(Failure):
            cells = ((f, row.result.own(f.name)) for f in shape_of(spec, scope).fields or [])
            record = {
                "cells": {field_identity(spec, f): cell.written() for f, cell in cells if cell},
                "judged": spec.judge,
            }
            identity = row_identity(spec, item, around, shared, variants[row.position], follows=source is not None)
            kind, written = entries.spell(entries.Chosen(record))
            filed.append(calls.CallRecord(step.id, row.position, row.key, 0, 0, kind, "cells", identity, written))
    await calls.add(conn, run.id, filed)
