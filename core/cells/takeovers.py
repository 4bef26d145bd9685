"""Corrections that were made in a run's parent or fork after the two had parted."""

from dataclasses import replace

from ..runs import restarts
from ..runs.snapshot import load_snapshot
from ..runs.status import refuse_history, send_on
from ..spec.errors import Invalid
from ..store import corrections, events, notices, runs
from ..store.database import Connection
from ..store.records import Correction, RunRecord
from . import applicability
from .entry_verdicts import merged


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
    ours = {(word.step, word.identity, word.field): word.made_at for word in await corrections.last_words(conn, run.id)}
    later = {
        (word.step, word.identity, word.field): word
        for word in await corrections.last_words(conn, source.id)
        if (cell := (word.step, word.identity, word.field)) not in ours or ours[cell] < word.made_at
    }
    own = {(each.step, each.identity, each.field): each for each in await corrections.of_run(conn, run.id)}
    taken: dict[tuple[str, str, str], Correction] = {}
    for each in await corrections.of_run(conn, source.id):
        cell = (each.step, each.identity, each.field)
        both = merged(own[cell], each) if cell in own else None
        if both and both.entries != own[cell].entries:
            taken[cell] = replace(both, author=each.author, made_at=None)
        elif cell in later and not both:
            taken[cell] = each
    await corrections.add(conn, run.id, list(taken.values()))
    changed = later.keys() | taken.keys()
    for word in later.values():
        if word.state == "reverted":
            await corrections.revert(conn, run.id, word.step, word.identity, [word.field], word.author)
    await notices.withdraw(conn, run.id, _notice(source, run.thread_id))

    snapshot, stale = await load_snapshot(conn, run.id), dict[str, restarts.Positions]()
    await applicability.audit(conn, snapshot)
    for step in snapshot.steps.values():
        identities = [identity for name, identity, _ in changed if name == step.id]
        if identities and (origin := snapshot.origin(step)):
            rows = await corrections.rows(conn, run.id, step.id, origin, identities)
            stale[step.id] = [row["position"] for row in rows.values()]
        elif identities:
            stale[step.id] = None
    if stale:
        await restarts.outdate(conn, snapshot, stale)
        await events.add(conn, run.id, "corrections.taken", {"from": source.thread_id, "cells": len(changed)})
        if run.status != "cancelled":
            await runs.set_accepted(conn, run.id, run.accepted or run.status in ("succeeded", "partial"))
            await send_on(conn, run)
