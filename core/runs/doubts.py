"""Questions about actions whose outcome is unknown.

Such a question belongs to the action, not to a step or a run. It is put once for a whole lineage, stays until a
person answers it, and its answer goes straight to the ledger.
"""

from ..spec.jsons import Row
from ..spec.states import Wait
from ..store import approvals, effects
from ..store.database import Connection
from ..store.moves import approval_moves, wait_moves
from ..store.records import Effect, OpenItem, Question

_LEFT_BEHIND = "Its run or its step was ended before the outcome was recorded."


async def _put(conn: Connection, run_id: int, effect: Effect, details: Row, item: OpenItem | None = None) -> None:
    if not await approvals.is_in_question(conn, effect.doubt):
        request = {"tool": effect.tool, "args": effect.args, "idempotency_key": effect.key} | details
        place = (*item.place, item.key) if item else (effect.step, None, effect.item_key)
        await approval_moves.ask(conn, run_id, Question("in_doubt", effect.doubt, request, *place))


async def ask(conn: Connection, run_id: int, item: OpenItem, effect: Effect, cause: str, blocks: str | None) -> bool:
    """Park the item until a person says what became of this try. False if the ledger knows by now."""
    now = await effects.lock(conn, effect.key)  # an answer takes this lock too, so none can slip past the parking
    if (now.status, now.tries, now.settled_by) != ("begun", effect.tries, None):
        return False
    if await wait_moves.park(conn, run_id, item, Wait("person", now.doubt)):
        await _put(conn, run_id, now, {"cause": cause, "blocks": blocks}, item)
    return True


async def ask_about_loose_ends(conn: Connection, run_id: int) -> None:
    """For a run that is ending: no item will come back to these actions."""
    for effect in await effects.loose_ends(conn, run_id):
        await _put(conn, run_id, effect, {"cause": _LEFT_BEHIND, "blocks": None})
