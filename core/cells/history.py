"""A cell's history: the model's values, revision by revision, and every word of people's."""

from ..runs.snapshot import Snapshot, find_step
from ..spec.cells import Result
from ..spec.errors import NotFound
from ..spec.resources import CellEvent
from ..store import corrections, items
from ..store.database import Connection


async def history_of(
    conn: Connection, snapshot: Snapshot, step_id: str, key: str, field: str | None
) -> list[CellEvent]:
    """Of one cell of the item, or of all. Oldest first."""
    run, step = snapshot.run, find_step(snapshot, step_id)
    found = await items.page(conn, run.id, step.id, snapshot.origin(step), 0, 1, key=key)
    if not found:
        raise NotFound(f"The step '{step.id}' has no item '{key}'.")
    events: list[CellEvent] = []
    last = {}
    for past in await items.past_results(conn, run.id, (step.id, found[0].position)):
        result = Result(past.output, past.evidence, past.states, past.reviewed)
        for name in past.states or {}:
            cell = result.own(name, outdated_too=True)
            if cell and not cell.is_outdated and last.get(name) != (cell.state, cell.claim):
                last[name] = cell.state, cell.claim
                quote = cell.evidence.get("quote") if isinstance(cell.evidence, dict) else None
                events.append(
                    CellEvent(field=name, state=cell.state, value=cell.claim, quote=quote, revision=past.revision)
                )
    for word in await corrections.words_on(conn, run.id, step.id, found[0].identity):
        said = {
            "by": word.author,
            "at": word.made_at,
            "comment": word.comment,
            "quote": word.quote and word.quote["quote"],
        }
        events.append(CellEvent(field=word.field, state=word.state, value=word.value, revision=word.revision, **said))
    return sorted((each for each in events if field in (None, each.field)), key=lambda each: each.revision or 0)
