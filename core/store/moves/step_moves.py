"""A step's changes of state."""

from ...spec.states import StepState
from ...spec.transitions import STEP, STEP_REOPEN
from ..database import Connection, change

_GUARD = " WHERE run_id = %(run)s AND id = %(step)s AND state = ANY(%(leaves)s::text[])"


async def move(conn: Connection, run_id: int, step_id: str, state: StepState) -> bool:
    """False if the step has been removed or has moved on since it was seen."""
    sql = "UPDATE steps SET state = %(reaches)s" + _GUARD
    return await change(conn, sql, **STEP[state].params, run=run_id, step=step_id) == 1


async def reopen(conn: Connection, run_id: int, step_id: str) -> None:
    """Items that it gets from now on are in a new round, and may reuse earlier replies."""
    sql = "UPDATE steps SET state = %(reaches)s, round = nextval('rounds'), reuse = reuse OR state <> 'pending'"
    await change(conn, sql + _GUARD, **STEP_REOPEN.params, run=run_id, step=step_id)
