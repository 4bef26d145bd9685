"""A person corrects, confirms or gives back the cells of one item. The caller holds the run's row lock."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Self

from pydantic import AwareDatetime, Field, model_validator

from ..proof.moved_quotes import quote_at
from ..proof.quotes import locate
from ..runs import restarts
from ..runs.snapshot import Snapshot, find_step, load_snapshot
from ..runs.status import refuse_history, send_on
from ..services import Services
from ..spec import references
from ..spec.cells import WHOLE, Cell, Result, Review, ReviewState, cell_names
from ..spec.errors import Conflict, Invalid, NotFound, Unreadable
from ..spec.job import Strict
from ..spec.jsons import Row, clip, show
from ..spec.list_cells import gaps_in
from ..spec.list_resources import EntryEdit
from ..spec.transitions import ITEM_OUTDATE
from ..store import corrections as stored
from ..store import events, items, runs
from ..store.database import Connection
from ..store.moves import approval_moves, item_moves
from ..store.moves.item_moves import Restart
from ..store.records import Correction, ItemRecord, RunRecord, StepRecord
from . import applicability, links, twins
from .entry_edits import by_entry
from .entry_verdicts import list_fields, overrule, verdicts_on
from .history import earlier_reviews
from .item_documents import document_for, members_of
from .takeovers import tell_relatives

Verdicts = dict[str, tuple[ReviewState, Any]]
_OF_ENTRIES: tuple[ReviewState, Any] = ("corrected", None)  # until the entries have been gone through


class CellEdit(Strict):
    step: str
    key: str
    output: Any = Field(default=None, description="Corrects the cells that it changes, and confirms the rest.")
    cells: Row = Field(default={}, description="New values, by field.")
    confirm: list[str] = Field(default=[], description="Accepts these cells, or what the model claimed for them.")
    revert: list[str] = Field(default=[], description="Gives these cells back to the model.")
    entries: dict[str, Annotated[list[EntryEdit], Field(min_length=1, max_length=1000)]] = Field(
        default={}, description="For a list: changes to single entries and gaps, in order."
    )
    restore: dict[str, AwareDatetime] = Field(
        default={}, description="By field, the `at` of a word in its history. That stands again, as its author's."
    )
    was: Row = Field(default={}, description="The values that you saw. If one is no longer there, the answer is 409.")
    was_cells: Row = Field(default={}, description="Likewise entries of `cells`, which a confirmation changes too.")

    comment: Annotated[str, Field(max_length=10_000)] | None = None
    quote: Annotated[str, Field(min_length=1, max_length=10_000)] | None = Field(
        default=None, description="The passage that says so. It must be in the item's document."
    )

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        named = [*self.cells, *set(self.confirm), *set(self.revert), *self.entries]
        if [bool(named), "output" in self.model_fields_set, bool(self.restore)].count(True) != 1:
            raise ValueError("give either output, or any of cells, confirm, revert and entries, or restore")
        if len(named) > len(set(named)):
            raise ValueError("a field can be in only one of cells, confirm, revert and entries")
        return self


async def correct(conn: Connection, services: Services, run: RunRecord, author: str, edit: CellEdit) -> None:
    await refuse_history(conn, run)
    snapshot = await load_snapshot(conn, run.id)
    step = find_step(snapshot, edit.step)
    item = await _find(conn, snapshot, step, edit.key)
    _check_unchanged(item, edit)
    result, verdicts = item.result, _verdicts(step, item, edit)
    quote = await _located(conn, services, snapshot, step, item, edit.quote) if edit.quote else None
    reviews = {
        name: Review(state, value, author, result.own(name), quote=quote, comment=edit.comment)
        for name, (state, value) in (verdicts | dict.fromkeys(edit.entries, _OF_ENTRIES)).items()
    }
    for name, field in list_fields(step.spec).items():
        if name in reviews:
            reviews[name] = by_entry(field, result, reviews[name], edit.entries.get(name))
    if edit.restore:
        reviews = await earlier_reviews(conn, snapshot, step, item, edit.restore)
    given_back = [*edit.revert, *(name for name, review in reviews.items() if review.entries == [])]
    reviews = {name: review for name, review in reviews.items() if name not in given_back}
    reverted = [name for name in given_back if name in (item.reviewed or {})]
    if not reviews and not reverted:
        return
    owns = {name: own if (own := result.own(name)) and not own.is_outdated else None for name in reverted}
    if run.status == "cancelled" and not all(owns.values()):
        raise Conflict("The model has no answer for that cell, and a cancelled run asks nothing. Edit it first.")
    replaced = list(item.reviewed or {}) if WHOLE in reviews else []
    await stored.revert(conn, run.id, step.id, item.identity, reverted + replaced, author)
    await _record(conn, snapshot, step, item, reviews, author if edit.restore else None)
    for name, own in owns.items():
        result.put(name, own or Cell("empty"))
    overrule(step.spec, result, reviews)
    completes = _is_complete(step, result) and all(owns.values())
    await item_moves.correct(conn, run.id, (step.id, item.position), result, completes=completes)
    await events.add(conn, run.id, "item.corrected", {"step": step.id, "key": edit.key, "by": author})
    await tell_relatives(conn, run)
    goes_on = not all(owns.values()) or item.status in ("pending", "running", "waiting")
    has_work = await _pass_on(conn, snapshot, step, item, result, goes_on=goes_on)
    if step.spec.link and step.settled and not goes_on:
        has_work |= await links.settle_verdict(conn, snapshot, step, item.result, result)
    if item.output != result.output or reverted:
        has_work |= await twins.start_over_takers(conn, snapshot, step, [item.identity])
    if has_work and run.status != "cancelled":
        if run.status in ("succeeded", "partial"):
            await runs.set_accepted(conn, run.id, True)
        await send_on(conn, run, _burst_seconds(services, step))


def _burst_seconds(services: Services, step: StepRecord) -> float:
    """How long an ended run waits for the next correction, so that a burst of them rewrites its files once."""
    return min(max(4 * services.settings.poll_seconds, step.total / 10_000), 30)


async def _find(conn: Connection, snapshot: Snapshot, step: StepRecord, key: str) -> ItemRecord:
    found = await items.page(conn, snapshot.run.id, step.id, snapshot.origin(step), 0, 1, key=key)
    if not found:
        raise NotFound(f"The step '{step.id}' has no item '{key}'.")
    if found[0].status not in ("succeeded", "failed") and not found[0].states:
        raise Conflict(f"The item '{key}' is {found[0].status}. Only a succeeded or a failed item can be corrected.")
    return found[0]


async def _located(
    conn: Connection, services: Services, snapshot: Snapshot, step: StepRecord, item: ItemRecord, quote: str
) -> Row:
    async def query(function: Callable[..., Awaitable[Any]], *args: object) -> Any:
        return await function(conn, *args)

    for member in members_of(step, item) or [None]:
        with contextlib.suppress(Unreadable) if member else contextlib.nullcontext():
            document = await document_for(query, query, services.settings.limits, snapshot, step, item, member)
            if place := await asyncio.to_thread(locate, document, quote):
                return quote_at(document, place) | ({"file": member} if member else {})
    raise Invalid(f"The quote is not in '{item.key}'. Copy it as it stands there.", "no_such_quote")


def _is_complete(step: StepRecord, result: Result) -> bool:
    cells = [result.cell(name) for name in cell_names(step.spec)]
    return WHOLE in (result.states or {}) or all(cell and not cell.is_outdated for cell in cells)


def _check_unchanged(item: ItemRecord, edit: CellEdit) -> None:
    for name, seen in edit.was.items():
        now = item.output if name == WHOLE else item.output.get(name) if isinstance(item.output, dict) else None
        if now != seen:
            by = item.cells.get(name, item.cells.get(WHOLE, {})).get("by")
            who = f"{by} has" if by else "The run has"
            raise Conflict(
                f"{who} changed '{name}' of '{item.key}' to {clip(show([now])[1:-1], 200)} meanwhile.", "changed"
            )
    for name, seen in edit.was_cells.items():
        cell = item.cells.get(name, {})
        if cell != (seen or {}):
            what = f"{cell['by']} has {cell['state']}" if "by" in cell else "The model has a new answer for"
            raise Conflict(f"{what} '{clip(name, 200)}' of '{item.key}' meanwhile.", "changed")


def _verdicts(step: StepRecord, item: ItemRecord, edit: CellEdit) -> Verdicts:
    """What the edit makes of each cell, without the cells that it leaves as they are."""
    names, result = cell_names(step.spec), item.result
    is_whole = not names or WHOLE in (item.reviewed or {})
    known = list(names or (item.output if isinstance(item.output, dict) else []))
    if is_whole:
        known.append(WHOLE)
    if unknown := [name for name in (*edit.cells, *edit.confirm, *edit.revert) if name not in known]:
        raise Invalid(f"The step '{step.id}' has no field '{clip(unknown[0], 200)}'. It has: {', '.join(known)}.")
    if others := [name for name in edit.entries if name not in list_fields(step.spec) or is_whole]:
        raise Invalid(f"The step '{step.id}' has no list '{clip(others[0], 200)}', so that has no entries.")
    values: Row = edit.cells
    if "output" in edit.model_fields_set:
        if problem := "it is null" if edit.output is None else applicability.misfit(step.spec, WHOLE, edit.output):
            raise Invalid(f"The output does not have the step's shape: {problem}.")
        by_cell = not is_whole and isinstance(edit.output, dict) and edit.output.keys() == set(names)
        values = dict(edit.output or {}) if by_cell else {WHOLE: edit.output}
    elif is_whole and values and WHOLE not in values:
        values = {WHOLE: (item.output or {}) | values}
    if not item.states and item.status == "failed" and WHOLE not in values and (not names or set(names) - set(values)):
        raise Invalid(f"The item '{item.key}' has failed and has no cells yet, so give them all: {', '.join(known)}.")
    confirmed = {WHOLE if is_whole else name: result.cell(WHOLE if is_whole else name) for name in edit.confirm}
    values = {name: cell and cell.claim for name, cell in confirmed.items()} | values
    verdicts: Verdicts = {}
    for name, value in values.items():
        if problem := applicability.misfit(step.spec, name, value):
            raise Invalid(f"The value does not fit its field: {problem}.")
        cell = result.cell(name)
        is_same = cell is not None and cell.value == value
        confirms_the_rest = name in confirmed and bool(verdicts_on(result, name))
        if not (is_same and name in (item.reviewed or {})) or confirms_the_rest or edit.comment or edit.quote:
            stays_corrected = is_same and cell is not None and cell.state == "corrected"
            is_confirmed = (is_same or name in confirmed) and not stays_corrected
            verdicts[name] = ("confirmed" if is_confirmed else "corrected", value)
    return verdicts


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
                await item_moves.doubt_cells(conn, snapshot.run.id, other.id, positions, also_reviewed=False)
    return True
