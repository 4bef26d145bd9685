"""A person corrects, confirms or gives back the cells of one item. The caller holds the run's row lock."""

import asyncio
import contextlib

from ..proof.moved_quotes import quote_at
from ..proof.quotes import locate
from ..runs import restarts
from ..runs.snapshot import Snapshot, find_step, load_snapshot
from ..runs.status import refuse_history, send_on
from ..runs.texts import query_on
from ..services import Services
from ..spec import references
from ..spec.cells import WHOLE, Cell, Result, Review, cell_names
from ..spec.errors import Conflict, Invalid, Unreadable
from ..spec.jsons import Row
from ..spec.list_cells import gaps_in
from ..spec.transitions import ITEM_OUTDATE
from ..store import corrections as stored
from ..store import events, runs
from ..store.database import Connection
from ..store.moves import approval_moves, cell_moves
from ..store.moves.item_moves import Restart
from ..store.records import Correction, ItemRecord, RunRecord, StepRecord
from . import applicability, links, twins
from .cell_edits import CellEdit, check_unchanged, reviews_in
from .entry_verdicts import overrule
from .history import earlier_reviews
from .item_documents import document_for, members_of
from .tables import item_with_key
from .takeovers import tell_relatives


async def correct(conn: Connection, services: Services, run: RunRecord, author: str, edit: CellEdit) -> None:
    await refuse_history(conn, run)
    snapshot = await load_snapshot(conn, run.id)
    step = find_step(snapshot, edit.step)
    item = await item_with_key(conn, snapshot, step, edit.key)
    if item.status not in ("succeeded", "failed") and not item.states:
        raise Conflict(f"The item '{item.key}' is {item.status}. Only a succeeded or a failed item can be corrected.")
    check_unchanged(item, edit)
    if edit.restore:
        reviews = await earlier_reviews(conn, snapshot, step, item, edit.restore)
    else:
        quote = await _located(conn, services, snapshot, step, item, edit.quote) if edit.quote else None
        reviews = reviews_in(step, item, edit, author, quote)
    given_back = [*edit.revert, *(name for name, review in reviews.items() if review.entries == [])]
    reviews = {name: review for name, review in reviews.items() if name not in given_back}
    reverted = [name for name in given_back if name in (item.reviewed or {})]
    if not reviews and not reverted:
        return

    result = item.result
    lacks_answer = not _give_back(result, reverted)
    if lacks_answer and run.status == "cancelled":
        raise Conflict("The model has no answer for that cell, and a cancelled run asks nothing. Edit it first.")
    overrule(step.spec, result, reviews)
    replaced = list(item.reviewed or {}) if WHOLE in reviews else []
    await stored.revert(conn, run.id, step.id, item.identity, reverted + replaced, author)
    await _record(conn, snapshot, step, item, reviews, author if edit.restore else None)
    completes = _is_complete(step, result) and not lacks_answer
    await cell_moves.correct(conn, run.id, (step.id, item.position), result, completes=completes)
    await events.add(conn, run.id, "item.corrected", {"step": step.id, "key": edit.key, "by": author})
    await tell_relatives(conn, run)

    goes_on = lacks_answer or item.status in ("pending", "running", "waiting")
    has_work = await _pass_on(conn, snapshot, step, item, result, goes_on=goes_on)
    if step.spec.link and step.settled and not goes_on:
        has_work |= await links.settle_verdict(conn, snapshot, step, item.result, result)
    if item.output != result.output or reverted:
        has_work |= await twins.start_over_takers(conn, snapshot, step, [item.identity])
    if has_work and run.status != "cancelled":
        if run.status in ("succeeded", "partial"):
            await runs.set_accepted(conn, run.id, True)
        await send_on(conn, run, _burst_seconds(services, step))


def _give_back(result: Result, names: list[str]) -> bool:
    """Put the model's own cells in. Returns whether it has a current one for each."""
    owns = {name: result.own(name) for name in names}
    current = {name: own for name, own in owns.items() if own and not own.is_outdated}
    for name in names:
        result.put(name, current.get(name, Cell("empty")))
    return current.keys() == owns.keys()


def _burst_seconds(services: Services, step: StepRecord) -> float:
    """How long an ended run waits for the next correction, so that a burst of them rewrites its files once."""
    return min(max(4 * services.settings.poll_seconds, step.total / 10_000), 30)


async def _located(
    conn: Connection, services: Services, snapshot: Snapshot, step: StepRecord, item: ItemRecord, quote: str
) -> Row:
    query = query_on(conn)
    for member in members_of(step, item) or [None]:
        with contextlib.suppress(Unreadable) if member else contextlib.nullcontext():
            document = await document_for(query, query, services.settings.limits, snapshot, step, item, member)
            if place := await asyncio.to_thread(locate, document, quote):
                return quote_at(document, place) | ({"file": member} if member else {})
    raise Invalid(f"The quote is not in '{item.key}'. Copy it as it stands there.", "no_such_quote")


def _is_complete(step: StepRecord, result: Result) -> bool:
    cells = [result.cell(name) for name in cell_names(step.spec)]
    return WHOLE in (result.states or {}) or all(cell and not cell.is_outdated for cell in cells)


async def _record(
    conn: Connection,
    snapshot: Snapshot,
    step: StepRecord,
    item: ItemRecord,
    reviews: dict[str, Review],
    restored_by: str | None,
) -> None:
    content = applicability.as_shown(snapshot, step, await applicability.content_of(conn, snapshot, step, item))
    made = [
        Correction(
            step.id,
            item.identity,
            name,
            item.key,
            source=applicability.source_of(snapshot, step),
            content=content | await links.rows_named(conn, snapshot, step, item.key, name, review),
            wording=applicability.wording_of(step.spec, name, snapshot.run.job.model),
            state=review.state,
            value=review.value,
            own=review.own.written() if review.own and not review.own.is_outdated else None,
            author=review.by,
            comment=review.comment,
            quote=review.quote,
            entries=review.entries,
        )
        for name, review in reviews.items()
    ]
    await stored.add(conn, snapshot.run.id, made, restored_by)


async def _pass_on(
    conn: Connection, snapshot: Snapshot, step: StepRecord, item: ItemRecord, result: Result, *, goes_on: bool
) -> bool:
    """Start over what was made from the item, and with `goes_on` the item itself. Returns whether there is any."""
    positions = [item.position]
    if goes_on:
        await restarts.start_over(conn, snapshot, step, Restart(ITEM_OUTDATE, reuse=True), positions)
        await approval_moves.withdraw_of_items(conn, snapshot.run.id, step.id, positions)
    elif item.status == "succeeded" and item.output == result.output and item.gaps == gaps_in(result.evidence):
        readers = [other for other in snapshot.dependants(step) if references.reads_states(other.spec)]
        stale = {other.id: positions if snapshot.follows(other, step) else None for other in readers}
        await restarts.outdate(conn, snapshot, stale, [other.id for other in readers if other.spec.by])
        return bool(readers)
    # A finished step is left alone, or it would be reviewed again. But a child's end is what wakes its supervisor.
    is_left_alone = step.state == "open" or (step.settled and not goes_on and step.parent is None)
    await (restarts.reopen_dependants if is_left_alone else restarts.reopen)(conn, snapshot, step, positions)
    if item.output != result.output:
        for other in snapshot.steps.values():
            if any(earlier is step for earlier in snapshot.upstream(other)):
                await cell_moves.doubt_cells(conn, snapshot.run.id, other.id, positions, also_reviewed=False)
    return True
