"""Giving cells to the runs of release 0003: a state and an identity for each, and corrections by field."""

import contextlib
from typing import Any

import structlog

from ..documents.quotes import locate
from ..documents.readings import confirms
from ..documents.text import Document, read_document
from ..services import Services
from ..spec import references
from ..spec.cells import WHOLE, Cell, Result, Review, cell_names
from ..spec.errors import Failure
from ..spec.job import OutputField
from ..spec.jsons import Row, clean, quotable
from ..spec.shapes import shape_of
from ..store import calls, entries, files, items, without_cells
from ..store import corrections as stored
from ..store.database import Connection, allow_idling, lift_timeout
from ..store.moves import item_moves
from ..store.records import Correction, Item, ItemRecord, StepRecord
from . import corrections
from .identities import field_identity, row_identity
from .snapshot import Snapshot, load_snapshot

PAGE = 500
_LAPSED = {"": "lapsed"}  # as a correction's content, it matches no row

log = structlog.get_logger()


async def give_cells(services: Services) -> None:
    """One run in a transaction, so that a crash loses no more."""
    while await services.db.write(_give_next, services):
        pass


async def _give_next(conn: Connection, services: Services) -> bool:
    await lift_timeout(conn)
    if (run_id := await without_cells.take_next(conn)) is None:
        return False
    await allow_idling(conn)
    snapshot = await load_snapshot(conn, run_id)
    log.info("giving_cells", thread_id=snapshot.run.thread_id)
    for step in snapshot.steps.values():
        await _give_step(conn, services, snapshot, step)
    await corrections.audit(conn, snapshot)
    return True


async def _give_step(conn: Connection, services: Services, snapshot: Snapshot, step: StepRecord) -> None:
    run, origin = snapshot.run, snapshot.origin(step)
    reviews = await _move_corrections(conn, snapshot, step)
    model = step.spec.model or run.job.model or await without_cells.model_of(conn, run.id, step.id)
    after = 0
    while (reviews or cell_names(step.spec)) and (
        page := await items.page(conn, run.id, step.id, origin, after, PAGE, "succeeded")
    ):
        results = {item.position: await _with_states(conn, services, step, item) for item in page}
        for item in page:
            for name, review in reviews.get(item.identity, {}).items():
                result = results[item.position]
                kept = {"by": review.by, "own": review.own and review.own.written(), "current": True}
                result.reviewed = (result.reviewed or {}) | {name: kept}
                result.states = {**({} if name == WHOLE else result.states or {}), name: review.state}
        current = [item for item in page if item.version == step.version or item.identity in reviews]
        await _file(conn, snapshot, step, model or services.settings.model, current, results)
        await item_moves.give_states(conn, run.id, step.id, results)
        after = page[-1].position


async def _move_corrections(conn: Connection, snapshot: Snapshot, step: StepRecord) -> dict[str, dict[str, Review]]:
    """Those that stand, by row and field. Only with evidence did the release note which cells a person changed."""
    run, source, names = snapshot.run, snapshot.item_source(step), cell_names(step.spec)
    standing: dict[str, dict[str, Review]] = {}
    made: list[Correction] = []
    for old in await without_cells.take_corrections(conn, run.id, step.id, snapshot.origin(step), source and source.id):
        output, evidence, key = old["outcome"]["output"], old["outcome"]["evidence"], old["key"] or step.spec.id
        item = Item(step.id, 0, key, 0, input=old["input"], blob=old["blob"])
        content = await corrections.content_of(conn, snapshot, step, item) if old["stands"] else _LAPSED
        by_cell = names and isinstance(output, dict) and output.keys() == set(names)
        for name, value in (output if by_cell else {WHOLE: output}).items():
            proof = (evidence or {}).get(name)
            by = proof.get("corrected_by") if isinstance(proof, dict) else None
            own = _unconfirmed(value, proof) if evidence and by_cell and not by else None
            review = Review("confirmed" if own else "corrected", value, by or old["corrected_by"], own)
            asked = (
                corrections.source_of(snapshot, step),
                content,
                corrections.wording_of(step.spec, name, run.job.model),
            )
            verdict = review.state, value, own and own.written(), review.by
            made.append(Correction(step.id, old["identity"], name, key, *asked, *verdict))
            if old["stands"]:
                standing.setdefault(old["identity"], {})[name] = review
    if made:
        await stored.put(conn, run.id, made)
    return standing


def _unconfirmed(value: Any, proofs: Any) -> Cell:
    is_flagged = any("flag" in proof for proof in _each(proofs))
    return Cell("unproven" if is_flagged else Cell.given(value).state, value, proofs)


def _each(proofs: Any) -> list[Row]:
    return [proof for proof in (proofs if isinstance(proofs, list) else [proofs]) if proof]


async def _with_states(conn: Connection, services: Services, step: StepRecord, item: ItemRecord) -> Result:
    result = Result.plain(item.output, cell_names(step.spec), item.evidence)
    if not (item.evidence and result.states):
        return result
    document = await _document(conn, services, item)
    for field in step.spec.fields or []:
        cell = _unconfirmed(item.output.get(field.name), item.evidence.get(field.name))
        is_proven = cell.state == "answered" and _is_confirmed(document, field, cell)
        result.states[field.name] = "proven" if is_proven else cell.state
    return result


async def _document(conn: Connection, services: Services, item: ItemRecord) -> Document:
    if item.blob is None:
        return Document(quotable(item.input))
    with contextlib.suppress(Failure):
        content = await files.content(conn, item.blob) or b""
        return Document(clean((await read_document(item.key, content, services.settings.limits)).text))
    return Document("")


def _is_confirmed(document: Document, field: OutputField, cell: Cell) -> bool:
    values, proofs = cell.value if field.type == "list" else [cell.value], _each(cell.evidence)
    places = [locate(document, proof.get("quote", "")) for proof in proofs]
    return len(places) == len(values) and all(
        place and confirms(document, place, value, field) for place, value in zip(places, values, strict=True)
    )


async def _file(
    conn: Connection, snapshot: Snapshot, step: StepRecord, model: str | None, page: list[ItemRecord],
    results: dict[int, Result],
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
        item = Item(step.id, row.position, row.key, 0, identity=row.identity, input=row.input, blob=row.blob)
        item.source_output = outputs.get(row.position)
        scope = shared | {"key": row.key, "input": row.input, "item": item.source_output if source else row.input}
        with contextlib.suppress(Failure):
            cells = ((f, results[row.position].own(f.name)) for f in shape_of(spec, scope).fields or [])
            record = {
                "cells": {field_identity(spec, f): cell.written() for f, cell in cells if cell},
                "judged": spec.judge,
            }
            identity = row_identity(spec, item, around, shared, follows=source is not None)
            kind, written = entries.spell(entries.Chosen(record))
            filed.append(calls.Call(step.id, row.position, row.key, 0, 0, kind, "cells", identity, written))
    await calls.add(conn, run.id, filed)
