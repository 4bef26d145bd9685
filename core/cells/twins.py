"""Rows that took a correction from their twin: a row that showed the model exactly the same."""

from ..runs import restarts
from ..runs.snapshot import Snapshot
from ..spec.jsons import digest
from ..spec.transitions import ITEM_OUTDATE
from ..store import judged_rows
from ..store.database import Connection
from ..store.moves.item_moves import Restart
from ..store.records import StepRecord


def note_of_taking(identity: str) -> str:
    """Under which a row's journal says that it took from this one."""
    return digest("taken from", identity)


async def start_over_takers(conn: Connection, snapshot: Snapshot, step: StepRecord, identities: list[str]) -> bool:
    """People's word on these rows has changed, so what was taken from them is taken anew. Returns whether any was."""
    if not step.spec.fills_rows:
        return False
    positions = await judged_rows.noted_under(conn, snapshot.run, step.id, list(map(note_of_taking, identities)))
    how = Restart(ITEM_OUTDATE, reuse=True)
    return bool(positions and await restarts.retry_items(conn, snapshot, step, how, positions))
