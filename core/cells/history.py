"""A cell's history: the model's values, revision by revision, and every word of people's."""

from datetime import datetime

from ..runs.snapshot import Snapshot, find_step
from ..spec.cells import WHOLE, Result, Review, cell_names
from ..spec.errors import Conflict, NotFound
from ..spec.jsons import clip
from ..spec.resources.items import CellEvent
from ..store import corrections, items
from ..store.database import Connection
from ..store.records import ItemRecord, StepRecord
from . import applicability
from .tables import item_with_key


async def history_of(
    conn: Connection, snapshot: Snapshot, step_id: str, key: str, field: str | None
) -> list[CellEvent]:
    """Of one cell of the item, or of all. Oldest first."""
    run, step = snapshot.run, find_step(snapshot, step_id)
    item = await item_with_key(conn, snapshot, step, key)
    events: list[CellEvent] = []
    last = {}
    for past in await items.past_results(conn, run.id, (step.id, item.position)):
        result = Result(past.output, past.evidence, past.states, past.reviewed)
        for name in past.states or {}:
            cell = result.own(name, outdated_too=True)
            if cell and not cell.is_outdated and last.get(name) != (cell.state, cell.claim):
                last[name] = cell.state, cell.claim
                quote = cell.evidence.get("quote") if isinstance(cell.evidence, dict) else None
                events.append(
                    CellEvent(field=name, state=cell.state, value=cell.claim, quote=quote, revision=past.revision)
                )
    for word in await corrections.words_on(conn, run.id, step.id, item.identity):
        said = {
            "by": word.author,
            "at": word.made_at,
            "restored_by": word.restored_by,
            "comment": word.comment,
            "quote": word.quote and word.quote["quote"],
        }
        events.append(CellEvent(field=word.field, state=word.state, value=word.value, revision=word.revision, **said))
    return sorted((each for each in events if field in (None, each.field)), key=lambda each: each.revision or 0)


async def earlier_reviews(
    conn: Connection, snapshot: Snapshot, step: StepRecord, item: ItemRecord, times: dict[str, datetime]
) -> dict[str, Review]:
    """What people said of these cells at these times, each under its author's name."""
    words = await corrections.words_on(conn, snapshot.run.id, step.id, item.identity)
    content, reviews = await applicability.content_of(conn, snapshot, step, item), {}
    for name, time in times.items():
        word = next((each for each in words if (each.field, each.made_at) == (name, time)), None)
        if word is None or word.state == "reverted":
            raise NotFound(f"Nobody corrected or confirmed '{clip(name, 200)}' of '{item.key}' at that time.")
        if not (word.content and applicability.is_of_this_row(word.content, snapshot, step, content, item.key)):
            raise Conflict(f"'{item.key}' has changed since {word.author} saw it. Correct it under your own name.")
        if name not in (WHOLE, *cell_names(step.spec)) or applicability.misfit(step.spec, name, word.value):
            raise Conflict(f"'{name}' has changed, and the value of {word.author} no longer fits it.")
        said = {"quote": word.quote, "comment": word.comment, "entries": word.entries}
        reviews[name] = Review(word.state, word.value, word.author, item.result.own(name), **said)
    return reviews
