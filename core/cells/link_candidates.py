"""What a reviewer is shown of a link: the row, the rows that it was offered, and any others that they search for."""

from ..runs.snapshot import Snapshot, find_step
from ..spec.links import KeyedRow, LinkChoices, linked_source, whole_row
from ..store import item_search, items, links
from ..store.database import Connection
from ..store.item_search import Sought
from ..store.records import StepRecord
from .links import linked_origin
from .tables import item_with_key

MOST_FOUND = 20


async def choices_for(conn: Connection, snapshot: Snapshot, step_id: str, key: str, words: str | None) -> LinkChoices:
    run_id, step = snapshot.run.id, find_step(snapshot, step_id)
    item = await item_with_key(conn, snapshot, step, key)
    origin, other = linked_origin(snapshot, step), snapshot.named(step, linked_source(step.spec))
    if step.spec.link is None:
        positions = []
    elif not words:
        cell, own = item.result.cell(step.spec.link), item.result.own(step.spec.link, outdated_too=True)
        offered = ((own and own.evidence) or {}).get("candidates", [])
        keys = list(dict.fromkeys(filter(None, [cell and cell.claim, own and own.claim, *offered])))
        positions = await links.positions(conn, run_id, origin, keys)
    elif other:
        sought = Sought(status="succeeded", words=words)
        positions = await item_search.positions(conn, run_id, other.id, origin, sought, 0, MOST_FOUND)
    else:
        positions = await item_search.input_positions(conn, run_id, origin, words, MOST_FOUND)
    own_rows = await _rows(conn, snapshot, snapshot.source(step), snapshot.origin(step) or "", [item.position])
    others = await _rows(conn, snapshot, other, origin, positions)
    return LinkChoices(
        row=own_rows[0].row if own_rows else {},
        candidates=[each for each in others if step.spec.against or each.key != key],
    )


async def _rows(
    conn: Connection, snapshot: Snapshot, step: StepRecord | None, origin: str, positions: list[int]
) -> list[KeyedRow]:
    if step:
        found = await items.at(conn, snapshot.run.id, step.id, origin, positions)
        return [KeyedRow(key=item.key, row=whole_row(item.output, item.input)) for item in found]
    rows = await links.rows_at(conn, snapshot.run.id, origin, positions)
    return [KeyedRow(key=row["key"], row=whole_row(row["value"], None)) for row in rows]
