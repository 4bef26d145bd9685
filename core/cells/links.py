"""A step's links as a whole. Each row chooses alone, so they are settled when it ends and after each verdict.

A verdict names other rows by their identities, since the keys of a table without a key column are only positions.
"""

import asyncio
from dataclasses import replace

from ..runs import restarts
from ..runs.snapshot import Snapshot
from ..spec.cells import Cell, Result, Review
from ..spec.errors import Conflict, Invalid
from ..spec.jsons import Row, clip
from ..spec.links import linked_source
from ..store import corrections, items, links
from ..store.database import Connection
from ..store.links import StoredLink
from ..store.moves import cell_moves
from ..store.records import Correction, StepRecord
from .link_rules import Link, SettledLink, grouped, one_to_one

# In a correction's `content`, beside the row's own.
_SAME, _APART, _APART_FROM_CHOICE = "@same", "@apart", "@apart from choice"
_OF_PEOPLE = ("corrected", "confirmed")
_MARKS = ("flag", "claimed", "rivals")


def linked_origin(snapshot: Snapshot, step: StepRecord) -> str:
    """The input that the linked rows came from."""
    name = linked_source(step.spec)
    source = snapshot.named(step, name)
    return (snapshot.origin(source) or "") if source else name


async def rows_named(
    conn: Connection, snapshot: Snapshot, step: StepRecord, key: str, field: str, review: Review
) -> dict[str, str]:
    """What a verdict on this row's link is to remember of other rows. Refuses one that cannot stand."""
    spec, value, own = step.spec, review.value, review.own
    if field != spec.link:
        return {}
    grounds = (own and own.evidence) or {}
    named = {_SAME: value}
    if own and value not in (own.claim, grounds.get("chosen")):
        named |= {_APART: own.claim, _APART_FROM_CHOICE: grounds.get("chosen")}
    wanted = [each for each in named.values() if each is not None]
    identities = await links.identities(conn, snapshot.run.id, linked_origin(snapshot, step), wanted)
    if value is not None and value not in identities:
        raise Invalid(f"'{linked_source(spec)}' has no row with the key '{clip(value, 200)}'.")
    if value == key and not spec.against:
        raise Invalid("A row is no duplicate of itself. Give null to make it the first of its group.")
    if value is not None and spec.one_to_one:
        for other in await links.of_step(conn, snapshot.run.id, step.id, spec.link or "", [value]):
            if other.value == value and other.state in _OF_PEOPLE and other.key != key:
                raise Conflict(f"A person has matched '{value}' to '{other.key}'. Change that first.", "taken")
    return {name: identities[each] for name, each in named.items() if each in identities}


async def settle_verdict(conn: Connection, snapshot: Snapshot, step: StepRecord, before: Result, after: Result) -> bool:
    """Any row of a table may be a duplicate, but a match concerns only the rows that want the same one."""
    field = step.spec.link or ""
    if step.spec.against is None:
        return await settle_links(conn, snapshot, step)
    cells = [before.cell(field), after.cell(field), after.own(field)]
    targets = [key for cell in cells if cell for key in (cell.claim, (cell.evidence or {}).get("chosen")) if key]
    return await settle_links(conn, snapshot, step, targets)


async def settle_links(
    conn: Connection, snapshot: Snapshot, step: StepRecord, targets: list[str] | None = None
) -> bool:
    """Under the run's row lock. Starts over what was made from a link that changes, and returns whether any did."""
    run_id, field = snapshot.run.id, step.spec.link or ""
    stored = await links.of_step(conn, run_id, step.id, field, targets)
    verdicts = await _verdicts(conn, snapshot, step, stored)
    changes = await asyncio.to_thread(_changes, step, stored, verdicts)
    for start in range(0, len(changes), 1000):
        standings = dict(changes[start : start + 1000])
        for item in await items.at(conn, run_id, step.id, None, list(standings)):
            result = _with_standing(item.result, field, standings[item.position])
            await cell_moves.correct(conn, run_id, (step.id, item.position), result, completes=False)
    if changes:
        await restarts.reopen_dependants(conn, snapshot, step, [position for position, _ in changes])
    return bool(changes)


async def _verdicts(
    conn: Connection, snapshot: Snapshot, step: StepRecord, stored: list[StoredLink]
) -> dict[str, Link]:
    """By the key of the row, with the keys that the rows which they name have now."""
    run_id, judged = snapshot.run.id, [link.key for link in stored if link.state in _OF_PEOPLE]
    if not judged:
        return {}
    identities = await links.identities(conn, run_id, snapshot.origin(step) or "", judged)
    key_of = {identity: key for key, identity in identities.items()}
    made = [
        each
        for each in await corrections.of_run(conn, run_id)
        if (each.step, each.field) == (step.id, step.spec.link) and each.identity in key_of
    ]
    named = [
        each.content[name] for each in made for name in (_SAME, _APART, _APART_FROM_CHOICE) if name in each.content
    ]
    keys = await links.keys(conn, run_id, linked_origin(snapshot, step), named)

    def link_of(correction: Correction) -> Link:
        same, *apart = (keys.get(correction.content.get(name, "")) for name in (_SAME, _APART, _APART_FROM_CHOICE))
        is_gone = _SAME in correction.content and same is None
        return Link(key_of[correction.identity], same, True, apart_from=tuple(filter(None, apart)), is_gone=is_gone)

    return {link.key: link for link in map(link_of, made)}


def _changes(step: StepRecord, stored: list[StoredLink], verdicts: dict[str, Link]) -> list[tuple[int, SettledLink]]:
    def chosen(link: StoredLink) -> Link:
        grounds = link.grounds or {}
        return Link(link.key, grounds.get("chosen", link.value), likeness=grounds.get("likeness") or 0)

    choices = [verdicts.get(link.key) or chosen(link) for link in stored]
    if step.spec.against is None:
        standings = grouped(choices)
    elif step.spec.one_to_one:
        standings = one_to_one(choices)
    else:
        standings = {link.key: SettledLink(link.target) for link in choices}
    changes = []
    for link, choice in zip(stored, choices, strict=True):
        standing, grounds = standings[link.key], link.grounds or {}
        if link.state in _OF_PEOPLE:
            standing = SettledLink(standing.value, "gone" if choice.is_gone else None)
        if standing != SettledLink(link.value, grounds.get("flag"), tuple(grounds.get("rivals", ()))):
            changes.append((link.position, standing))
    return changes


def _with_standing(result: Result, field: str, standing: SettledLink) -> Result:
    cell = result.cell(field)
    assert cell is not None
    grounds: Row = {name: part for name, part in (cell.evidence or {}).items() if name not in _MARKS}
    if standing.flag:
        grounds |= {"flag": standing.flag, "claimed": grounds.get("chosen")}
    if standing.rivals:
        grounds["rivals"] = list(standing.rivals)
    state = (
        cell.state if cell.state in _OF_PEOPLE else "unproven" if standing.flag else Cell.given(standing.value).state
    )
    return replace(
        result,
        output=result.output | {field: standing.value},
        evidence=(result.evidence or {}) | {field: grounds or None},
        states=(result.states or {}) | {field: state},
    )
