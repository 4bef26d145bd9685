"""Corrections that were made in a run's parent or fork after the two had parted."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..runs import restarts
from ..runs.snapshot import Snapshot, load_snapshot
from ..runs.status import refuse_history, send_on
from ..spec.cells import WHOLE
from ..spec.errors import Invalid
from ..store import corrections, events, notices, row_merges, runs
from ..store.corrections import LoggedWord
from ..store.database import Connection
from ..store.records import Correction, RunRecord
from . import applicability
from .entry_merges import ListHistory, merged_verdicts
from .entry_verdicts import state_of

_Said = TypeVar("_Said", Correction, LoggedWord)


class _Address(NamedTuple):
    """Of a cell, in any run of a lineage."""

    step: str
    identity: str
    field: str


def _notice(source: RunRecord, thread_id: str) -> str:
    take = f"`perdure take-corrections {thread_id} {source.thread_id}`"
    return f"{source.thread_id} has corrections that this one lacks. To take them over: {take}."


async def tell_relatives(conn: Connection, run: RunRecord) -> None:
    for other_id, thread_id in (await runs.relatives(conn, run)).items():
        await notices.add(conn, other_id, "corrected_elsewhere", _notice(run, thread_id))


async def take_over(conn: Connection, run: RunRecord, source: RunRecord) -> None:
    """For each cell or entry, the later of the two runs' words stands. The caller holds the lock of `run`."""
    await refuse_history(conn, run)
    if source.id == run.id or (source.lineage != run.lineage and source.superseded_by != run.id):
        raise Invalid(f"'{source.thread_id}' is no fork or parent of '{run.thread_id}'.")
    changed = await _take_words(conn, run.id, source.id)
    await notices.withdraw(conn, run.id, _notice(source, run.thread_id))
    snapshot = await load_snapshot(conn, run.id)
    await applicability.audit(conn, snapshot)
    if stale := await _items_with(conn, snapshot, changed):
        await restarts.outdate(conn, snapshot, stale)
        await events.add(conn, run.id, "corrections.taken", {"from": source.thread_id, "cells": len(changed)})
        if run.status != "cancelled":
            await runs.set_accepted(conn, run.id, run.accepted or run.status in ("succeeded", "partial"))
            await send_on(conn, run)


async def _take_words(conn: Connection, run_id: int, source_id: int) -> list[_Address]:
    """Returns the cells that have changed."""
    our_words, their_words = [_by_cell(await corrections.last_words(conn, each)) for each in (run_id, source_id)]
    ours, theirs = [_by_cell(await corrections.of_run(conn, each)) for each in (run_id, source_id)]
    taken: dict[_Address, Correction | None] = {}  # None gives the cell back to the model
    for cell in await _of_erased_rows(conn, run_id, source_id, list(their_words)):
        del their_words[cell]
    for cell, word in their_words.items():
        our_word, own, other = our_words.get(cell), ours.get(cell), theirs.get(cell)
        if our_word and (either := own or other) and _are_of_entries(own, other):
            if our_word.entries == word.entries:
                continue
            entries = merged_verdicts(await _history(conn, run_id, cell), await _history(conn, source_id, cell))
            if entries != (our_word.entries or []):
                merged = replace(either, entries=entries, state=state_of(entries), author=word.author, made_at=None)
                taken[cell] = merged if entries else None
        elif (our_word is None or our_word.made_at < word.made_at) and (other or word.state == "reverted"):
            taken[cell] = other
    await corrections.add(conn, run_id, [each for each in taken.values() if each])
    for cell in [cell for cell in taken if taken[cell] is None]:
        await corrections.revert(conn, run_id, cell.step, cell.identity, [cell.field], their_words[cell].author)
    return list(taken)


async def _of_erased_rows(conn: Connection, run_id: int, source_id: int, cells: list[_Address]) -> list[_Address]:
    """Those of the source's cells whose rows this run has erased."""
    erased = await row_merges.erased_identities(conn, run_id)
    if not erased:
        return []
    theirs, of_any_input = await load_snapshot(conn, source_id), set[str]().union(*erased.values())
    by_step = {step.id: erased.get(theirs.origin(step) or "", set()) for step in theirs.steps.values()}
    return [cell for cell in cells if cell.identity in by_step.get(cell.step, of_any_input)]


def _by_cell(found: list[_Said]) -> dict[_Address, _Said]:
    return {_Address(each.step, each.identity, each.field): each for each in found}


def _are_of_entries(own: Correction | None, other: Correction | None) -> bool:
    """Whether neither is about the list as a whole, and both were made on the same row."""
    if own and other and own.content != other.content:
        return False
    said = [each.entries for each in (own, other) if each]
    return all(entries and all(verdict["id"] != WHOLE for verdict in entries) for entries in said)


async def _history(conn: Connection, run_id: int, cell: _Address) -> ListHistory:
    words = await corrections.words_on(conn, run_id, cell.step, cell.identity)
    return ListHistory([word for word in words if word.field == cell.field])


async def _items_with(conn: Connection, snapshot: Snapshot, cells: list[_Address]) -> restarts.Stale:
    identities: dict[str, list[str]] = defaultdict(list)
    for cell in cells:
        identities[cell.step].append(cell.identity)
    stale: dict[str, restarts.Positions] = {}
    for step in [step for step in snapshot.steps.values() if step.id in identities]:
        if origin := snapshot.origin(step):
            rows = await corrections.rows(conn, snapshot.run.id, step.id, origin, identities[step.id])
            stale[step.id] = [row["position"] for row in rows.values()]
        else:
            stale[step.id] = None
    return stale
